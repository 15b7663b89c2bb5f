package main

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/dmbpf/dmbpf/node/service"
	"github.com/dmbpf/dmbpf/probes/follow"
	"github.com/dmbpf/dmbpf/ui/term"
)

func attachCommand() *cli.Command {
	return &cli.Command{
		Name:  "attach",
		Usage: "trace what already runs, descendants included",
		Description: `Shows a running job live, until it ends or you press Ctrl-C, and then prints a
summary. The job is never stopped, and runs on when dmbpf ends.
Where the node's service runs, your own jobs need no sudo.

Examples:
   sudo dmbpf attach --pid "$(pgrep -n mpirun)"
   sudo dmbpf attach --pid 4242,4243 --duration 30s -o slow.dmbpf
   dmbpf attach --job 4711
   sudo dmbpf attach --pid 4242 --only mpi --exact`,
		HideHelpCommand: true,
		OnUsageError:    usageError,
		Flags: append([]cli.Flag{
			&cli.StringSliceFlag{Name: "pid", Aliases: []string{"p"}, Usage: "the launcher, or the processes themselves: `N[,N...]`"},
			jobFlag(),
		}, slices.Concat(tracingFlags(), nodesFlags(), webFlags())...),
		Action: attach,
	}
}

func attach(c *cli.Context) error {
	pids, err := parsePIDs(c)
	if err != nil {
		return err
	}
	job := strings.TrimSpace(c.String("job"))
	if (len(pids) == 0) == (job == "") {
		return errors.New("attach needs either --pid, such as that of the job's mpirun or torchrun, or --job")
	}
	var names []string
	for _, pid := range pids {
		stat, err := follow.Find(pid)
		if err != nil {
			return err
		}
		names = append(names, fmt.Sprintf("%d (%s)", stat.PID, stat.Comm))
	}
	targets := "pid " + strings.Join(names, ", ")
	if job != "" {
		targets = "job " + job
	}

	ctx, stop := signal.NotifyContext(c.Context, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	t, err := startTracing(c, service.Request{PIDs: pids, Job: job})
	if err != nil {
		return err
	}
	if err := t.Begin(); err != nil {
		return t.abandon(err)
	}
	if err := announceReady(c, t.notes); err != nil {
		return t.abandon(err)
	}
	if missing := t.MissingLibraries(); missing != "" && job == "" {
		t.notes.Printf("%s maps no %s library, nor do its descendants; watching for one. "+
			"If it is a launcher on another node, run dmbpf there. `dmbpf doctor --pid %d` says more.", targets, missing, pids[0])
	}
	ctx, finish := context.WithCancel(ctx)
	defer finish()
	go func() {
		<-t.Finished()
		finish()
	}()
	return errors.Join(t.follow(ctx, c.App.Writer, term.LiveOptions{Title: targets}), t.views.finish())
}
