package follow

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/trace"
)

// A slowWatcher stalls in its first scan.
type slowWatcher struct {
	stalled, resume chan struct{}
	arrivals        []Arrival
	// released has the number of scans before each release.
	released []int
}

func (w *slowWatcher) Scan(_ trace.ProcessID, arrival Arrival) []Mapping {
	if w.arrivals = append(w.arrivals, arrival); len(w.arrivals) == 1 {
		close(w.stalled)
		<-w.resume
	}
	return nil
}

func (w *slowWatcher) Release(trace.ProcessID) { w.released = append(w.released, len(w.arrivals)) }
func (*slowWatcher) CloseIdleFiles() bool      { return false }

// behindAFullLane follows a process, and applies changes to it while its lane is full.
func behindAFullLane(t *testing.T, pid int, changes ...bpf.FollowChange) (*slowWatcher, trace.Process) {
	testenv.Root(t)
	f, err := Open(t.Logf)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	w, id := &slowWatcher{stalled: make(chan struct{}), resume: make(chan struct{})}, trace.NewProcessID(pid, 1)
	f.watcher = w
	f.add(process{Process: trace.Process{ID: id, Rank: trace.None}})
	apply := func(change bpf.FollowChange) {
		change.Process = uint64(id)
		f.apply(change)
	}

	// The stalled scan answers for all that fill the lane, so none of those scans again.
	apply(mapped(1))
	<-w.stalled
	for range maxQueued {
		apply(mapped(1))
	}
	for _, change := range changes {
		apply(change)
	}
	close(w.resume)
	f.lanes.wait(nil)
	return w, f.Process(id)
}

func mapped(time int64) bpf.FollowChange {
	return bpf.FollowChange{Kind: bpf.FollowChangeKindCHANGE_MAP, TimeNs: uint64(time)}
}

// late is after the start of any scan.
const late = 1 << 62

func TestCodeThatIsMappedBehindAFullLaneIsScannedOnce(t *testing.T) {
	w, _ := behindAFullLane(t, os.Getpid(), mapped(late), mapped(late+1), mapped(late+2))
	if len(w.arrivals) != 2 || w.arrivals[1].Unheld != late || len(w.released) > 0 {
		t.Errorf("the scans were for %v, with releases after %v; want a second and last one for %d", w.arrivals, w.released, late)
	}
}

func TestAnExecBehindAFullLaneIsReleasedAndRanked(t *testing.T) {
	// Its environment can be read once it has printed.
	program := exec.CommandContext(t.Context(), "sh", "-c", "echo; read line")
	program.Env = []string{"OMPI_COMM_WORLD_RANK=7"}
	_, errIn := program.StdinPipe()
	printed, errOut := program.StdoutPipe()
	if err := errors.Join(errIn, errOut, program.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = program.Wait() }) // It is killed.
	if _, err := printed.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}

	execed := bpf.FollowChange{Kind: bpf.FollowChangeKindCHANGE_EXEC, TimeNs: late}
	for name, changes := range map[string][]bpf.FollowChange{"first": {execed, mapped(late + 1)}, "last": {mapped(late - 1), execed}} {
		w, p := behindAFullLane(t, program.Process.Pid, changes...)
		if len(w.arrivals) != 2 || !slices.Equal(w.released, []int{1}) || p.Rank != 7 {
			t.Errorf("with the exec %s: rank %d, %d scans, and releases after %v", name, p.Rank, len(w.arrivals), w.released)
		}
	}
}
