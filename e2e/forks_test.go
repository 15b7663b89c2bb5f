package e2e

import (
	"path/filepath"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/trace"
)

func TestAChildThatIsProbedLateHasItsUnprobedTimeOnce(t *testing.T) {
	dir, mpi := t.TempDir(), testenv.OpenMPI4
	runTraced(t, dir, mpi.Launch(t, 1, mpi.Compile(t, "testdata/forks.c", "-DCHILDREN=300")), "--only", "mpi").succeeds()
	recording, err := trace.Open(filepath.Join(dir, recordingName))
	must(t, err)
	defer recording.Close()
	gaps, lastCaller := map[trace.ProcessID][]trace.Gap{}, trace.ProcessID(0)
	must(t, recording.Replay(trace.SinkFunc(func(batch *trace.Batch) error {
		for _, gap := range batch.Gaps {
			if gap.Op == 0 {
				gaps[gap.Process] = append(gaps[gap.Process], gap)
			}
		}
		for _, e := range batch.Events {
			if e.Role == trace.Collective {
				lastCaller = e.Process
			}
		}
		return nil
	})))
	if len(gaps[lastCaller]) != 1 {
		t.Errorf("the child that lasted has the gaps %+v", gaps[lastCaller])
	}
}
