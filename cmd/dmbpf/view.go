package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/urfave/cli/v2"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/detail"
	"github.com/dmbpf/dmbpf/cluster"
	"github.com/dmbpf/dmbpf/trace"
	"github.com/dmbpf/dmbpf/ui/term"
	"github.com/dmbpf/dmbpf/ui/web"
)

func viewCommand() *cli.Command {
	return &cli.Command{
		Name:      "view",
		Usage:     "explore a recording in the browser",
		ArgsUsage: "RECORDING...",
		Description: `Prints a URL with a secret in it, and serves the views until Ctrl-C.
Several recordings, such as one from each node, are shown as one job.
To set several runs side by side, use dmbpf compare --web.

Examples:
   dmbpf view melt
   dmbpf view melt --listen 8080     # then, on a laptop: ssh -L 8080:localhost:8080 NODE`,
		HideHelpCommand: true,
		OnUsageError:    usageError,
		Flags:           listenFlags(),
		Action:          view,
	}
}

func view(c *cli.Context) error {
	if c.NArg() == 0 {
		return errors.New("view needs a recording: the folder that run or attach wrote with -o")
	}
	// A busy port is refused before the recordings are read.
	server, err := listen(c)
	if err != nil {
		return err
	}
	job, err := openJob(c, c.Args().Slice())
	if err != nil {
		return err
	}
	defer job.Close()
	shown := web.Job{Title: filepath.Base(absolute(c.Args().First())), Host: job.Info.Host}
	for _, dir := range c.Args().Slice() {
		shown.Recordings = append(shown.Recordings, absolute(dir))
	}
	// Most of the heap is long-lived and free of pointers, so collecting it more often costs little.
	debug.SetGCPercent(40)
	if len(job.Parts) > 1 {
		return viewJoined(c, server, job, shown)
	}
	if shown.Index, err = detail.Load(job.Parts[0].Dir, job.Parts[0].Recording, detail.Limits{}); err != nil {
		return err
	}
	shown.Findings = findLater(job, shown.Index.GiveWay())
	return serveUntilEnd(c, server, shown.Views(), catchSignals())
}

// viewJoined writes the joined history into a temporary recording, which the views zoom into.
func viewJoined(c *cli.Context, server *web.Server, job *cluster.Job, shown web.Job) error {
	signals := catchSignals()
	dir, err := os.MkdirTemp("", "dmbpf-view")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	writer, err := trace.Create(dir, job.Info)
	if err != nil {
		return err
	}
	shown.Index = detail.New(job.Start(), dir, detail.Limits{})
	defer shown.Index.Close()
	shown.Index.SetNodes(job.Nodes())
	progress := term.NewProgress(c.App.ErrWriter, job.Events)
	summary, err := analyze.Read(job, analyze.Selection{}, interruption(signals), writer, shown.Index, progress)
	progress.Clear()
	if err := errors.Join(err, writer.Close()); err != nil {
		return fmt.Errorf("joining the nodes in %s, which TMPDIR can move: %w", dir, err)
	}
	shown.Index.Finish()
	report := summary.Report()
	if slices.ContainsFunc(report.Ranks, func(r analyze.Rank) bool { return r.World > 1 }) && c.NArg() > 1 {
		term.NewNotes(c.App.ErrWriter).Printf("these are separate jobs, shown on one time axis; `dmbpf compare --web` sets runs side by side")
	}
	findings := report.Findings
	shown.Findings = func(context.Context) ([]analyze.Finding, error) { return findings, nil }
	return serveUntilEnd(c, server, shown.Views(), signals)
}

// An interruption is a sink that fails once a signal has come.
type interruption <-chan os.Signal

func (signals interruption) Add(*trace.Batch) error {
	if len(signals) > 0 {
		return errors.New("interrupted")
	}
	return nil
}

// findLater reads every event in the background, once a page asks for the findings.
func findLater(job *cluster.Job, observer trace.Sink) func(context.Context) ([]analyze.Finding, error) {
	var findings []analyze.Finding
	var err error
	var once sync.Once
	done := make(chan struct{})
	find := func() {
		defer close(done)
		var summary *analyze.Summary
		if summary, err = analyze.Read(job, analyze.Selection{}, observer); err == nil {
			findings = summary.Brief().Findings
		}
	}
	return func(ctx context.Context) ([]analyze.Finding, error) {
		once.Do(func() { go find() })
		select {
		case <-done:
			return findings, err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
