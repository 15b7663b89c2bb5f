package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/detail"
	"github.com/dmbpf/dmbpf/trace"
	"github.com/dmbpf/dmbpf/ui/term"
	"github.com/dmbpf/dmbpf/ui/web"
)

const webCategory = "In the browser:"

func listenFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "listen", Category: webCategory, Usage: "serve on `ADDRESS`, such as 8080 or 0.0.0.0:8080", DefaultText: "a free port on loopback"},
		&cli.StringSliceFlag{Name: "proxy", Category: webCategory, Usage: "also answer through the proxy whose host is `NAME`"},
	}
}

// webFlags are those of a command that traces. Each implies the first.
func webFlags() []cli.Flag {
	return append([]cli.Flag{
		&cli.BoolFlag{Name: "web", Category: webCategory, Usage: "show the trace live in the browser", DisableDefaultText: true},
		&cli.BoolFlag{Name: "keep-open", Category: webCategory, Usage: "serve on after the trace, until Ctrl-C", DefaultText: "on a terminal"},
	}, listenFlags()...)
}

func wantsWeb(c *cli.Context) bool {
	return c.Bool("web") || c.Bool("keep-open") || c.IsSet("listen") || c.IsSet("proxy")
}

func listen(c *cli.Context) (*web.Server, error) {
	return web.Listen(c.String("listen"), words(c.StringSlice("proxy")))
}

func serve(server *web.Server, views web.Views, notes *term.Notes) {
	server.Start(views)
	announceViews(server, notes)
}

func serveUntilEnd(c *cli.Context, server *web.Server, views web.Views, signals <-chan os.Signal) error {
	serve(server, views, term.NewNotes(c.App.ErrWriter))
	awaitEnd(signals)
	return server.Close()
}

func findingsOf(summary *analyze.Summary) func(context.Context) ([]analyze.Finding, error) {
	return func(context.Context) ([]analyze.Finding, error) { return summary.Brief().Findings, nil }
}

// absolute leaves a path as it is where the current folder has no name.
func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}

func announceViews(server *web.Server, notes *term.Notes) {
	if server.Exposed {
		notes.Printf("other machines can reach the views, and the connection is not encrypted; `ssh -L` to loopback is safer")
	}
	notes.Printf("open %s", server.URL)
}

// awaitEnd returns once a signal has asked dmbpf to end, be it before the call.
func awaitEnd(signals <-chan os.Signal) {
	for s := range signals {
		if slices.Contains([]os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}, s) {
			return
		}
	}
}

// liveViews are the web views of a trace. They are nil where none were asked for.
type liveViews struct {
	flags  *cli.Context
	notes  *term.Notes
	server *web.Server
	index  *detail.Index
	// ended is closed once a signal has asked dmbpf to end.
	ended chan struct{}
}

// openLiveViews takes the port, so that a busy one is refused before the job starts.
func openLiveViews(c *cli.Context, notes *term.Notes) (*liveViews, error) {
	if !wantsWeb(c) {
		return nil, nil
	}
	server, err := listen(c)
	return &liveViews{flags: c, notes: notes, server: server, ended: make(chan struct{})}, err
}

// start serves a trace, and returns the sink that feeds both the views and the summary. The recording may be nil.
func (v *liveViews) start(info trace.Info, summary *analyze.Summary, recording *trace.Writer) trace.Sink {
	if v == nil {
		return summary
	}
	var dir string
	var dirs []string
	if recording != nil {
		// Of a folder that tracers share, this is the tracer's own part.
		dir = absolute(recording.Dir())
		dirs = []string{dir}
	}
	title := "pid " + strings.Join(slices.Concat(v.flags.StringSlice("pid"), v.flags.Args().Slice()), ", ")
	if v.flags.IsSet("job") {
		title = "job " + v.flags.String("job")
	} else if info.Mode == "run" {
		// The arguments may hold secrets.
		title = filepath.Base(v.flags.Args().First())
	}
	v.index = detail.New(info.Start, dir, detail.Limits{})
	serve(v.server, web.Job{Title: title, Host: info.Host, Recordings: dirs, Index: v.index, Findings: findingsOf(summary)}.Views(), v.notes)
	signals := catchSignals()
	go func() {
		awaitEnd(signals)
		close(v.ended)
	}()
	return analyze.Sinks{summary, v.index}
}

// complete tells the page that the trace is over, though the job may run on.
func (v *liveViews) complete() {
	if v != nil {
		v.index.Finish()
	}
}

// lastLook gives an open page the time to fetch the final figures.
const lastLook = time.Second

// finish keeps the views open where someone is there to end them. A batch job must not hold its nodes for that.
func (v *liveViews) finish() error {
	if v == nil {
		return nil
	}
	select {
	case <-v.ended:
	case <-time.After(lastLook):
		if v.flags.Bool("keep-open") || !v.flags.IsSet("keep-open") && inForeground() {
			v.notes.Printf("the views stay open until Ctrl-C: %s", v.server.URL)
			<-v.ended
		}
	}
	return errors.Join(v.server.Close(), v.index.Close())
}
