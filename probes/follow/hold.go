package follow

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/cilium/ebpf"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/internal/helper"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/trace"
)

const stopTimeout = 2 * time.Second

var stopStatus = regexp.MustCompile(`(?s)\nState:\s(\w).*\nSigPnd:\s(\w+)`)

// isStopping reads from a thread's status whether it is stopped or about to be.
func isStopping(statusPath string) (stopping, alive bool) {
	status, _ := os.ReadFile(statusPath)
	fields := stopStatus.FindSubmatch(status)
	if fields == nil || string(fields[1]) == "Z" {
		return false, false
	}
	pending, _ := strconv.ParseUint(string(fields[2]), 16, 64)
	return string(fields[1]) == "T" || pending&(1<<(syscall.SIGSTOP-1)) != 0, true
}

// awaitStop waits until the thread that was sent SIGSTOP can run no further. The
// kernel may queue the signal after the change is reported, and a SIGCONT that
// overtook it would leave the process stopped.
func (f *Follower) awaitStop(id trace.ProcessID, change *bpf.FollowChange) bool {
	path := fmt.Sprintf("/proc/%d/task/%d/status", id.PID(), change.Thread)
	for deadline := time.Now().Add(stopTimeout); time.Now().Before(deadline); time.Sleep(100 * time.Microsecond) {
		if stopping, alive := isStopping(path); stopping || !alive {
			return stopping
		}
		if p, ok := f.process(id); ok && p.resumed > int64(change.TimeNs) {
			return false // Continuing it for another of its threads took this stop away too.
		}
	}
	return false
}

func (f *Follower) resume(id trace.ProcessID) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if p := f.processes[id]; p != nil {
		p.resumed = probes.Now() // Read first: a stop after this time may outlast the signal.
	}
	_ = syscall.Kill(id.PID(), syscall.SIGCONT) // It fails only if the process is gone.
}

// A guard is a process that continues the stopped processes when the tracer
// ends, so that not even kill -9 of the tracer leaves a job stopped.
type guard struct {
	mutex   sync.Mutex
	command *exec.Cmd
	// lifeline is closed by the kernel however the tracer ends.
	lifeline io.Closer
	stopped  bool
}

// holdingAllowed is the key of the held map that lets the kernel stop processes.
const holdingAllowed = uint32(0)

var guardCommand = helper.Register("guard", func() {
	const firstExtraFile = 3
	signal.Ignore(syscall.SIGTERM) // A service manager sends it to all of the service's processes.
	held, err := ebpf.NewMapFromFD(firstExtraFile)
	if err != nil {
		return
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	_ = held.Delete(holdingAllowed)
	time.Sleep(20 * time.Millisecond) // A stop that was decided just before may still be on its way.
	var (
		pid     uint32
		present uint8
	)
	for entries := held.Iterate(); entries.Next(&pid, &present); {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
		if slices.ContainsFunc(threads, func(path string) bool { stopping, _ := isStopping(path); return stopping }) {
			_ = syscall.Kill(int(pid), syscall.SIGCONT)
		}
	}
})

// allowHolding lets the kernel stop processes, under a guard.
func (f *Follower) allowHolding() error {
	g, held := &f.guard, f.objects.Held
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if f.watcher == nil || g.command != nil || g.stopped {
		return nil
	}
	descriptor, err := syscall.Dup(held.FD())
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(descriptor), "held")
	defer func() { _ = file.Close() }()
	syscall.CloseOnExec(descriptor)
	command := guardCommand()
	command.ExtraFiles = []*os.File{file}
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // A signal to the tracer's group must miss it.
	lifeline, err := command.StdinPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return fmt.Errorf("start the guard process: %w", err)
	}
	g.command, g.lifeline = command, lifeline
	return held.Put(holdingAllowed, uint8(1))
}

func (g *guard) stop() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.command != nil && !g.stopped {
		_ = g.lifeline.Close()
		_ = g.command.Wait()
	}
	g.stopped = true
}
