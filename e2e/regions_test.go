package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/trace"
)

// regionNames is a [trace.Sink].
type regionNames map[trace.RegionID]string

func (r regionNames) Add(batch *trace.Batch) error {
	for _, region := range batch.Regions {
		r[region.ID] = region.Name
	}
	return nil
}

func TestRegions(t *testing.T) {
	dir, mpi, nvtx := t.TempDir(), testenv.OpenMPI4, testenv.CUDA13.File(t, "lib/libnvtx3interop.so.1")
	program := mpi.Compile(t, "testdata/gpu/regions.cpp", "-O2", nvtx, "-Wl,-rpath,"+filepath.Dir(nvtx))
	flags := []string{"--exact", "--region", program + ":Solver::step"}
	for _, function := range []string{"app::Solver::exchange", "overloaded(int, int)", "throws", "ends_in_a_jump", "ping", "pong"} {
		flags = append(flags, "--region", "regions:"+function)
	}
	tracer := runTraced(t, dir, mpi.Launch(t, 1, program), flags...).succeeds()

	recording, err := trace.Open(filepath.Join(dir, recordingName))
	must(t, err)
	defer recording.Close()
	h, names, want := readHistory(t, dir), regionNames{}, strings.Split(tracer.stdout(), "\n")
	must(t, recording.Replay(names))
	barriers := 0
	for _, e := range h.events {
		if h.op(e) == "MPI_Barrier" {
			if got := "[" + names[e.Region] + "]"; got != want[barriers] {
				t.Errorf("barrier %d is in %s, want %s", barriers, got, want[barriers])
			}
			barriers++
		}
	}
	if barriers != len(want)-1 {
		t.Errorf("%d barriers, want %d", barriers, len(want)-1)
	}
	dmbpf(t, dir, "report", "--json", recordingName).succeeds().prints("größe")
}

func TestRegionThatIsNotFound(t *testing.T) {
	dir := t.TempDir()
	runTraced(t, dir, []string{"true"}, "--region", "solve").refuses("FILE:SYMBOL")
	runTraced(t, dir, []string{"sleep", "0.1"}, "--region", "sleep:solve", "--region", "libabsent.so:solve").succeeds().
		notes("no function solve", "libabsent.so:solve: no traced process mapped")
}
