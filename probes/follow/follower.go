// Package follow keeps track of the traced processes: it finds their
// descendants, learns their ranks, and tells a [Watcher] when they map new code.
package follow

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/trace"
)

// A Watcher probes the code that processes map. Its calls for one process never overlap.
type Watcher interface {
	// Scan probes what the process maps now, and returns the mappings that it has judged.
	Scan(process trace.ProcessID, arrival Arrival) []Mapping
	// Release lets go of a process that has exited or replaced its program.
	Release(process trace.ProcessID)
	// CloseIdleFiles closes the files that no process has mapped since the last call, and reports whether there are more.
	CloseIdleFiles() bool
}

// An Arrival says how long newly found code may have run unprobed.
type Arrival struct {
	// Unheld is when it could first run, or 0 if it has not run since tracing began.
	Unheld int64
	// InGapUntil is how far the follower itself reports the process as unprobed, so that no other gap begins before it.
	InGapUntil int64
	// Inherited is true for code that came with a fork.
	Inherited bool
	// Budget, if set, takes the place of the watcher's own for a process that is new to it.
	Budget *float64
}

// A Mapping is a stretch of a process's memory that holds a file's code.
type Mapping struct {
	Start, End uint64
	// Device, Inode and Size are those of the file that was read.
	Device, Inode uint64
	Size          int64
	// Probed is true where the file has anything of interest.
	Probed bool
}

// heartbeat is how often a quiet follower lets the history advance.
const heartbeat = 100 * time.Millisecond

// A Follower is the source of the history's processes.
type Follower struct {
	objects struct {
		bpf.FollowMaps
		bpf.FollowVariables
	}
	// loaded holds the programs that this kernel takes.
	loaded *ebpf.Collection
	// codeHooks names those of them that report new code.
	codeHooks []string
	// misses counts the times that those were skipped before the time missless.
	misses   uint64
	missless int64
	shared   bpf.Shared
	links    []link.Link
	changes  *ringbuf.Reader
	guard    guard
	notify   probes.Notify
	watcher  Watcher
	// budget is the watcher's, or 0 for none.
	budget float64

	// scope is nil unless a whole node is followed.
	scope    *Scope
	reported uint64
	tidied   int64
	spare    trace.Batch
	lanes    lanes
	// unprobed holds the open gaps of children that are probed only if they last.
	unprobed []trace.Gap

	mutex sync.Mutex
	batch trace.Batch
	// overflowed holds the processes that wait for a scan behind a full lane, and whether an exec does too.
	overflowed map[trace.ProcessID]bool
	// probedFiles holds the files of interest that have been mapped lately.
	probedFiles map[bpf.FollowFileKey]bool
	// launches holds the budgets of the launchers' descendants.
	launches  map[trace.ProcessID]*launch
	processes map[trace.ProcessID]*process
	// exited holds the processes whose last calls may still be in a ring.
	exited   []*process
	live     int
	finished chan struct{}
	finish   func()
}

// Open starts following, as yet no process.
func Open(notify probes.Notify) (_ *Follower, err error) {
	f := &Follower{
		notify: notify, probedFiles: map[bpf.FollowFileKey]bool{}, launches: map[trace.ProcessID]*launch{},
		processes: map[trace.ProcessID]*process{}, overflowed: map[trace.ProcessID]bool{}, finished: make(chan struct{}),
	}
	f.finish = sync.OnceFunc(func() { close(f.finished) })
	defer func() {
		if err != nil {
			f.Close()
		}
	}()
	if f.shared.PIDLevel, err = pidLevel(); err != nil {
		return nil, err
	}
	if err := f.load(); err != nil {
		return nil, err
	}
	f.shared.Maps = map[string]*ebpf.Map{"traced": f.objects.Traced, "threads": f.objects.Threads}
	if f.changes, err = ringbuf.NewReader(f.objects.Changes); err != nil {
		return nil, err
	}
	for name, program := range map[string]string{
		"sched_process_fork": bpf.FollowProgOnFork, "sched_process_exec": bpf.FollowProgOnExec, "sched_process_exit": bpf.FollowProgOnExit,
	} {
		if err := f.hook(name, program); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// Shared returns what other BPF objects need to know the traced processes.
func (f *Follower) Shared() bpf.Shared { return f.shared }

// Watch sets the watcher. Call it before any process is followed.
func (f *Follower) Watch(watcher Watcher, budget float64) error {
	f.watcher, f.budget = watcher, budget
	return f.hookNewCode()
}

// Finished is closed once every followed process has exited.
func (f *Follower) Finished() <-chan struct{} { return f.finished }

// FollowChildren follows every process that the tracer starts from now on. Each
// is stopped for a moment when it maps new code, so that none of its calls is missed.
func (f *Follower) FollowChildren() error {
	if err := f.allowHolding(); err != nil {
		return err
	}
	return f.objects.LauncherPid.Set(uint32(os.Getpid()))
}

// IgnoreNewChildren ends what [Follower.FollowChildren] began, for the tracer's own helpers.
func (f *Follower) IgnoreNewChildren() error { return f.objects.LauncherPid.Set(uint32(0)) }

// Run implements [probes.Source].
func (f *Follower) Run(ctx context.Context, out trace.Sink) error {
	defer f.guard.stop()
	defer context.AfterFunc(ctx, func() { _ = f.changes.Flush() })() // At worst the heartbeat ends the wait.
	var record ringbuf.Record
	for {
		last := ctx.Err() != nil
		f.changes.SetDeadline(time.Now().Add(heartbeat - time.Duration(probes.Now())%heartbeat))
		if last {
			f.changes.SetDeadline(time.Now())
		}
		err := f.changes.ReadInto(&record)
		quiet := errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, ringbuf.ErrFlushed)
		switch {
		case err == nil:
			change := *bpf.View[bpf.FollowChange](record.RawSample)
			f.apply(change)
			f.probeLasting(int64(change.TimeNs), false) // What the children did after that is still in the ring.
		case quiet:
			f.probeLasting(probes.Now(), last)
		default:
			return err
		}
		if last && quiet {
			f.lanes.wait(time.After(settleTime))
		}
		if err := f.flush(out); err != nil || last && quiet {
			return err
		}
	}
}

func (f *Follower) flush(out trace.Sink) error {
	now := probes.Now()
	var lost uint64
	if err := errors.Join(f.objects.LostChanges.Get(&lost), f.makeUpForMisses(now)); err != nil {
		return err
	}
	// Catching up is slow, so it waits until the ring has room for what comes meanwhile.
	behind := lost > f.reported && f.changes.AvailableBytes() == 0
	if behind {
		f.resynchronize()
	}
	f.tidy(now)
	f.forgetExited(now)
	f.mutex.Lock()
	f.batch, f.spare = f.spare, f.batch
	f.mutex.Unlock()
	defer f.spare.Reset()
	if f.spare.Until = now; behind {
		loss := trace.Loss{Time: now, Cause: "processes changed too fast", Count: int64(lost - f.reported)}
		f.spare.Losses, f.reported = append(f.spare.Losses, loss), lost
	}
	if err := out.Add(&f.spare); err != nil {
		return err
	}
	f.unveil(f.spare.Processes)
	return nil
}

// Close releases the kernel's objects, once the sources that share them have ended.
func (f *Follower) Close() {
	f.guard.stop()
	bpf.CloseTogether(f.links)
	if f.changes != nil {
		_ = f.changes.Close()
	}
	if f.loaded != nil {
		f.loaded.Close()
		_ = f.objects.Close()
	}
}
