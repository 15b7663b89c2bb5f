package follow

import (
	"os"
	"testing"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/trace"
)

// A slowWatcher stalls in its first scan.
type slowWatcher struct {
	stalled, resume chan struct{}
	arrivals        []Arrival
}

func (w *slowWatcher) Scan(_ trace.ProcessID, arrival Arrival) []Mapping {
	if w.arrivals = append(w.arrivals, arrival); len(w.arrivals) == 1 {
		close(w.stalled)
		<-w.resume
	}
	return nil
}

func (*slowWatcher) Release(trace.ProcessID) {}
func (*slowWatcher) CloseIdleFiles() bool    { return false }

func TestCodeThatIsMappedBehindAFullLaneIsScannedOnce(t *testing.T) {
	testenv.Root(t)
	f, err := Open(t.Logf)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	w, id := &slowWatcher{stalled: make(chan struct{}), resume: make(chan struct{})}, trace.NewProcessID(os.Getpid(), 1)
	f.watcher = w
	f.add(process{Process: trace.Process{ID: id}})
	mapped := func(time int64) {
		f.apply(bpf.FollowChange{Kind: bpf.FollowChangeKindCHANGE_MAP, Process: uint64(id), TimeNs: uint64(time)})
	}

	// The stalled scan answers for all that fill the lane, so none of those scans again.
	mapped(1)
	<-w.stalled
	for range maxQueued {
		mapped(1)
	}
	late := probes.Now()
	for i := range int64(maxQueued) {
		mapped(late + i)
	}
	close(w.resume)
	f.lanes.wait(nil)
	if len(w.arrivals) != 2 || w.arrivals[1].Unheld != late {
		t.Errorf("the scans were for %v, want a second and last one for %d", w.arrivals, late)
	}
}
