package e2e

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
)

// guestImage holds what testdata/guest.sh runs.
func guestImage(t *testing.T) string {
	t.Helper()
	mpi, guest := testenv.MPICH4, newImage(t, "testdata/guest.sh")
	guest.addProgram(binary, "/bin/dmbpf")
	guest.addProgram(mpi.Program(t, "mpiexec"), "/bin/mpiexec")
	guest.addProgram(testenv.Program(t, "hydra_pmi_proxy"), "/bin/hydra_pmi_proxy")
	guest.addProgram(withTally(t, mpi, "testdata/ring.c"), "/bin/ring")
	guest.addProgram(mpi.Compile(t, "testdata/hot.c"), "/bin/hot")
	guest.addProgram(mpi.Compile(t, "testdata/forks.c", "-DCHILDREN=1"), "/bin/forks")
	guest.addProgram(mpi.Compile(t, "testdata/unmapped.c", "-DROUNDS=4000"), "/bin/unmapped")
	guest.addProgram(compileSockets(t), "/bin/sockets")

	loader := filepath.Join(t.TempDir(), "load.test")
	start(t, "../bpf", "go", "test", "-c", "-o", loader).succeeds()
	guest.addProgram(loader, "/objects/load.test")
	objects, _ := filepath.Glob("../bpf/*.o")
	for _, object := range objects {
		guest.add(object, "/objects/"+filepath.Base(object))
	}
	return guest.pack()
}

func TestOtherKernels(t *testing.T) {
	initramfs := guestImage(t)
	for version, links := range map[string]string{"6.1": "without  uprobe_multi", "6.12": "ok       uprobe_multi", "recent": "ok       uprobe_multi"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			preemption := "voluntary"
			if version == "recent" {
				preemption = "full"
			}
			guest, results := boot(t, testenv.File(t, testenv.Cached(t, "kernels/vmlinuz-"+version)), initramfs, preemption)
			check := func(name string, more func(t *testing.T, dir string)) {
				t.Run(name, func(t *testing.T) {
					dir := filepath.Join(results, name)
					if !exists(filepath.Join(dir, "passed")) {
						t.Fatal("a command failed in the guest")
					}
					more(t, dir)
				})
			}
			exactTotals := func(fromStart bool) func(*testing.T, string) {
				return func(t *testing.T, dir string) {
					truthJob{ranks: 2}.check(t, dir, guest, fromStart)
					checkSocketTotals(t, dir, readNumber(t, dir, "sockets.pid"), readFile(t, filepath.Join(dir, "sockets.txt")), fromStart)
				}
			}
			check("objects", func(*testing.T, string) {})
			check("doctor", func(t *testing.T, dir string) {
				if text := readFile(t, filepath.Join(dir, "doctor.txt")); !strings.Contains(text, links) || !strings.Contains(text, "ok       return probes") {
					t.Errorf("doctor says:\n%s", text)
				}
			})
			check("run", exactTotals(true))
			check("attach", exactTotals(false))
			check("node", exactTotals(true))
			if version == "6.12" {
				check("forks", checkFunctionHooks)
			}
			if version == "recent" {
				check("crowd", func(t *testing.T, dir string) {
					readReport(t, dir).checkTotals(t, map[string][3]int64{"MPI_Irecv": {8000, 0, 32000}, "MPI_Send": {8000, 0, 32000}})
				})
			}
			check("sampling", func(t *testing.T, dir string) { checkSampled(t, dir, readNumber(t, dir, "sends.txt")) })
		})
	}
}

// checkFunctionHooks is for a guest, since the host's kernel may refuse fexit programs.
func checkFunctionHooks(t *testing.T, dir string) {
	if r := readReport(t, dir); !r.Exact || r.total("MPI_Barrier").Count != 100 {
		t.Errorf("the child's 100 calls were not all seen: %+v", r)
	}
	if links := strings.Fields(readFile(t, filepath.Join(dir, "links.txt"))); len(links) != 4 || links[1] != "25" || links[3] != "25" {
		t.Errorf("the tracer's links to the kernel's code are %q, want two of type fexit", links)
	}
}

func readNumber(t *testing.T, dir, name string) int {
	t.Helper()
	return number(t, readFile(t, filepath.Join(dir, name)))
}

func number(t *testing.T, text string) int {
	t.Helper()
	n, err := strconv.Atoi(strings.TrimSpace(text))
	must(t, err)
	return n
}

// checkSampled is for a recording of testdata/hot.c. How close the estimate comes is for the benchmarks to say.
func checkSampled(t *testing.T, dir string, sends int) {
	t.Helper()
	r := readReport(t, dir)
	for _, call := range r.Calls {
		if call.Op == "MPI_Send" {
			t.Logf("of %d sends, the report has %+v", sends, call)
			if !call.Estimated || call.Exact || call.CountLow > int64(sends) || call.Count < call.CountLow || r.LostEvents != 0 {
				t.Errorf("that is no sound estimate, or %d events were lost", r.LostEvents)
			}
			return
		}
	}
	t.Errorf("the report has no send: %+v", r)
}

func TestSamplingWithoutUprobeMulti(t *testing.T) {
	t.Setenv("DMBPF_DISABLE", "uprobe_multi")
	dir, mpi := t.TempDir(), testenv.OpenMPI4
	tracer := runTraced(t, dir, mpi.Launch(t, 1, mpi.Compile(t, "testdata/hot.c"), "600"))
	tracer.await("an estimate", func() bool { return strings.Contains(tracer.stderr(), "~") })
	stopJob(t, dir)
	checkSampled(t, dir, number(t, tracer.succeeds().stdout()))
}
