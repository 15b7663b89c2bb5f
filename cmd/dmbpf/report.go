package main

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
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
	notes := term.NewNotes(c.App.ErrWriter)
	var recordings []analyze.Named
	for _, dir := range c.Args().Slice() {
		recording, err := trace.Open(dir)
		if err != nil {
			return err
		}
		defer recording.Close()
		if !recording.Info.Closed {
			notes.Printf("%s is still growing or was cut off; the report ends where it does", dir)
		}
		recordings = append(recordings, analyze.Named{Name: dir, Recording: recording})
	}
	summary, err := analyze.Summarize(recordings, selection)
	if err != nil {
		return err
	}
	for _, name := range summary.Unmatched() {
		notes.Printf("the recording has no %s; `dmbpf report --all` lists those that it has", name)
	}
	if c.Bool("json") {
		encoder := json.NewEncoder(c.App.Writer)
		encoder.SetIndent("", "  ")
		return encoder.Encode(summary.Report())
	}
	return term.Print(c.App.Writer, summary.Report(), term.PrintOptions{All: c.Bool("all"), Selected: hasSelection(c)})
}
