package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/dmbpf/dmbpf/node/service"
	"github.com/dmbpf/dmbpf/ui/term"
)

func runCommand() *cli.Command {
	return &cli.Command{
		Name:      "run",
		Usage:     "start a job and trace it and its descendants",
		ArgsUsage: "-- COMMAND...",
		Description: `Starts the command as the user who called sudo and leaves it its standard
streams. The summary goes to standard error, and the exit status is the job's.
Where the node's service runs, it needs no sudo.

Examples:
   sudo dmbpf run -- mpirun -n 4 lmp -in in.melt
   sudo -E dmbpf run -o train.dmbpf -- "$(which torchrun)" --nproc-per-node 8 train.py
   sudo dmbpf run --exact --only mpi -o exact.dmbpf -- mpirun -n 2 ./solver`,
		HideHelpCommand: true,
		OnUsageError:    usageError,
		Flags:           slices.Concat(tracingFlags(), nodesFlags(), webFlags()),
		Action:          run,
	}
}

// The exit statuses that shells use.
const (
	exitNotFound = 127
	exitSignal   = 128
)

// lastRanks is how long the trace waits for the ranks that a launcher killed as it exited.
const lastRanks = time.Second

func run(c *cli.Context) error {
	if c.NArg() == 0 {
		return errors.New("run needs a command, as in `dmbpf run -- mpirun -n 4 ./solver`")
	}
	path, err := exec.LookPath(c.Args().First())
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return cli.Exit(fmt.Sprintf("cannot run %s: %v; sudo changes PATH, so a full path may help", c.Args().First(), errors.Unwrap(err)), exitNotFound)
	}
	job := &exec.Cmd{Path: path, Args: c.Args().Slice(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	runAsSudoCaller(job)

	t, err := startTracing(c, service.Request{Launch: true})
	if err != nil {
		return err
	}
	if err := announceReady(c, t.notes); err != nil {
		return t.abandon(err)
	}
	signals := catchSignals()
	if err := t.Launch(job); err != nil {
		return t.abandon(err)
	}
	go forward(signals, job.Process)
	running, exited := context.WithCancel(c.Context)
	followed := make(chan struct{})
	go func() {
		_ = job.Wait() // The state says how it ended.
		select {
		case <-t.Finished():
		case <-followed:
		case <-time.After(lastRanks):
		}
		exited()
	}()
	err = t.follow(running, c.App.ErrWriter, term.LiveOptions{Title: c.Args().First(), Plain: true})
	close(followed)
	if missing := t.MissingLibraries(); missing != "" {
		t.notes.Printf("%s loaded no %s library on this node; if its ranks run on others, run dmbpf there", c.Args().First(), missing)
	}
	<-running.Done()
	err = errors.Join(err, t.views.finish())
	status := exitStatus(job.ProcessState)
	if status == 0 {
		return err
	}
	if err != nil {
		t.notes.Printf("%v", err)
	}
	return cli.Exit("", status)
}

func exitStatus(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exitSignal + int(status.Signal())
	}
	return state.ExitCode()
}

// catchSignals leaves alone those that are ignored, as under nohup, so that the job inherits that.
func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 8)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGPIPE} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	return signals
}

// forward passes on what was sent to dmbpf alone. A terminal sends Ctrl-C to the job too, and
// a second one would make mpirun abort without cleaning up.
func forward(signals <-chan os.Signal, job *os.Process) {
	for s := range signals {
		fromKeyboard := (s == syscall.SIGINT || s == syscall.SIGQUIT) && inForeground()
		if !fromKeyboard && s != syscall.SIGPIPE {
			_ = job.Signal(s) // It may have exited.
		}
	}
}

func inForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer func() { _ = terminal.Close() }()
	return term.InForeground(terminal)
}
