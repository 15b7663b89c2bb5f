package main

import (
	"context"
	"errors"
	"path/filepath"
	"runtime/debug"
	"sync"

	"github.com/urfave/cli/v2"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/detail"
	"github.com/dmbpf/dmbpf/trace"
	"github.com/dmbpf/dmbpf/ui/term"
	"github.com/dmbpf/dmbpf/ui/web"
)

func viewCommand() *cli.Command {
	return &cli.Command{
		Name:      "view",
		Usage:     "explore a recording in the browser",
		ArgsUsage: "RECORDING",
		Description: `Prints a URL with a secret in it, and serves the views until Ctrl-C.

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
	if c.NArg() != 1 {
		return errors.New("view needs one recording: the folder that run or attach wrote with -o")
	}
	dir, notes := c.Args().First(), term.NewNotes(c.App.ErrWriter)
	recording, err := trace.Open(dir)
	if err != nil {
		return err
	}
	defer recording.Close()
	if !recording.Info.Closed {
		notes.Printf("%s is still growing or was cut off; the views end where it does now", dir)
	}
	// Most of the heap is long-lived and free of pointers, so collecting it more often costs little.
	debug.SetGCPercent(40)
	index, err := detail.Load(dir, recording, detail.Limits{})
	if err != nil {
		return err
	}
	server, err := listen(c)
	if err != nil {
		return err
	}
	path, err := filepath.Abs(dir)
	if err != nil {
		return errors.Join(err, server.Close())
	}
	findings, signals := findLater(analyze.Named{Name: dir, Recording: recording}, index.GiveWay()), catchSignals()
	serve(server, web.Job{Title: filepath.Base(path), Host: recording.Info.Host, Recording: path, Index: index, Findings: findings}, notes)
	awaitEnd(signals)
	return server.Close()
}

// findLater reads every event in the background, once a page asks for the findings.
func findLater(recording analyze.Named, observer trace.Sink) func(context.Context) ([]analyze.Finding, error) {
	var findings []analyze.Finding
	var err error
	var once sync.Once
	done := make(chan struct{})
	find := func() {
		defer close(done)
		var summary *analyze.Summary
		if summary, err = analyze.Summarize([]analyze.Named{recording}, analyze.Selection{}, observer); err == nil {
			findings = summary.Report().Findings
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
