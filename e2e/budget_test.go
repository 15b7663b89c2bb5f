package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/trace"
)

// gapWatch finds when a growing recording last had a gap.
type gapWatch struct{ lastGap, until int64 }

func (w *gapWatch) Add(batch *trace.Batch) error {
	for _, gap := range batch.Gaps {
		w.lastGap = max(w.lastGap, gap.End)
	}
	for _, e := range batch.Events {
		w.until = max(w.until, e.End)
	}
	return nil
}

func awaitEndOfSampling(t *testing.T, dir string) {
	t.Helper()
	for deadline := time.Now().Add(45 * time.Second); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		var w gapWatch
		if recording, err := trace.Open(filepath.Join(dir, recordingName)); err == nil {
			_ = recording.Replay(&w) // It is still being written, so the next try may do better.
			recording.Close()
		}
		if w.lastGap != 0 && w.until > w.lastGap+int64(time.Second) {
			return
		}
	}
	t.Fatal("the job was never sampled, or never became exact again")
}

func TestHotRankIsSampledAndItsNeighbourIsNot(t *testing.T) {
	testenv.Root(t)
	dir, mpi := t.TempDir(), testenv.OpenMPI4
	tracer := runTraced(t, dir, mpi.Launch(t, 2, mpi.Compile(t, "testdata/phases.c")))
	awaitEndOfSampling(t, dir)
	must(t, os.WriteFile(filepath.Join(dir, "stop"), nil, 0o644))
	var sends, barriers [2]int64
	for line := range strings.Lines(tracer.succeeds().stdout()) {
		var rank int
		_, err := fmt.Sscan(line, &rank)
		must(t, err)
		_, err = fmt.Sscan(line, &rank, &sends[rank], &barriers[rank])
		must(t, err)
	}

	r := readReport(t, dir)
	row := func(rank int32, op string) reportCall {
		i := slices.IndexFunc(r.Calls, func(c reportCall) bool { return c.Op == op && *c.Rank == rank })
		if i < 0 {
			t.Fatalf("rank %d has no %s", rank, op)
		}
		return r.Calls[i]
	}
	if hot := row(0, "MPI_Send"); r.Exact || hot.Exact || !hot.Estimated || hot.CountLow > sends[0] || hot.Count < hot.CountLow {
		t.Errorf("the hot rank made %d sends, and has %+v", sends[0], hot)
	}
	if rare := row(0, "MPI_Barrier"); !rare.Exact || rare.Count != barriers[0] {
		t.Errorf("the hot rank made %d barriers, and has %+v", barriers[0], rare)
	}
	if calm := row(1, "MPI_Send"); !calm.Exact || calm.Count != sends[1] {
		t.Errorf("the calm rank made %d sends, and has %+v", sends[1], calm)
	}
	const lastTag = 2
	h := readHistory(t, dir)
	last := slices.DeleteFunc(slices.Clone(h.events), func(e trace.Event) bool { return e.Tag != lastTag || !isMessage(e) || e.Bytes != 8 })
	if len(last) != 2*2*10 {
		t.Errorf("%d of the last 40 sends and receives were recorded", len(last))
	}
	if !strings.Contains(tracer.stderr(), "~") {
		t.Errorf("the summary marks no estimate:\n%s", tracer.stderr())
	}
}

func TestHotPollingLosesNoMessage(t *testing.T) {
	const messages, bytes = 400, 1000
	dir, mpi := t.TempDir(), testenv.OpenMPI4
	program := mpi.Compile(t, "testdata/polling.c", fmt.Sprint("-DMESSAGES=", messages), fmt.Sprint("-DBYTES=", bytes))
	runTraced(t, dir, mpi.Launch(t, 2, program), "--only", "mpi").succeeds()
	r := readReport(t, dir)
	if !slices.Equal(r.Pairs, []reportPair{{"mpi", 0, 1, messages, messages * bytes, true}}) {
		t.Errorf("the pairs are %+v", r.Pairs)
	}
	if got := r.total("MPI_Irecv"); got.Count != messages || got.Bytes+got.UnknownBytes*bytes != messages*bytes {
		t.Errorf("%d receives have %d bytes, and %d an unknown size", got.Count, got.Bytes, got.UnknownBytes)
	}
}

