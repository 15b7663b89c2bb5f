package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/dmbpf/dmbpf/analyze"
)

func selectionFlags() []cli.Flag {
	const category = "Select a part:"
	return []cli.Flag{
		&cli.StringFlag{Name: "from", Category: category, Usage: "calls that returned `TIME` or more after the start, such as 2.5s"},
		&cli.StringFlag{Name: "to", Category: category, Usage: "calls that returned before `TIME`"},
		&cli.StringSliceFlag{Name: "rank", Category: category, Usage: "these `RANKS`, such as 0,4-7"},
		&cli.StringSliceFlag{Name: "op", Category: category, Usage: "these `FUNCTIONS`, such as MPI_Send,ncclAllReduce"},
		&cli.StringFlag{Name: "pair", Category: category, Usage: "the messages of one pair of ranks, `FROM:TO`"},
		&cli.StringFlag{Name: "region", Category: category, Usage: "calls in the region `NAME`"},
		&cli.StringSliceFlag{Name: "device", Category: category, Usage: "calls on these `GPUS`, such as 0,1"},
		&cli.UintFlag{Name: "world", Category: category, Usage: "job `N` of a recording that holds several", DefaultText: "all"},
	}
}

func hasSelection(c *cli.Context) bool {
	return slices.ContainsFunc(selectionFlags(), func(flag cli.Flag) bool { return c.IsSet(flag.Names()[0]) })
}

// maxRank keeps a range such as 0-2000000000 from filling the memory.
const maxRank = 1<<24 - 1

// parseSelection gives times from the start of the recording.
func parseSelection(c *cli.Context) (s analyze.Selection, err error) {
	s.World, s.Ops = int(c.Uint("world")), words(c.StringSlice("op"))
	if c.IsSet("region") {
		s.Regions = []string{c.String("region")}
	}
	if s.From, err = parseTime(c, "from"); err != nil {
		return s, err
	}
	if s.To, err = parseTime(c, "to"); err != nil {
		return s, err
	}
	if c.IsSet("to") && s.To <= s.From {
		return s, fmt.Errorf("--to %s must be later than --from %s", c.String("to"), time.Duration(s.From))
	}
	if s.Ranks, err = parseNumbers[int32](c, "rank", maxRank); err != nil {
		return s, err
	}
	if s.Devices, err = parseNumbers[int8](c, "device", math.MaxInt8); err != nil {
		return s, err
	}
	if c.IsSet("pair") {
		from, to, ok := parseTwo(strings.Replace(c.String("pair"), ",", ":", 1), ":", maxRank)
		if !ok {
			return s, fmt.Errorf("--pair %q is not a sender and a receiver, such as 0:1", c.String("pair"))
		}
		s.Pair = &analyze.RankPair{From: int32(from), To: int32(to)}
	}
	return s, nil
}

// words splits a list flag, which cli has split at commas, at blanks too.
func words(values []string) []string { return strings.Fields(strings.Join(values, " ")) }

// parseTime reads a duration, or a bare number of seconds.
func parseTime(c *cli.Context, flag string) (int64, error) {
	if !c.IsSet(flag) {
		return 0, nil
	}
	text := strings.ReplaceAll(c.String(flag), " ", "")
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	// The upper limit leaves room to add the recording's start.
	length, err := time.ParseDuration(text)
	if err != nil || length < 0 || length > math.MaxInt64/2 {
		return 0, fmt.Errorf("--%s %q is not a time since the start of the recording, such as 250ms, 2.5s or 1m30s", flag, c.String(flag))
	}
	return int64(length), nil
}

// parseNumbers reads a list of numbers and ranges.
func parseNumbers[N int8 | int32](c *cli.Context, flag string, limit uint64) ([]N, error) {
	var numbers []N
	for _, word := range words(c.StringSlice(flag)) {
		span := word
		if !strings.Contains(word, "-") {
			span += "-" + word
		}
		first, last, ok := parseTwo(span, "-", limit)
		if !ok || last < first {
			return nil, fmt.Errorf("--%s %q is not a number from 0 to %d or a range such as 4-7", flag, word, limit)
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, N(n))
		}
	}
	return numbers, nil
}

func parseTwo(text, separator string, limit uint64) (a, b uint64, ok bool) {
	left, right, _ := strings.Cut(text, separator)
	a, errA := strconv.ParseUint(strings.TrimSpace(left), 10, 64)
	b, errB := strconv.ParseUint(strings.TrimSpace(right), 10, 64)
	return a, b, errA == nil && errB == nil && max(a, b) <= limit
}
