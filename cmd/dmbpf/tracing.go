package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/capture"
	"github.com/dmbpf/dmbpf/node/service"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/trace"
	"github.com/dmbpf/dmbpf/ui/term"
)

// A tracing is what run and attach have in common.
type tracing struct {
	session
	flags    *cli.Context
	duration time.Duration
	notes    *term.Notes
	summary  *analyze.Summary
	recorder *capture.Recorder
	views    *liveViews
	uplink   *uplink
}

func startTracing(c *cli.Context, target service.Request) (_ *tracing, err error) {
	t := &tracing{flags: c, notes: term.NewNotes(c.App.ErrWriter), summary: analyze.NewSummary()}
	options, err := parseCaptureOptions(c)
	if err != nil {
		return nil, err
	}
	if t.duration, err = parseDuration(c); err != nil {
		return nil, err
	}
	if t.uplink, err = parseUplink(c); err != nil {
		return nil, err
	}
	if t.views, err = openLiveViews(c, t.notes); err != nil {
		return nil, err
	}
	options.Notify = t.notes.Printf
	var grant service.Grant
	if t.session, grant, err = openSession(c, options, target); err != nil {
		return nil, err
	}
	t.recorder = &capture.Recorder{Notify: t.notes.Printf}
	info := recordingInfo(c, grant)
	t.summary.CountFrom(info.Start)
	if dir := c.String("output"); dir != "" {
		if t.recorder.Recording, err = createRecording(c, dir, info); err != nil {
			t.Close()
			return nil, err
		}
	}
	t.recorder.View = t.views.start(info, t.summary, t.recorder.Recording)
	if err := t.uplink.start(t, info); err != nil {
		return nil, t.abandon(err)
	}
	return t, nil
}

func recordingInfo(c *cli.Context, grant service.Grant) trace.Info {
	host, _ := os.Hostname() // It is only a label.
	info := trace.Info{
		Host: host, Version: version(), Mode: c.Command.Name, Start: grant.Since, WallStart: probes.WallTime(grant.Since), Budget: grant.Budget,
	}
	if caller, ok := sudoCaller(); ok {
		info.Owner = &trace.Owner{UID: int(caller.Uid), GID: int(caller.Gid)}
	}
	return info
}

// announceReady makes the file of --ready-file. It never follows a link or empties a file.
func announceReady(c *cli.Context, notes *term.Notes) error {
	path := c.String("ready-file")
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644)
	if errors.Is(err, os.ErrExist) {
		notes.Printf("--ready-file %s was there already, so it says nothing about this trace", path)
		return nil
	} else if err != nil {
		return fmt.Errorf("--ready-file: %w", err)
	}
	return file.Close()
}

// abandon ends a trace that never began.
func (t *tracing) abandon(cause error) error {
	t.Close()
	t.uplink.close()
	return errors.Join(cause, t.recorder.Close())
}

// follow shows the trace on out until ctx ends, its duration is over or the user quits, and then prints the summary.
func (t *tracing) follow(ctx context.Context, out io.Writer, live term.LiveOptions) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if t.duration > 0 {
		defer time.AfterFunc(t.duration, stop).Stop()
	}
	live.Notes = t.notes
	shown := make(chan error, 1)
	go func() {
		err := term.Live(ctx, t.summary, out, live)
		stop()
		shown <- err
	}()
	err := t.Run(ctx, t.recorder)
	stop()
	showErr := <-shown
	err = errors.Join(err, t.recorder.Close())
	// A reader such as head may have had enough, which ends the trace as Ctrl-C does.
	if showErr = cmp.Or(showErr, term.Print(out, t.summary.Report(), term.PrintOptions{})); !errors.Is(showErr, syscall.EPIPE) {
		err = errors.Join(err, showErr)
	}
	if dir := t.flags.String("output"); dir != "" && err == nil {
		t.notes.Printf("recorded in %s; `dmbpf report %s` reads it", dir, dir)
	}
	t.Close()
	t.uplink.close()
	t.views.complete()
	return err
}
