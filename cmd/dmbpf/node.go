package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/urfave/cli/v2"
	"golang.org/x/sync/errgroup"

	"github.com/dmbpf/dmbpf/capture"
	"github.com/dmbpf/dmbpf/node"
	"github.com/dmbpf/dmbpf/node/archive"
	"github.com/dmbpf/dmbpf/node/metrics"
	"github.com/dmbpf/dmbpf/node/service"
	"github.com/dmbpf/dmbpf/probes/follow"
	"github.com/dmbpf/dmbpf/trace"
	"github.com/dmbpf/dmbpf/ui/term"
)

func nodeCommand() *cli.Command {
	return &cli.Command{
		Name:  "node",
		Usage: "trace every job on the node, and let users see their own",
		Description: `Finds jobs as they start and lists them. While it runs, users need no sudo for
attach, run, jobs and save. It stops no process but those of a user's dmbpf run.

Examples:
   sudo dmbpf node
   sudo dmbpf node --cgroup /sys/fs/cgroup/system.slice/slurmstepd.scope
   sudo dmbpf node --metrics 9789 -o /var/lib/dmbpf --keep 3d`,
		HideHelpCommand: true,
		OnUsageError:    usageError,
		Flags:           nodeFlags(),
		Action:          serveNode,
	}
}

// A nodeService is the tracer with all that reads it.
type nodeService struct {
	nodeSettings
	flags   *cli.Context
	notes   *term.Notes
	session *capture.Session
	jobs    *node.Router
	socket  *service.Server
	// Each of these is nil unless it was asked for.
	metrics *metrics.Server
	archive *archive.Archive
}

func serveNode(c *cli.Context) (err error) {
	n := &nodeService{flags: c, notes: term.NewNotes(c.App.ErrWriter)}
	if n.nodeSettings, err = parseNodeSettings(c); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(c.Context, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	signal.Ignore(syscall.SIGPIPE) // A client that hangs up raises it.
	if err := capture.Preflight(); err != nil {
		return err
	}
	if n.socket, err = service.Listen(c.String("socket")); err != nil {
		return err
	}
	defer n.socket.Close()
	if c.IsSet("metrics") {
		if n.metrics, err = metrics.Listen(c.String("metrics"), c.String("metrics-token-file")); err != nil {
			return err
		}
		defer n.metrics.Close()
	}
	if err := n.openRouter(); err != nil {
		return err
	}
	n.capture.Notify, n.capture.Sampled, n.capture.Unmatched = n.notes.Printf, n.jobs.IsWatched, true
	if n.session, err = capture.Open(n.capture); err != nil {
		return err
	}
	defer n.session.Close()
	if err := n.session.Follower().FollowScope(n.scope); err != nil {
		return err
	}
	debug.FreeOSMemory() // Loading took the kernel's type information, which a service would otherwise hold for minutes.
	return n.run(ctx)
}

func (n *nodeService) openRouter() (err error) {
	if dir := n.flags.String("output"); dir != "" {
		syscall.Umask(0o022) // Each user's folder keeps the others out, and what is inside must be readable.
		info := recordingInfo(n.flags, service.Grant{Budget: n.capture.Budget})
		info.Owner = nil
		if n.archive, err = archive.Open(dir, n.limits, info, n.notes.Printf); err != nil {
			return err
		}
		n.router.Began = n.archive.Record
	}
	n.router.Origin = func(id trace.ProcessID) follow.Origin { return n.session.Follower().Origin(id) }
	n.jobs = node.NewRouter(n.router)
	return nil
}

func (n *nodeService) run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if n.duration > 0 {
		defer time.AfterFunc(n.duration, stop).Stop()
	}
	var group errgroup.Group
	start := func(part func() error) {
		group.Go(func() error {
			defer stop()
			return part()
		})
	}
	// The archive must outlast the router, which may begin a job up to its last moment.
	routing, routed := context.WithCancel(context.WithoutCancel(ctx))
	start(func() error {
		defer routed()
		return errors.Join(n.session.Run(ctx, n.jobs), n.jobs.Close())
	})
	start(func() error {
		n.socket.Serve(ctx, &service.Node{Router: n.jobs, Follower: n.session.Follower(), Scope: n.scope, Budget: n.capture.Budget, RunBudget: n.runBudget})
		return nil
	})
	if n.archive != nil {
		start(func() error {
			n.archive.Run(routing)
			return nil
		})
	}
	if n.metrics != nil {
		n.notes.Printf("metrics are at %s", n.metrics.URL())
		start(func() error { return n.metrics.Serve(ctx, n.jobs, n.capture.Budget) })
	}
	start(func() error { return n.show(ctx) })
	return group.Wait()
}

func (n *nodeService) show(ctx context.Context) error {
	host, _ := os.Hostname() // It is only a label.
	views := nodeViews{n.jobs, n.notes}
	if n.flags.Bool("web") || n.flags.IsSet("listen") || n.flags.IsSet("proxy") {
		server, err := listen(n.flags)
		if err != nil {
			return err
		}
		defer server.Close()
		server.StartNode(views.browser())
		announceViews(server, n.notes)
	}
	if err := announceReady(n.flags, n.notes); err != nil {
		return err
	}
	if _, err := daemon.SdNotify(false, daemon.SdNotifyReady); err != nil {
		return err
	}
	return term.LiveJobs(ctx, views.terminal(), n.flags.App.Writer, term.LiveOptions{Title: host, Notes: n.notes})
}
