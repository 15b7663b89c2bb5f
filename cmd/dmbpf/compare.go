package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/dmbpf/dmbpf/analyze/compare"
	"github.com/dmbpf/dmbpf/ui/term"
	"github.com/dmbpf/dmbpf/ui/web"
)

// changedStatus differs from the 1 of an error, so that a gate can tell the two apart.
const changedStatus = 2

func compareCommand() *cli.Command {
	return &cli.Command{
		Name:      "compare",
		Usage:     "say what differs between runs",
		ArgsUsage: "BASELINE... [vs] CANDIDATE...",
		Description: `Compares calls, pairs, regions, call sites and paths. Each recording is one run.
Without the word vs, the last is the candidate and all others are the baseline.
Times can be judged only against the spread between like runs, so give several.

Examples:
   dmbpf compare before after
   dmbpf compare old-* vs new-* --from 5s
   dmbpf compare old-* vs new-* --web
   dmbpf compare main-1 main-2 main-3 branch --fail-on-change --tolerance 10%`,
		HideHelpCommand: true,
		OnUsageError:    usageError,
		Flags: slices.Concat([]cli.Flag{
			&cli.BoolFlag{Name: "json", Usage: "print every figure as JSON", DisableDefaultText: true},
			&cli.BoolFlag{Name: "all", Usage: "print every row, also those that are the same", DisableDefaultText: true},
			&cli.BoolFlag{Name: "fail-on-change", Usage: "exit with status 2 if anything changed", DisableDefaultText: true},
			&cli.StringFlag{Name: "tolerance", Usage: "take a difference of up to `PERCENT` for none", Value: fmt.Sprint(100*compare.DefaultTolerance, "%")},
			&cli.BoolFlag{Name: "web", Category: webCategory, Usage: "also show the comparison in the browser, until Ctrl-C", DisableDefaultText: true},
		}, listenFlags(), selectionFlags()),
		Action: compareRuns,
	}
}

func compareRuns(c *cli.Context) error {
	dirs := c.Args().Slice()
	split := slices.Index(dirs, "vs")
	if split >= 0 {
		dirs = slices.Delete(dirs, split, split+1)
	} else {
		split = len(dirs) - 1
	}
	if split < 1 || split == len(dirs) {
		return errors.New("compare needs a recording on each side, as in `dmbpf compare before after` or `dmbpf compare old-* vs new-*`")
	}
	tolerance, err := parsePercent("tolerance", c.String("tolerance"), 0)
	if err != nil {
		return err
	}
	selection, err := parseSelection(c)
	if err != nil {
		return err
	}
	var server *web.Server
	if wantsWeb(c) {
		// A busy port is refused before the recordings are read.
		if server, err = listen(c); err != nil {
			return err
		}
	}
	var runs []compare.Run
	for _, dir := range dirs {
		summary, err := summarize(c, []string{dir}, selection)
		if err != nil {
			return err
		}
		report := summary.Report()
		if len(report.Calls) == 0 && hasSelection(c) {
			term.NewNotes(c.App.ErrWriter).Printf("no call of %s matches the selection", dir)
		}
		runs = append(runs, compare.Run{Name: dir, Report: report})
	}
	ensemble := compare.NewEnsemble(runs[:split], runs[split:], tolerance)
	if c.Bool("json") {
		err = printJSON(c, ensemble.Comparison)
	} else {
		err = term.PrintComparison(c.App.Writer, ensemble.Comparison, c.Bool("all"))
	}
	if err == nil && server != nil {
		err = serveUntilEnd(c, server, web.Ensemble(ensemble), catchSignals())
	}
	if err == nil && ensemble.Changed && c.Bool("fail-on-change") {
		return cli.Exit("", changedStatus)
	}
	return err
}
