package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
)

type reportFinding struct {
	Kind    string  `json:"kind"`
	Rank    *int32  `json:"rank"`
	Seconds float64 `json:"seconds"`
	Text    string  `json:"text"`
	Op      string  `json:"op"`
	Cause   string  `json:"cause"`
	Delay   float64 `json:"delay_seconds"`
	Site    struct {
		File string `json:"file"`
	} `json:"site"`
}

func readFindings(t *testing.T, dir string) []reportFinding {
	t.Helper()
	var r struct {
		Findings []reportFinding `json:"findings"`
	}
	must(t, json.Unmarshal([]byte(dmbpf(t, dir, "report", "--json", recordingName).succeeds().stdout()), &r))
	return r.Findings
}

// A fault is a program, and the finding that must come first when it is faulty.
type fault struct {
	name  string
	ranks int
	kind  string
	// rank is noRank for a fault of the whole job.
	rank      int32
	op, cause string
	// delay is the planted one, in seconds.
	delay float64
}

const noRank = -1

var (
	slowFaults = []fault{
		{name: "chain", ranks: 4, kind: "straggler", rank: 1, op: "MPI_Send", delay: 0.020},
		{name: "sender", ranks: 4, kind: "straggler", rank: 1, op: "MPI_Isend", delay: 0.020},
		{name: "collective", ranks: 4, kind: "straggler", rank: 1, op: "MPI_Allreduce", delay: 0.020},
		{name: "hog", ranks: 2, kind: "straggler", rank: 1, op: "MPI_Allreduce", cause: "cpu_contention"},
		{name: "hot", ranks: 2, kind: "straggler", rank: 1, op: "MPI_Allreduce"},
		{name: "phase", ranks: 4, kind: "phase_change", rank: noRank},
	}
	gpuFaults = []fault{
		{name: "pageable", ranks: 1, kind: "pageable_copies", rank: 0, op: "cuMemcpyHtoDAsync"},
		{name: "resend", ranks: 1, kind: "repeated_uploads", rank: 0, op: "cuMemcpyHtoDAsync"},
		{name: "nccl", ranks: 3, kind: "straggler", rank: 1, op: "ncclAllReduce", delay: 0.020},
	}
	hangFaults = []fault{
		{name: "skip", ranks: 4, kind: "hang", rank: 1, op: "MPI_Allreduce"},
		{name: "deadlock", ranks: 3, kind: "hang", rank: 0, op: "MPI_Recv"},
	}
)

// aheadOfOthers runs a command before the machine's other work, which would otherwise plant faults of its own.
// Where the scheduler groups tasks by session, a task's own niceness counts only within its session,
// and each process that a test starts has one of its own.
var aheadOfOthers = []string{"sh", "-c",
	`[ ! -e /proc/self/autogroup ] || echo -20 >/proc/self/autogroup; exec nice -n -14 "$@"`, "sh"}

func (f fault) command(t *testing.T, program string, more ...string) []string {
	t.Helper()
	job := testenv.OpenMPI4.Launch(t, f.ranks, append([]string{program, f.name}, more...)...)
	if f.kind == "hang" && len(more) == 0 {
		return job // No load hides a hang, and its ranks spin.
	}
	return slices.Concat(aheadOfOthers, job)
}

func (f fault) check(t *testing.T, dir string) reportFinding {
	t.Helper()
	found := readFindings(t, dir)
	if len(found) == 0 {
		t.Fatalf("no finding:\n%s", dmbpf(t, dir, "report", recordingName).succeeds().stdout())
	}
	top, rank := found[0], int32(noRank)
	if top.Rank != nil {
		rank = *top.Rank
	}
	if top.Kind != f.kind || rank != f.rank || top.Op != f.op || top.Cause != f.cause || f.delay != 0 && math.Abs(top.Delay/f.delay-1) > 0.1 {
		t.Fatalf("want %+v first, got rank %d and %+v", f, rank, found)
	}
	return top
}

// checkBothWays runs each program with its fault and without.
func checkBothWays(t *testing.T, program string, faults []fault) {
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			dir := t.TempDir()
			tracer := runTraced(t, dir, f.command(t, program))
			if f.kind == "hang" {
				tracer.await("the hang", func() bool { return strings.Contains(tracer.stdout()+tracer.stderr(), "[dmbpf] hang") })
				tracer.end()
			} else {
				tracer.succeeds()
			}
			if top := f.check(t, dir); f.op != "" && top.Site.File != program {
				t.Errorf("the call site is in %q", top.Site.File)
			}
		})
		t.Run(f.name+" healthy", func(t *testing.T) { checkHealthy(t, f.command(t, program, "healthy"), f.kind) })
	}
}

func checkHealthy(t *testing.T, job []string, alsoNot string) {
	t.Helper()
	dir := t.TempDir()
	tracer := runTraced(t, dir, job).succeeds()
	if strings.Contains(tracer.stdout()+tracer.stderr(), "[dmbpf] hang") {
		tracer.fatalf("a hang was shown live")
	}
	for _, f := range readFindings(t, dir) {
		if slices.Contains([]string{"straggler", "hang", alsoNot}, f.Kind) {
			t.Errorf("found %+v", f)
		}
	}
}

