package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/dmbpf/dmbpf/capture"
	"github.com/dmbpf/dmbpf/probes/region"
)

const defaultBudget = "5%"

func tracingFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "also write a recording into the new folder `DIR`"},
		&cli.StringFlag{Name: "duration", Usage: "stop tracing after `TIME`, such as 30s or 5m; the job runs on"},
		&cli.StringFlag{Name: "budget", Value: defaultBudget, Usage: "sample hot calls so that probes take at most `PERCENT` of each thread's time"},
		&cli.BoolFlag{Name: "exact", Usage: "trace every call, whatever it costs the job", DisableDefaultText: true},
		&cli.StringSliceFlag{Name: "only", Usage: "trace only these `KINDS`: " + strings.Join(capture.Kinds, ",")},
		&cli.GenericFlag{Name: "region", Value: &regionSpecs{}, Usage: "label the calls made inside the function `FILE:SYMBOL`; repeat it for several"},
		&cli.StringFlag{Name: "ready-file", Usage: "create `PATH` once the probes are in place"},
		socketFlag(),
	}
}

// regionSpecs is a list flag that leaves commas alone, since C++ names have them.
type regionSpecs []region.Spec

func (*regionSpecs) String() string { return "" }

func (r *regionSpecs) Set(text string) error {
	spec, err := region.ParseSpec(text)
	*r = append(*r, spec)
	return err
}

func parseCaptureOptions(c *cli.Context) (options capture.Options, err error) {
	options.Regions = *c.Generic("region").(*regionSpecs)
	for _, kind := range words(c.StringSlice("only")) {
		if !slices.Contains(capture.Kinds, strings.ToLower(kind)) {
			return options, fmt.Errorf("--only %s: the kinds are %s", kind, strings.Join(capture.Kinds, ", "))
		}
		options.Only = append(options.Only, strings.ToLower(kind))
	}
	switch {
	case c.Bool("exact") && c.IsSet("budget"):
		return options, errors.New("--exact lifts the budget, so give either it or --budget")
	case !c.Bool("exact"):
		options.Budget, err = parsePercent("budget", c.String("budget"), 0.1)
	}
	return options, err
}

// parsePercent gives a share from 0 to 1.
func parsePercent(flag, text string, least float64) (float64, error) {
	number, marked := strings.CutSuffix(strings.TrimSpace(text), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	switch {
	case err == nil && !marked && percent > 0 && percent < 1:
		return 0, fmt.Errorf("--%s %s could mean %g%% or %g%%; write the one that you mean", flag, text, percent, 100*percent)
	case err == nil && percent >= least && percent <= 100:
		return percent / 100, nil
	}
	return 0, fmt.Errorf("--%s %s: give a percentage from %g%% to 100%%, such as 5%%", flag, text, least)
}

// parseDuration returns 0 where the flag is absent.
func parseDuration(c *cli.Context) (time.Duration, error) {
	nanoseconds, err := parseTime(c, "duration")
	if c.IsSet("duration") && (err != nil || nanoseconds == 0) {
		err = fmt.Errorf("--duration %s: give a time above zero, such as 30s", c.String("duration"))
	}
	return time.Duration(nanoseconds), err
}

func parsePIDs(c *cli.Context) ([]int, error) {
	var pids []int
	for _, word := range words(slices.Concat(c.StringSlice("pid"), c.Args().Slice())) {
		pid, err := strconv.ParseUint(word, 10, 31)
		if err != nil || pid == 0 {
			return nil, fmt.Errorf("--pid %s: a pid is a number above zero; `pgrep -a NAME` lists pids", word)
		}
		pids = append(pids, int(pid))
	}
	return pids, nil
}
