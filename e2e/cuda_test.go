package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/probes/cuda"
	"github.com/dmbpf/dmbpf/trace"
)

// eachStreamMode runs a subtest for each default stream that a program can be compiled with.
func eachStreamMode(t *testing.T, toolkit testenv.CUDA, test func(t *testing.T, flag string, defaultStream uint64)) {
	t.Helper()
	t.Run(string(toolkit), func(t *testing.T) { test(t, "-DLEGACY_STREAM", 0) })
	t.Run(string(toolkit)+" per thread", func(t *testing.T) { test(t, "-DCUDA_API_PER_THREAD_DEFAULT_STREAM", 2) })
}

// keep moves a subtest's program into a folder that outlasts it.
func keep(t *testing.T, program, folder string) string {
	t.Helper()
	kept := filepath.Join(folder, filepath.Base(t.Name()))
	must(t, os.Rename(program, kept))
	return kept
}

func TestEveryDriverFunction(t *testing.T) {
	testenv.Root(t)
	var programs []string
	folder := t.TempDir()
	for _, toolkit := range []testenv.CUDA{testenv.CUDA12, testenv.CUDA13} {
		eachStreamMode(t, toolkit, func(t *testing.T, flag string, defaultStream uint64) {
			program := keep(t, toolkit.Compile(t, "testdata/gpu/driver.c", flag, toolkit.StandInDriver(t, flag)), folder)
			programs = append(programs, program)
			dir := t.TempDir()
			tracer := runTraced(t, dir, []string{program}, "--exact", "--only", "cuda")
			holdUntilRecorded(tracer, dir, "cuGraphLaunch")
			printed := tracer.succeeds().stdout()
			readHistory(t, dir).checkEvents(t, printed, defaultStream, everyEvent)
		})
	}
	if len(programs) == 4 {
		checkEveryRowIsCalled(t, &cuda.API{}, testenv.Driver(t), programs...)
	}
}

func TestEveryRuntimeFunction(t *testing.T) {
	testenv.Root(t)
	for _, toolkit := range []testenv.CUDA{testenv.CUDA12, testenv.CUDA13} {
		var programs []string
		folder, library := t.TempDir(), toolkit.StandInRuntime(t, "")
		eachStreamMode(t, toolkit, func(t *testing.T, flag string, defaultStream uint64) {
			program := keep(t, toolkit.Compile(t, "testdata/gpu/runtime.c", flag, library), folder)
			programs = append(programs, program)
			dir := t.TempDir()
			printed := runTraced(t, dir, []string{program}, "--exact", "--only", "cuda").succeeds().stdout()
			readHistory(t, dir).checkEvents(t, printed, defaultStream, everyEvent)
		})
		if len(programs) == 2 {
			checkEveryRowIsCalled(t, &cuda.API{}, toolkit.File(t, "lib/libcudart.so"), programs...)
		}
	}
}

// checkTotals takes each op's count, errors and bytes.
func (r report) checkTotals(t *testing.T, want map[string][3]int64) {
	t.Helper()
	for op, want := range want {
		if sum := r.total(op); [3]int64{sum.Count, sum.Errors, sum.Bytes} != want {
			t.Errorf("%s: %d calls, %d errors and %d bytes, want %v", op, sum.Count, sum.Errors, sum.Bytes, want)
		}
	}
	if !r.Exact {
		t.Error("the report is not exact")
	}
}

func TestBothLayersCountOnce(t *testing.T) {
	toolkit := testenv.CUDA13
	driver := toolkit.StandInDriver(t)
	for name, build := range map[string][]string{
		"shared":   {toolkit.StandInRuntime(t, driver)},
		"static":   {testenv.StandInSource("runtime.c")},
		"stripped": {testenv.StandInSource("runtime.c"), "-s"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, refusedByRuntime := t.TempDir(), [3]int64{1, 1, 0}
			runTraced(t, dir, []string{toolkit.Compile(t, "testdata/gpu/layers.c", append(build, driver)...)}).succeeds()
			if name == "stripped" {
				refusedByRuntime = [3]int64{}
			}
			readReport(t, dir).checkTotals(t, map[string][3]int64{
				"cuMemcpyHtoDAsync": {51, 1, 50_000}, "cuMemcpyDtoHAsync": {50, 0, 500}, "cudaMemcpyAsync": refusedByRuntime,
				"cuLaunchKernel": {50, 0, 0}, "cudaLaunchKernel": {}, "cuMemAlloc": {1, 0, 0}, "cudaMalloc": {},
				"cuStreamSynchronize": {50, 0, 0}, "cudaStreamSynchronize": {}, "cudaSetDevice": {},
			})
			h := readHistory(t, dir)
			for _, e := range h.events {
				if site := h.sites[e.Site]; name != "stripped" && site.Function != "main" {
					t.Fatalf("%s was called from %+v", h.op(e), site)
				}
			}
			var totals struct {
				GPU []struct {
					Direction string
					Device    int
					Finished  struct{ Count, Bytes int64 }
				}
			}
			must(t, json.Unmarshal([]byte(dmbpf(t, dir, "report", "--json", recordingName).succeeds().stdout()), &totals))
			if up := totals.GPU[0]; up.Direction != "host_to_device" || up.Device != 1 || up.Finished.Count != 50 || up.Finished.Bytes != 50_000 {
				t.Errorf("the first row of copies is %+v", up)
			}
		})
	}
}

