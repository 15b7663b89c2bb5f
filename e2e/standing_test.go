package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/trace"
)

// standings is a history with the rows of its last look at threads.
type standings struct {
	*history
	last []trace.Standing
}

func (s *standings) Add(batch *trace.Batch) error {
	for _, row := range batch.Standings {
		if len(s.last) > 0 && row.Time > s.last[0].Time {
			s.last = nil
		}
		s.last = append(s.last, row)
	}
	return nil
}

// lastStandings describes each row of the last look. It is empty until the recording has one.
func lastStandings(t *testing.T, dir string) (lines []string) {
	t.Helper()
	recording, err := trace.Open(filepath.Join(dir, recordingName))
	if err != nil {
		return nil
	}
	defer recording.Close()
	var s standings
	must(t, recording.Replay(&s))
	s.history = readHistory(t, dir)
	for _, row := range s.last {
		lines = append(lines, fmt.Sprintf("rank %d in %s from %s: %v peer %d tag %d of %v, entry seen %t",
			s.processes[row.Process].Rank, s.ops[row.Op].Name, s.sites[row.Site].Function,
			row.Role, row.Peer, row.Tag, s.comms[row.Comm].Members, row.Since != trace.Unknown))
	}
	slices.Sort(lines)
	return lines
}

func awaitStandings(t *testing.T, dir string, tracer *process, want ...string) {
	t.Helper()
	var got []string
	defer func() {
		if t.Failed() {
			t.Logf("the last look:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}()
	tracer.await("the standings", func() bool {
		got = lastStandings(t, dir)
		return slices.EqualFunc(got, want, strings.HasPrefix)
	})
}

const (
	stuckReceive   = "rank 0 in MPI_Recv from receive_from: receive peer 2 tag 7 of [2 1 0], entry seen "
	stuckWait      = "rank 1 in MPI_Waitall from wait_for_both: receive peer 2 tag 9 of [0 1 2], entry seen "
	stuckAllreduce = "rank 2 in MPI_Allreduce from sum_up: collective peer -2 tag -2 of [0 1 2], entry seen "
)

func compileStuck(t *testing.T, mpi testenv.MPI) string {
	t.Helper()
	return mpi.Compile(t, "testdata/stuck.c", "-O2", "-fomit-frame-pointer", "-fno-ipa-cp")
}

func TestStandingsOfAJobThatHungBeforeTheAttach(t *testing.T) {
	testenv.Root(t)
	testenv.EachMPI(t, func(t *testing.T, mpi testenv.MPI) {
		dir := t.TempDir()
		job := start(t, dir, mpi.Launch(t, 3, compileStuck(t, mpi), "0")...)
		job.await("the hang", func() bool { return strings.Count(job.stdout(), "stuck") == 3 })
		wait := stuckWait + "false"
		if !mpi.OpenMPI {
			wait = "rank 1 in MPI_Waitall from wait_for_both: call peer -1 tag -1 of [], entry seen false"
		}
		awaitStandings(t, dir, attachTo(t, dir, job), stuckReceive+"false", wait, stuckAllreduce+"false")
	})
}

func TestStandingsOfCallsThatWereSeenToBegin(t *testing.T) {
	for _, mpi := range []testenv.MPI{testenv.OpenMPI4, testenv.MPICH4} {
		t.Run(mpi.Name, func(t *testing.T) {
			dir := t.TempDir()
			tracer := runTraced(t, dir, mpi.Launch(t, 3, compileStuck(t, mpi), "0"))
			awaitStandings(t, dir, tracer, stuckReceive+"true", stuckWait+"true", stuckAllreduce+"true")
		})
	}
}

func TestStandingsOfACallThatWasSampled(t *testing.T) {
	dir, mpi := t.TempDir(), testenv.OpenMPI4
	tracer := runTraced(t, dir, mpi.Launch(t, 3, compileStuck(t, mpi), "2000000"))
	// By chance the call may begin in a moment when it is probed.
	awaitStandings(t, dir, tracer, stuckReceive, stuckWait+"true", stuckAllreduce+"true")
}
