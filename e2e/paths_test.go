package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/trace"
)

type pathNode struct {
	Parent   int    `json:"parent"`
	Name     string `json:"name"`
	Module   string `json:"module"`
	API      string `json:"api"`
	CalledAt struct {
		Source string `json:"source"`
		Line   int    `json:"line"`
	} `json:"called_at"`
	Count      int64 `json:"count"`
	Bytes      int64 `json:"bytes"`
	Attributed int64 `json:"attributed_calls"`
}

// readPaths gives the leaves of the report's two trees, by paths such as "main > left:49 > MPI_Send:18".
func readPaths(t *testing.T, dir string) (paths, modules map[string]pathNode) {
	t.Helper()
	var r struct {
		Paths   []pathNode `json:"paths"`
		Modules []pathNode `json:"modules"`
	}
	must(t, json.Unmarshal([]byte(dmbpf(t, dir, "report", "--json", recordingName).succeeds().stdout()), &r))
	return leavesOf(r.Paths), leavesOf(r.Modules)
}

func leavesOf(tree []pathNode) map[string]pathNode {
	leaves, names := map[string]pathNode{}, make([]string, len(tree))
	for i, node := range tree {
		if names[i] = node.Name; node.Name == "" {
			names[i] = "[" + node.Module + "]"
		}
		if node.CalledAt.Line != 0 {
			names[i] += fmt.Sprint(":", node.CalledAt.Line)
		}
		if node.Parent >= 0 {
			names[i] = names[node.Parent] + " > " + names[i]
		}
		if node.API != "" {
			sum := leaves[names[i]]
			node.Count, node.Bytes = node.Count+sum.Count, node.Bytes+sum.Bytes
			leaves[names[i]] = node
		}
	}
	return leaves
}

func TestPathsThroughCodeWithoutFramePointers(t *testing.T) {
	const steps = 300
	dir, mpi := t.TempDir(), testenv.OpenMPI4
	program := mpi.Compile(t, "testdata/paths.c", "-O2", "-g", "-fomit-frame-pointer")
	runTraced(t, dir, mpi.Launch(t, 1, program, fmt.Sprint(steps)), "--exact").succeeds()

	paths, _ := readPaths(t, dir)
	deep := "main > deep:55" + strings.Repeat(" > deep:40", 20) + " > exchange:42 > MPI_Bcast:13"
	for path, want := range map[string]struct{ count, size int64 }{
		"main > MPI_Init:47":                            {1, 0},
		"main > left:49 > exchange:18 > MPI_Bcast:13":   {steps, 8},
		"main > right:50 > exchange:23 > MPI_Bcast:13":  {steps, 16},
		"main > right:51 > exchange:23 > MPI_Bcast:13":  {steps, 16},
		"main > ragged:54 > exchange:32 > MPI_Bcast:13": {1, 32},
		deep:                     {1, 1},
		"main > MPI_Finalize:56": {1, 0},
	} {
		got := paths[path]
		if got.Count != want.count || got.Bytes != want.count*want.size || (got.Attributed > 0) != (want.count > 1) ||
			filepath.Base(got.CalledAt.Source) != "paths.c" {
			t.Errorf("%s has %+v, want %+v", path, got, want)
		}
		delete(paths, path)
	}
	if len(paths) > 0 {
		t.Errorf("there are also %+v", paths)
	}
}

func TestFortranSitesAreTheProgramsOwn(t *testing.T) {
	testenv.Root(t)
	testenv.EachMPI(t, func(t *testing.T, mpi testenv.MPI) {
		dir := t.TempDir()
		runTraced(t, dir, mpi.Launch(t, 1, mpi.Compile(t, "testdata/two_lines.f90", "-g"))).succeeds()
		h := readHistory(t, dir)
		lines := map[int32]int{}
		for _, e := range h.events {
			if site := h.sites[e.Site]; h.op(e) == "MPI_Bcast" && e.Site != 0 {
				if lines[site.Line]++; int64(site.Line) != 7+e.Bytes/4 {
					t.Fatalf("a call with %d bytes is put at %+v", e.Bytes, site)
				}
			}
		}
		if lines[8] < 100 || lines[9] < 100 {
			t.Errorf("calls by line: %v", lines)
		}
	})
}

func TestPathsOfLAMMPS(t *testing.T) {
	dir := t.TempDir()
	input := testenv.File(t, "/usr/share/lammps/examples/melt/in.melt")
	runTraced(t, dir, testenv.OpenMPI4.Launch(t, 2, testenv.Program(t, "lmp"), "-in", input), "--exact").succeeds()

	paths, modules := readPaths(t, dir)
	// Each of the 250 steps sends forces to two neighbours, on each rank.
	steps := strings.Join([]string{
		"[lmp]", "Input::file", "Input::execute_command", "Run::command", "Verlet::run", "CommBrick::reverse_comm",
	}, " > LAMMPS_NS::") + " > MPI_Send"
	if got := paths[steps].Count; got != 250*2*2 {
		t.Errorf("%s has %d calls", steps, got)
	}
	if got, want := modules["[lmp] > [liblammps.so.0] > MPI_Send"], readReport(t, dir).total("MPI_Send"); got.Count != want.Count || got.Bytes != want.Bytes {
		t.Errorf("the library sent %+v of %+v", got, want)
	}
}

func TestPythonSitesLieOutsideMPI4Py(t *testing.T) {
	dir, mpi := t.TempDir(), testenv.OpenMPI4
	runTraced(t, dir, mpi.Launch(t, 1, slices.Concat(mpi.Python(t), []string{"-c", "from mpi4py import MPI; MPI.COMM_WORLD.Barrier()"})...)).succeeds()
	h := readHistory(t, dir)
	i := slices.IndexFunc(h.events, func(e trace.Event) bool { return h.op(e) == "MPI_Barrier" })
	if i < 0 || !strings.HasPrefix(filepath.Base(h.sites[h.events[i].Site].File), "python") {
		t.Errorf("the barrier is event %d of %+v, with sites %+v", i, h.events, h.sites)
	}
}