func TestRealCUDALibraries(t *testing.T) {
	if exists("/proc/driver/nvidia") {
		t.Skip("it counts the calls that fail for want of a GPU; `make gpu-check` is for this machine")
	}
	for _, toolkit := range []testenv.CUDA{testenv.CUDA12, testenv.CUDA13} {
		static := toolkit.File(t, "lib/libcudart_static.a")
		for name, build := range map[string][]string{"shared": {toolkit.File(t, "lib/libcudart.so")}, "static": {static}, "stripped": {static, "-s"}} {
			t.Run(string(toolkit)+" "+name, func(t *testing.T) {
				dir, all := t.TempDir(), [3]int64{20, 20, 0}
				runTraced(t, dir, []string{toolkit.Compile(t, "testdata/gpu/real.c", append(build, testenv.Driver(t))...)}, "--exact").succeeds()
				want := map[string][3]int64{"cuMemcpyHtoDAsync": all, "cuMemcpyDtoH": all, "cudaMemcpy": all, "cudaLaunchKernel": all, "cuLaunchKernel": {}}
				if name == "stripped" {
					want["cudaMemcpy"], want["cudaLaunchKernel"] = [3]int64{}, [3]int64{}
				}
				readReport(t, dir).checkTotals(t, want)
			})
		}
	}
}

func TestTrampolineIntoTheDriverCountsOnce(t *testing.T) {
	dir, toolkit := t.TempDir(), testenv.CUDA13
	runTraced(t, dir, []string{toolkit.Compile(t, "testdata/gpu/trampoline.c"), toolkit.StandInDriver(t)}).succeeds()
	readReport(t, dir).checkTotals(t, map[string][3]int64{"cuMemcpyHtoD": {5, 0, 40}})
}

// attachLate attaches to a job once it has set itself up, and lets it go on.
func attachLate(t *testing.T, dir string, job *process, flags ...string) *process {
	t.Helper()
	job.awaitFile(filepath.Join(dir, "waiting"))
	tracer := attachTo(t, dir, job, flags...)
	must(t, os.WriteFile(filepath.Join(dir, "attached"), nil, 0o644))
	return tracer
}

func TestCUDAAfterALateAttach(t *testing.T) {
	testenv.Root(t)
	dir, toolkit := t.TempDir(), testenv.CUDA13
	job := start(t, dir, toolkit.Compile(t, "testdata/gpu/late.c", toolkit.StandInDriver(t)))
	tracer := attachLate(t, dir, job)
	holdUntilRecorded(tracer, dir, "cuGraphLaunch")
	tracer.succeeds().prints("the contents of its graph were not seen")
	readHistory(t, dir).checkEvents(t, job.succeeds().stdout(), 0, everyEvent)
}

func TestSamplingMakesStateUnknownNotWrong(t *testing.T) {
	dir, toolkit := t.TempDir(), testenv.CUDA13
	runTraced(t, dir, []string{toolkit.Compile(t, "testdata/gpu/hot.c", toolkit.StandInDriver(t))}, "--region", "hot:on_gpu_1").succeeds()
	h, unknown := readHistory(t, dir), 0
	for _, e := range h.events {
		switch {
		case e.Role != trace.HostToDevice:
		case e.Bytes == 2 && e.Region != 0:
			t.Fatalf("a copy outside the region is in it")
		case e.Device == trace.Unknown:
			unknown++
		case int64(e.Device) != e.Bytes:
			t.Fatalf("a copy on GPU %d is on %d", e.Bytes, e.Device)
		}
	}
	if sum := readReport(t, dir).total("cuMemcpyHtoA"); unknown == 0 || sum.Count != 200 || sum.Bytes != 300 {
		t.Errorf("%d copies on an unknown GPU, of %+v", unknown, sum)
	}
}

func TestCopyInsideMPIIsAttributedToIt(t *testing.T) {
	dir, toolkit, mpi := t.TempDir(), testenv.CUDA13, testenv.OpenMPI4
	driver := toolkit.StandInDriver(t)
	program := mpi.Compile(t, "testdata/gpu/inside_mpi.c", "-I", toolkit.File(t, "include"), driver, "-Wl,-rpath,"+filepath.Dir(driver))
	runTraced(t, dir, mpi.Launch(t, 1, program)).succeeds()
	h := readHistory(t, dir)
	h.checkEvents(t, "cuMemcpyDtoH device_to_host 8 gpu=? within=MPI_Send pageable\ncuMemcpyDtoH device_to_host 9 gpu=? pageable\n", 0,
		func(e trace.Event) bool { return h.ops[e.Op].API == "cuda" })
}

// While the driver's function is sampled, its estimate stands for the runtime's calls too.
func TestSampledLayersCountOnce(t *testing.T) {
	dir, toolkit := t.TempDir(), testenv.CUDA13
	driver := toolkit.StandInDriver(t)
	runTraced(t, dir, []string{toolkit.Compile(t, "testdata/gpu/layers.c", "-DROUNDS=20000000", toolkit.StandInRuntime(t, driver), driver)}).succeeds()
	r := readReport(t, dir)
	for _, call := range r.Calls {
		if strings.HasPrefix(call.Op, "cuda") && call.Count > call.Errors {
			t.Errorf("the runtime has a row of its own: %+v", call)
		}
	}
	if r.Exact || r.total("cuLaunchKernel").Count == 0 {
		t.Errorf("nothing was sampled: %+v", r)
	}
}
