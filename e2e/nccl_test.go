package e2e

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/probes/nccl"
	"github.com/dmbpf/dmbpf/trace"
)

// twoRanks returns a command line that runs a program twice, with its output in out0 and out1, under a launcher's variables.
func twoRanks(launcher string, program ...string) []string {
	const script = `for r in 0 1; do env TEST_RANK=$r %s "$@" >out$r & done; wait`
	return append([]string{"sh", "-c", fmt.Sprintf(script, launcher), "sh"}, program...)
}

const torchrun = "RANK=$r WORLD_SIZE=2 MASTER_ADDR=localhost MASTER_PORT=1"

func checkRanks(t *testing.T, dir string) *history {
	t.Helper()
	h := readHistory(t, dir)
	for i, e := range h.events {
		if !h.processes[e.Process].FromBirth { // Then no match can be proved.
			h.events[i].Flags &^= trace.Inferred
		}
	}
	for rank := range int32(2) {
		h.checkEvents(t, readFile(t, filepath.Join(dir, fmt.Sprint("out", rank))), 0, func(e trace.Event) bool { return h.rank(e) == rank })
	}
	return h
}

func TestEveryNCCLFunction(t *testing.T) {
	toolkit := testenv.CUDA13
	driver := toolkit.StandInDriver(t)
	program := toolkit.Compile(t, "testdata/gpu/nccl.c", testenv.NCCLHeaders(t), toolkit.StandInNCCL(t, driver, 23203), driver)
	checkEveryRowIsCalled(t, &nccl.API{}, testenv.NCCL(t, "2.32"), program)

	for name, launcher := range map[string]string{"torchrun": torchrun, "Slurm": "SLURM_PROCID=$r SLURM_JOB_ID=1 SLURM_STEP_ID=0", "no launcher": ""} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			runTraced(t, dir, twoRanks(launcher, program), "--exact").succeeds()
			h, members, sizes := checkRanks(t, dir), map[uint64][]string{}, map[int32]int{}
			for _, e := range h.events {
				if e.Role >= trace.Send && e.Role <= trace.Collective && e.Role != trace.Complete && e.Bytes > 0 && h.comms[e.Comm].Size == 2 {
					members[e.Match] = append(members[e.Match], fmt.Sprint(e.Comm, e.Bytes))
				}
			}
			for match, rows := range members {
				if match == 0 || len(rows) != 2 || rows[0] != rows[1] {
					t.Errorf("match %d joins %v", match, rows)
				}
			}
			for _, comm := range h.comms {
				sizes[comm.Size]++
			}
			if want := map[int32]int{1: 2, 2: 4, 3: 1, 5: 1}; !maps.Equal(sizes, want) {
				t.Errorf("communicators by size: %v, want %v", sizes, want)
			}
		})
	}

	t.Run("late attach", func(t *testing.T) {
		dir := t.TempDir()
		attachLate(t, dir, start(t, dir, twoRanks(torchrun, program, "late")...)).succeeds()
		if h := checkRanks(t, dir); len(h.comms) != 1 {
			t.Errorf("the two ranks have the communicators %v", h.comms)
		}
	})

	t.Run("only nccl", func(t *testing.T) {
		dir := t.TempDir()
		runTraced(t, dir, twoRanks(torchrun, program), "--only", "nccl").succeeds()
		readReport(t, dir).checkTotals(t, map[string][3]int64{"ncclSend": {8, 0, 2 * (100 + 2*300)}, "cuMemcpyDtoDAsync": {}})
	})
}

func TestOldNCCLIsIdentifiedByItsUniqueID(t *testing.T) {
	dir, toolkit := t.TempDir(), testenv.CUDA13
	driver := toolkit.StandInDriver(t)
	program := toolkit.Compile(t, "testdata/gpu/nccl.c", testenv.NCCLHeaders(t), toolkit.StandInNCCL(t, driver, 21403), driver)
	runTraced(t, dir, twoRanks(torchrun, program)).succeeds()
	h := readHistory(t, dir)
	var comms []trace.CommID
	for _, e := range h.events {
		if h.op(e) == "ncclAllGather" {
			comms = append(comms, e.Comm)
		}
	}
	if len(comms) != 2 || slices.Contains(comms, 0) || comms[0] != comms[1] {
		t.Errorf("the two ranks gathered on %v", comms)
	}
}

func TestRealNCCL(t *testing.T) {
	for _, version := range testenv.NCCLVersions[1:] { // The oldest needs a libcudart of its own time.
		t.Run(version, func(t *testing.T) {
			dir := t.TempDir()
			program := testenv.CUDA13.Compile(t, "testdata/gpu/real_nccl.c", testenv.NCCLHeaders(t), testenv.NCCL(t, version))
			runTraced(t, dir, []string{program}).succeeds()
			readReport(t, dir).checkTotals(t, map[string][3]int64{"ncclAllReduce": {3, 3, 0}})
		})
	}
}

func TestNCCLInsideAnotherFile(t *testing.T) {
	dir, toolkit := t.TempDir(), testenv.CUDA13
	program := toolkit.Compile(t, "testdata/gpu/real_nccl.c", testenv.NCCLHeaders(t), "-fvisibility=hidden",
		"-DSTANDIN_VERSION=23203", testenv.StandInSource("nccl.c"), toolkit.StandInDriver(t))
	runTraced(t, dir, []string{program}).succeeds()
	readReport(t, dir).checkTotals(t, map[string][3]int64{"ncclAllReduce": {3, 0, 120}})
}
