package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/dmbpf/dmbpf/capture"
	"github.com/dmbpf/dmbpf/node"
	"github.com/dmbpf/dmbpf/node/archive"
	"github.com/dmbpf/dmbpf/probes/follow"
)

func nodeFlags() []cli.Flag {
	const history, metrics = "History:", "Prometheus:"
	shared := tracingFlags()
	for _, flag := range shared {
		switch flag, _ := flag.(*cli.StringFlag); {
		case flag == nil:
		case flag.Name == "budget":
			flag.Value = "1%"
		case flag.Name == "output":
			flag.Category, flag.Usage = history, "also record each job under `DIR`, readable by its owner only"
		}
	}
	return slices.Concat(shared, []cli.Flag{
		&cli.StringFlag{Name: "cgroup", Usage: "trace only the cgroup `FOLDER` and those below it"},
		&cli.StringFlag{Name: "run-budget", Value: defaultBudget, Usage: "the most `PERCENT` that a user's dmbpf run may ask for; 100% allows --exact"},
		&cli.StringFlag{Name: "history", Category: history, Value: "5m", Usage: "keep the last `TIME` of each job in memory"},
		&cli.StringFlag{Name: "history-size", Category: history, Value: "128MiB", Usage: "keep at most `SIZE` in memory, for all jobs"},
		&cli.StringFlag{Name: "keep", Category: history, Value: "7d", Usage: "remove the recordings of -o after `TIME`"},
		&cli.StringFlag{Name: "keep-size", Category: history, Value: "10GiB", Usage: "keep at most `SIZE` of those recordings"},
		&cli.StringFlag{Name: "metrics", Category: metrics, Usage: "serve /metrics on `ADDRESS`, such as 9789 for loopback or 0.0.0.0:9789"},
		&cli.StringFlag{Name: "metrics-token-file", Category: metrics, Usage: "show all users' jobs to a scraper with the bearer token in `FILE`"},
		&cli.BoolFlag{Name: "web", Category: webCategory, Usage: "show all users' jobs in the browser", DisableDefaultText: true},
	}, listenFlags())
}

type nodeSettings struct {
	capture   capture.Options
	router    node.Options
	limits    archive.Limits
	scope     follow.Scope
	runBudget float64
	duration  time.Duration
}

func parseNodeSettings(c *cli.Context) (s nodeSettings, err error) {
	if c.NArg() > 0 {
		return s, fmt.Errorf("node takes no argument such as %q; --cgroup confines it", c.Args().First())
	}
	if c.IsSet("metrics-token-file") && !c.IsSet("metrics") {
		return s, errors.New("--metrics-token-file needs --metrics, such as --metrics 9789")
	}
	var errs [8]error
	var historyBytes int64
	s.capture, errs[0] = parseCaptureOptions(c)
	s.duration, errs[1] = parseDuration(c)
	s.runBudget, errs[2] = parsePercent("run-budget", c.String("run-budget"), 0.1)
	s.router.History, errs[3] = parseAge(c, "history")
	historyBytes, errs[4] = parseSize(c, "history-size")
	s.limits.Age, errs[5] = parseAge(c, "keep")
	s.limits.Bytes, errs[6] = parseSize(c, "keep-size")
	if s.router.HistoryBytes = int(historyBytes); c.IsSet("cgroup") {
		if s.scope, err = follow.OpenScope(c.String("cgroup")); err != nil {
			errs[7] = fmt.Errorf("--cgroup %w", err)
		}
	}
	return s, errors.Join(errs[:]...)
}

// parseAge also reads days.
func parseAge(c *cli.Context, flag string) (time.Duration, error) {
	text := strings.ReplaceAll(c.String(flag), " ", "")
	if days, err := strconv.ParseFloat(strings.TrimSuffix(text, "d"), 64); err == nil && strings.HasSuffix(text, "d") {
		text = fmt.Sprintf("%fh", 24*days)
	}
	age, err := time.ParseDuration(text)
	if err != nil || age < time.Second || age > math.MaxInt64/2 {
		return 0, fmt.Errorf("--%s %s: give a time of a second or more, such as 90s, 5m or 7d", flag, c.String(flag))
	}
	return age, nil
}

func parseSize(c *cli.Context, flag string) (int64, error) {
	size, err := humanize.ParseBytes(strings.TrimSpace(c.String(flag)))
	if err != nil || size < humanize.MiByte || size > math.MaxInt64 {
		return 0, fmt.Errorf("--%s %s: give a size of 1MiB or more, such as 256MiB or 10GiB", flag, c.String(flag))
	}
	return int64(size), nil
}
