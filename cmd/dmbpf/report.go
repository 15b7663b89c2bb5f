package main

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/cluster"
	"github.com/dmbpf/dmbpf/ui/term"
)

func reportCommand() *cli.Command {
	return &cli.Command{
		Name:      "report",
		Usage:     "summarise a recording",
		ArgsUsage: "RECORDING...",
		Description: `Prints what moved, between whom and from which code. Several recordings,
such as one from each node, are read as one job.

Examples:
   dmbpf report melt
   dmbpf report melt --json | jq .pairs
   dmbpf report melt --from 2s --to 1m30s --rank 0-3 --op MPI_Send,MPI_Wait
   dmbpf report node1 node2 --all`,
		HideHelpCommand: true,
		OnUsageError:    usageError,
		Flags: slices.Concat([]cli.Flag{
			&cli.BoolFlag{Name: "json", Usage: "print every figure as JSON", DisableDefaultText: true},
			&cli.BoolFlag{Name: "all", Usage: "print every row, not only the top ones", DisableDefaultText: true},
		}, selectionFlags()),
		Action: report,
	}
}

func report(c *cli.Context) error {
	if c.NArg() == 0 {
		return errors.New("report needs a recording: the folder that run or attach wrote with -o")
	}
	selection, err := parseSelection(c)
	if err != nil {
		return err
	}
	summary, err := summarize(c, c.Args().Slice(), selection)
	if err != nil {
		return err
	}
	noteUnmatched(c, summary.Unmatched())
	if c.Bool("json") {
		return printJSON(c, summary.Report())
	}
	return term.Print(c.App.Writer, summary.Report(), term.PrintOptions{All: c.Bool("all"), Selected: hasSelection(c)})
}

func noteUnmatched(c *cli.Context, names []string) {
	for _, name := range names {
		term.NewNotes(c.App.ErrWriter).Printf("the recording has no %s; `dmbpf report --all` lists those that it has", name)
	}
}

// openJob reads recordings as one job, and says if it is unfinished.
func openJob(c *cli.Context, dirs []string) (*cluster.Job, error) {
	job, err := cluster.Open(dirs...)
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(job.Parts, func(p cluster.Part) bool { return !p.Info.Closed }); at >= 0 {
		term.NewNotes(c.App.ErrWriter).Printf("%s is still growing or was cut off; the figures end where it does now", job.Parts[at].Dir)
	}
	return job, nil
}

// summarize totals recordings as one job, with a progress bar.
func summarize(c *cli.Context, dirs []string, selection analyze.Selection) (*analyze.Summary, error) {
	job, err := openJob(c, dirs)
	if err != nil {
		return nil, err
	}
	defer job.Close()
	progress := term.NewProgress(c.App.ErrWriter, job.Events)
	defer progress.Clear()
	return analyze.Read(job, selection, progress)
}

func printJSON(c *cli.Context, value any) error {
	encoder := json.NewEncoder(c.App.Writer)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