func TestSamplingDoesNotExposeTheLibrarysOwnCalls(t *testing.T) {
	dir, mpi := t.TempDir(), testenv.MPICH4
	runTraced(t, dir, mpi.Launch(t, 1, mpi.Compile(t, "testdata/small_writes.c")), "--only", "mpi", "--budget", "0.5%").succeeds()
	made := []string{"MPI_Init", "MPI_File_open", "MPI_File_write_at_all", "MPI_File_close", "MPI_Finalize"}
	for _, call := range readReport(t, dir).Calls {
		if (call.Count > 0) != slices.Contains(made, call.Op) {
			t.Errorf("%+v", call)
		}
	}
}

func TestCountsLeaveOutTheLibrarysOwnCalls(t *testing.T) {
	dir, mpi := t.TempDir(), testenv.MPICH4
	job := runTraced(t, dir, mpi.Launch(t, 1, mpi.Compile(t, "testdata/gathers_and_writes.c")), "--only", "mpi").succeeds()
	r, made := readReport(t, dir), int64(number(t, job.stdout()))
	if i := slices.IndexFunc(r.Calls, func(call reportCall) bool { return call.Op == "MPI_Allgather" }); i < 0 || r.Calls[i].CountLow > made {
		t.Errorf("the job gathered %d times, and the report has %+v", made, r.Calls)
	}
}

func TestForksPastTheBudgetAreGapsAndALastingChildIsProbed(t *testing.T) {
	mpi := testenv.OpenMPI4
	for children, affordable := range map[int]bool{10: true, 300: false} {
		dir := t.TempDir()
		runTraced(t, dir, mpi.Launch(t, 1, mpi.Compile(t, "testdata/forks.c", fmt.Sprint("-DCHILDREN=", children))), "--only", "mpi").succeeds()
		r := readReport(t, dir)
		if barriers := r.total("MPI_Barrier").Count; r.Exact != affordable || barriers == 0 || affordable && barriers != 100 {
			t.Errorf("after %d children, %d of 100 calls were seen, and exact is %v", children, barriers, r.Exact)
		}
	}
}

func TestChildOfAnUnprobedChildIsProbed(t *testing.T) {
	dir, mpi := t.TempDir(), testenv.OpenMPI4
	runTraced(t, dir, mpi.Launch(t, 1, mpi.Compile(t, "testdata/forks.c", "-DCHILDREN=150", "-DDAEMON=1")), "--only", "mpi").succeeds()
	if readReport(t, dir).total("MPI_Barrier").Count == 0 {
		t.Error("none of its calls was seen")
	}
}

func TestProgramsThatALauncherStartsPastTheBudgetHaveNoGap(t *testing.T) {
	dir := t.TempDir()
	runTraced(t, dir, []string{testenv.OpenMPI4.Compile(t, "testdata/launcher.c")}, "--only", "mpi").succeeds()
	if !readReport(t, dir).Exact {
		t.Error("the report is not exact")
	}
}

func TestLibrarysOwnCallsAreChargedToTheBudget(t *testing.T) {
	dir, mpi := t.TempDir(), testenv.OpenMPI4
	runTraced(t, dir, mpi.Launch(t, 2, mpi.Compile(t, "testdata/nested_polls.c")), "--only", "mpi").succeeds()
	var w gapWatch
	recording, err := trace.Open(filepath.Join(dir, recordingName))
	must(t, err)
	defer recording.Close()
	if must(t, recording.Replay(&w)); w.lastGap == 0 {
		t.Error("a million calls inside one other kept their probes")
	}
}
