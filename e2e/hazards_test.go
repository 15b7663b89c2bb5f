package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
)

func TestExceptionPassesThroughATracedCall(t *testing.T) {
	testenv.Root(t)
	testenv.EachMPI(t, func(t *testing.T, mpi testenv.MPI) {
		dir := t.TempDir()
		runTraced(t, dir, mpi.Launch(t, 1, mpi.Compile(t, "testdata/throwing_handler.cpp"))).succeeds().prints("caught\n")
		got := readReport(t, dir)
		if send := got.total("MPI_Send"); send.Count != 1 || send.Bytes != 0 || len(got.Pairs) > 0 {
			t.Errorf("MPI_Send has %+v and the pairs are %+v, want one call that moved nothing", send, got.Pairs)
		}
		if barrier := got.total("MPI_Barrier"); barrier.Count != 1 {
			t.Errorf("the call after the exception has %+v", barrier)
		}
	})
}

func TestArgumentsInPagesThatAreNotMapped(t *testing.T) {
	testenv.Root(t)
	dir, mpi := t.TempDir(), testenv.OpenMPI4
	runTraced(t, dir, mpi.Launch(t, 1, mpi.Compile(t, "testdata/unmapped.c", "-DROUNDS=20")), "--exact").succeeds()
	got := readReport(t, dir)
	if got.checkTotals(t, map[string][3]int64{"MPI_Irecv": {20, 0, 80}, "MPI_Send": {20, 0, 80}, "MPI_Waitall": {20, 0, 0}}); !got.Exact {
		t.Errorf("the report is not exact: %+v", got)
	}
}

func TestSeccompFilteredJob(t *testing.T) {
	filtered := filepath.Join(t.TempDir(), "filtered")
	start(t, "testdata", "gcc", "-o", filtered, "filtered.c").succeeds()
	ringJob(t, testenv.OpenMPI4, filtered).inBothModes(t)
}

func TestKernelWithoutHooksOnNewCodeAlone(t *testing.T) {
	testenv.Root(t)
	t.Setenv("DMBPF_DISABLE", "signal_task,fexit")
	dmbpf(t, "", "doctor").succeeds().prints("without  hooks on new code")
	ringJob(t, testenv.OpenMPI4).inBothModes(t)
}

// Such a kernel has no uprobe_multi either.
func TestKernelWithoutAttachCookies(t *testing.T) {
	testenv.Root(t)
	t.Setenv("DMBPF_DISABLE", "cookies")
	dmbpf(t, "", "doctor").succeeds().prints("without  BPF attach cookies")
	t.Run("return probes", func(t *testing.T) {
		dir, toolkit := t.TempDir(), testenv.CUDA13
		driver := toolkit.StandInDriver(t)
		runTraced(t, dir, []string{toolkit.Compile(t, "testdata/gpu/layers.c", toolkit.StandInRuntime(t, driver), driver)}, "--exact").succeeds()
		readReport(t, dir).checkTotals(t, map[string][3]int64{
			"cuMemcpyHtoDAsync": {51, 1, 50_000}, "cuMemcpyDtoHAsync": {50, 0, 500}, "cudaMemcpyAsync": {1, 1, 0}, "cuLaunchKernel": {50, 0, 0},
		})
	})
	ringJob(t, testenv.OpenMPI4).attach(t, func(tracer *process) {
		links := bpfLinks(t, tracer)
		if links["perf"] == 0 || links["uprobe_multi"]+links["uretprobe_multi"] > 0 {
			t.Errorf("the tracer holds the links %v, want perf events only", links)
		}
	})
}

// bpfLinks counts a process's links by their type.
func bpfLinks(t *testing.T, p *process) map[string]int {
	t.Helper()
	// A descriptor that closes meanwhile makes grep fail, and is no link.
	grep := start(t, "", "grep", "-rsh", "^link_type:", fmt.Sprintf("/proc/%d/fdinfo", p.pid()))
	grep.wait()
	links := map[string]int{}
	for _, match := range regexp.MustCompile(`link_type:\s+(\w+)`).FindAllStringSubmatch(grep.stdout(), -1) {
		links[match[1]]++
	}
	return links
}