func compileFaults(t *testing.T) string {
	t.Helper()
	testenv.Root(t)
	return testenv.OpenMPI4.Compile(t, "../examples/faults.c")
}

func TestFindingsOfSlowJobs(t *testing.T) { checkBothWays(t, compileFaults(t), slowFaults) }

func TestFindingsOfHungJobs(t *testing.T) { checkBothWays(t, compileFaults(t), hangFaults) }

func TestFindingsOfGPUJobs(t *testing.T) {
	testenv.Root(t)
	cuda := testenv.CUDA13
	driver := cuda.StandInDriver(t)
	checkBothWays(t, cuda.Compile(t, "testdata/gpu_faults.c", testenv.NCCLHeaders(t), driver, cuda.StandInNCCL(t, driver, 23203)), gpuFaults)
}

func TestFindingsAfterALateAttach(t *testing.T) {
	program := compileFaults(t)
	for _, f := range hangFaults {
		t.Run(f.name, func(t *testing.T) {
			dir := t.TempDir()
			job := start(t, dir, f.command(t, program)...)
			job.await("the last step", func() bool { return strings.Count(job.stdout(), "last step") == f.ranks })
			tracer := attachTo(t, dir, job)
			tracer.await("the hang", func() bool { return strings.Contains(tracer.stdout(), "[dmbpf] hang") })
			tracer.signal(syscall.SIGINT)
			tracer.succeeds()
			if found := readFindings(t, dir); len(found) == 0 || found[0].Kind != "hang" || found[0].Op != f.op {
				t.Errorf("found %+v", found)
			} else if f.name == "skip" {
				f.check(t, dir) // The peers of a deadlock's receives may be past reading.
			}
		})
	}
}

func TestFindingsNameTheHeadOfAChainAfterALateAttach(t *testing.T) {
	dir, chain := t.TempDir(), slowFaults[0]
	// Ranks that start under attach are not held, so their matches are inferred like those of ranks that ran before.
	gate := []string{"sh", "-c", `until [ -e go ]; do sleep 0.05; done; exec "$@"`, "sh"}
	tracer := attachTo(t, dir, start(t, dir, append(gate, chain.command(t, compileFaults(t))...)...))
	// Without sessions' groups the file is missing, and the job cannot starve the tracer.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/autogroup", tracer.pid()), []byte("-20"), 0)
	release(t, dir)
	tracer.succeeds()
	chain.check(t, dir)
}

func TestFindingsOfSoundJobs(t *testing.T) {
	program := compileFaults(t)
	t.Run("computing", func(t *testing.T) { checkHealthy(t, fault{name: "compute", ranks: 2}.command(t, program), "") })
	t.Run("oversubscribed", func(t *testing.T) {
		checkHealthy(t, append([]string{"taskset", "-c", "0,1"}, fault{name: "hog", ranks: 3}.command(t, program, "healthy")...), "")
	})
	t.Run("sampled", func(t *testing.T) {
		checkHealthy(t, testenv.OpenMPI4.Launch(t, 2, testenv.OpenMPI4.Compile(t, "../examples/pingpong.c"), "300000"), "")
	})
}

func TestCompareLAMMPSRuns(t *testing.T) {
	dir := t.TempDir()
	melt := readFile(t, testenv.File(t, "/usr/share/lammps/examples/melt/in.melt"))
	record := func(name, input string) {
		must(t, os.WriteFile(filepath.Join(dir, "input"), []byte(input), 0o644))
		runTraced(t, dir, testenv.OpenMPI4.Launch(t, 2, testenv.Program(t, "lmp"), "-in", "input", "-log", "none")).succeeds()
		must(t, os.Rename(filepath.Join(dir, recordingName), filepath.Join(dir, name)))
	}
	record("first", melt)
	record("second", melt)
	// A thicker skin brings more ghost atoms, and so larger messages.
	record("thick", strings.Replace(melt, "0.3 bin", "1.3 bin", 1))

	dmbpf(t, dir, "compare", "first", "second", "--fail-on-change").succeeds().prints("No change")
	gate := dmbpf(t, dir, "compare", "first", "second", "vs", "thick", "--fail-on-change", "--json")
	if status := gate.wait(); status != 2 {
		gate.fatalf("exit status %d", status)
	}
	var comparison struct {
		Rows []struct{ Scope, Name, Measure, Verdict string }
	}
	must(t, json.Unmarshal([]byte(gate.stdout()), &comparison))
	for _, want := range []string{"call MPI_Send bytes changed", "pair mpi 0 → 1 bytes changed", "site MPI_Send in LAMMPS_NS::CommBrick::forward_comm"} {
		if !slices.ContainsFunc(comparison.Rows, func(r struct{ Scope, Name, Measure, Verdict string }) bool {
			return r.Verdict == "changed" && strings.HasPrefix(fmt.Sprint(r.Scope, " ", r.Name, " ", r.Measure, " ", r.Verdict), want)
		}) {
			t.Errorf("no row %q in %v", want, comparison.Rows)
		}
	}
}
