package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/detail"
	"github.com/dmbpf/dmbpf/cluster/hub"
	"github.com/dmbpf/dmbpf/ui/term"
	"github.com/dmbpf/dmbpf/ui/web"
)

func hubCommand() *cli.Command {
	return &cli.Command{
		Name:      "hub",
		Usage:     "one live view over many nodes",
		ArgsUsage: "[ADDRESS]",
		Description: `Shows what the tracers that were given --hub ADDRESS send, until Ctrl-C, and then
prints a summary. It needs no privilege. HOST[:PORT] is an address of this machine
to serve on, by default localhost:` + hub.DefaultPort + `; nats://HOST[:PORT]/JOB is a site's NATS.

Examples:
   dmbpf hub login1 --web
   srun --ntasks-per-node 1 dmbpf attach --job 4711 --hub login1 -o /scratch/run
   dmbpf hub nats://nats.example.org/run7 --hub-key ~/nats.creds --nodes 64 --json`,
		HideHelpCommand: true,
		OnUsageError:    usageError,
		Flags: slices.Concat([]cli.Flag{
			hubKeyFlag(),
			&cli.UintFlag{Name: "nodes", Usage: "end once `N` tracers have joined and all have finished", DefaultText: "on Ctrl-C"},
			&cli.BoolFlag{Name: "json", Usage: "print the summary as JSON, and the live view on standard error", DisableDefaultText: true},
			&cli.StringFlag{Name: "store", Usage: "keep what was sent in `DIR`, for a hub that restarts", DefaultText: "~/.cache/dmbpf/hub/HOST-PORT"},
			&cli.BoolFlag{Name: "fresh", Usage: "discard what an earlier hub left unfinished", DisableDefaultText: true},
		}, webFlags()),
		Action: runHub,
	}
}

func runHub(c *cli.Context) error {
	notes := term.NewNotes(c.App.ErrWriter)
	ctx, stop := signal.NotifyContext(c.Context, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	views, err := openLiveViews(c, notes)
	if err != nil {
		return err
	}
	h, address, err := openHub(c, notes)
	if err != nil {
		return err
	}
	summary, title := analyze.NewSummary(), "hub "+address.String()
	summary.CountFrom(h.Start.UnixNano())
	shown := []hub.View{summary}
	if views != nil {
		views.index = detail.New(h.Start.UnixNano(), "", detail.Limits{})
		serve(views.server, web.Job{Title: title, Host: address.Host, Index: views.index, Findings: findingsOf(summary), Fetch: h.Fetch}.Views(), notes)
		context.AfterFunc(ctx, func() { close(views.ended) })
		shown = append(shown, views.index)
	}

	live, out := make(chan error, 1), c.App.Writer
	if c.Bool("json") {
		out = c.App.ErrWriter
	}
	ctx, finish := context.WithCancel(ctx)
	go func() {
		live <- term.Live(ctx, summary, out, term.LiveOptions{Title: title, Notes: notes})
		finish()
	}()
	err = h.Run(ctx, summary.FindApart(), shown...)
	finish()
	if err = errors.Join(err, <-live); c.Bool("json") {
		err = errors.Join(err, printJSON(c, summary.Report()))
	} else {
		err = errors.Join(err, term.Print(out, summary.Report(), term.PrintOptions{}))
	}
	views.complete()
	return errors.Join(err, h.Close(), views.finish())
}

func openHub(c *cli.Context, notes *term.Notes) (h *hub.Hub, address hub.Address, err error) {
	if c.NArg() > 1 {
		return nil, address, fmt.Errorf("hub takes one address, and was given %d", c.NArg())
	}
	if address, err = hub.ParseAddress(append(c.Args().Slice(), "localhost")[0]); err != nil {
		return nil, address, err
	}
	options := hub.Options{Store: c.String("store"), Fresh: c.Bool("fresh"), Nodes: int(c.Uint("nodes")), Notify: notes.Printf}
	if options.Store == "" && !address.Site {
		cache, err := os.UserCacheDir()
		if err != nil {
			return nil, address, fmt.Errorf("%w; give a folder with --store", err)
		}
		options.Store = filepath.Join(cache, "dmbpf", "hub", address.Host+"-"+strconv.Itoa(address.Port))
	}
	key, path, err := readHubKey(c, !address.Site)
	if err != nil {
		return nil, address, err
	}
	if h, err = hub.Open(c.Context, address, key, options); err != nil {
		return nil, address, err
	}
	if h.Resumed {
		notes.Printf("going on with the unfinished job that a hub began at %s; --fresh discards it", h.Start.Local().Format("2006-01-02 15:04:05"))
	}
	notes.Printf("tracers join with --hub %s, and need the key in %s", address, path)
	return h, address, nil
}
