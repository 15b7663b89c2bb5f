package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"
	xterm "golang.org/x/term"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/cluster"
	"github.com/dmbpf/dmbpf/export"
	"github.com/dmbpf/dmbpf/trace"
	"github.com/dmbpf/dmbpf/ui/term"
)

func exportCommand() *cli.Command {
	return &cli.Command{
		Name:      "export",
		Usage:     "write a recording in another tool's format",
		ArgsUsage: "RECORDING...",
		Description: `Writes a new file, which appears only once it is whole. Several recordings
are read as one job.

Examples:
   dmbpf export melt -o melt.html
   dmbpf export melt -o melt.pftrace --from 10s --to 12s --rank 0-7
   dmbpf export melt -o melt.pprof && go tool pprof -http : melt.pprof
   dmbpf export melt --format hatchet -o melt.json
   dmbpf export melt --table pairs -o pairs.csv
   dmbpf export melt --format csv | gzip > events.csv.gz`,
		HideHelpCommand: true,
		OnUsageError:    usageError,
		Flags: slices.Concat([]cli.Flag{
			&cli.StringFlag{Name: "format", Usage: "`NAME` is one of " + formatNames(), DefaultText: "by the file's suffix"},
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "the new `FILE`", DefaultText: "standard output"},
			&cli.StringFlag{Name: "table", Usage: "as CSV, the report's list `NAME`, such as calls or pairs", DefaultText: "events"},
		}, selectionFlags()),
		Action: exportRecording,
	}
}

func formatNames() string {
	var names []string
	for _, format := range export.Formats {
		names = append(names, format.Name)
	}
	return strings.Join(names, ", ")
}

func parseFormat(c *cli.Context) (export.Format, error) {
	name, table := strings.ToLower(strings.TrimSpace(c.String("format"))), strings.ToLower(strings.TrimSpace(c.String("table")))
	suffix := strings.ToLower(filepath.Ext(c.String("output")))
	i := slices.IndexFunc(export.Formats, func(f export.Format) bool { return f.Name == name || name == "" && slices.Contains(f.Suffixes, suffix) })
	switch {
	case i < 0 && name != "":
		return export.Format{}, fmt.Errorf("--format %q is none of %s", c.String("format"), formatNames())
	case i < 0 && table == "":
		return export.Format{}, fmt.Errorf("export needs --format: one of %s", formatNames())
	case table == "":
		return export.Formats[i], nil
	case i >= 0 && export.Formats[i].Name != "csv":
		return export.Format{}, fmt.Errorf("--table is for CSV; leave it out for %s", export.Formats[i].Name)
	}
	return export.Table(table)
}

func exportRecording(c *cli.Context) error {
	if c.NArg() == 0 {
		return errors.New("export needs a recording: the folder that run or attach wrote with -o")
	}
	format, err := parseFormat(c)
	if err != nil {
		return err
	}
	selection, err := parseSelection(c)
	if err != nil {
		return err
	}
	path := c.String("output")
	toFile := path != "" && path != "-"
	if out, ok := c.App.Writer.(*os.File); ok && !toFile && format.Binary && xterm.IsTerminal(int(out.Fd())) {
		return fmt.Errorf("%s is not text; give a file with -o, or pipe it", format.Name)
	}
	job, err := openJob(c, c.Args().Slice())
	if err != nil {
		return err
	}
	defer job.Close()

	// An interrupted export must live to remove its draft.
	ctx := c.Context
	if toFile {
		var stop context.CancelFunc
		ctx, stop = signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
	}
	write := func(out io.Writer) error { return format.Write(out, sourceOf(ctx, c, job, selection)) }
	if toFile {
		return export.File(ctx, path, write)
	}
	return export.Stream(c.App.Writer, write)
}

func sourceOf(ctx context.Context, c *cli.Context, job *cluster.Job, selection analyze.Selection) export.Source {
	progress := term.NewProgress(c.App.ErrWriter, job.Events)
	var names []string
	for _, dir := range c.Args().Slice() {
		names = append(names, filepath.Base(dir))
	}
	return export.Source{
		Name: strings.Join(names, ", "), Selection: selectionText(c), Info: job.Info,
		Summary: func() (*analyze.Summary, error) {
			summary, err := analyze.Read(job, selection, progress, untilDone{ctx})
			if progress.Clear(); err == nil {
				noteUnmatched(c, summary.Unmatched())
			}
			return summary, err
		},
		Excerpts: func(take func(*analyze.Excerpt) error) error {
			excerpt, err := analyze.ReadExcerpts(job, selection, take, progress, untilDone{ctx})
			if progress.Clear(); err == nil {
				noteUnmatched(c, excerpt.Unmatched())
			}
			return err
		},
	}
}

// untilDone is a sink that ends a replay with its context.
type untilDone struct{ context.Context }

func (u untilDone) Add(*trace.Batch) error { return context.Cause(u) }

func selectionText(c *cli.Context) string {
	var parts []string
	for _, flag := range selectionFlags() {
		name := flag.Names()[0]
		if value := c.StringSlice(name); len(value) > 0 {
			parts = append(parts, "--"+name, strings.Join(value, ","))
		} else if c.IsSet(name) {
			parts = append(parts, "--"+name, c.String(name))
		}
	}
	return strings.Join(parts, " ")
}
