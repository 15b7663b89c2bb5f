package e2e

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
)

func TestBrowserComparesLAMMPSRuns(t *testing.T) {
	const thick = "<img src=x>"
	dir := t.TempDir()
	melt := strings.Replace(readFile(t, testenv.File(t, "/usr/share/lammps/examples/melt/in.melt")), "250", "60", 1)
	for name, input := range map[string]string{"first": melt, "second": melt, thick: strings.Replace(melt, "0.3 bin", "1.3 bin", 1)} {
		must(t, os.WriteFile(filepath.Join(dir, "input"), []byte(input), 0o644))
		runTraced(t, dir, testenv.OpenMPI4.Launch(t, 2, testenv.Program(t, "lmp"), "-in", "input", "-log", "none"), "--exact").succeeds()
		must(t, os.Rename(filepath.Join(dir, recordingName), filepath.Join(dir, name)))
	}
	awaitNote(dmbpf(t, dir, "view", "first", "second"), "dmbpf compare --web")
	dmbpf(t, dir, "compare", "first", "second", thick).succeeds().prints("Changed call paths")

	server := dmbpf(t, dir, "compare", "first", "second", thick, "--listen", "0", "--json", "--fail-on-change")
	address, _, _ := strings.Cut(server.url(), "?")
	if page := get(address); !strings.Contains(page, "Open the whole URL") {
		t.Errorf("without the token: %.200s", page)
	}
	must(t, os.WriteFile(filepath.Join(dir, "comparison.json"), []byte(server.stdout()), 0o644))
	drive(t, "ensemble", dir, server)
	server.signal(syscall.SIGINT)
	if status := server.wait(); status != 2 {
		server.fatalf("exit status %d", status)
	}
}

func TestBrowserShowsTheHubsJob(t *testing.T) {
	dir, mpi := t.TempDir(), testenv.OpenMPI4
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	hub := dmbpf(t, dir, "hub", free.Addr().String(), "--hub-key", "key", "--store", "store", "--web")
	awaitNote(hub, "tracers join")
	runTraced(t, dir, mpi.Launch(t, 3, mpi.Compile(t, "testdata/until_stopped.c")), "--exact", "--hub", free.Addr().String(), "--hub-key", "key")
	drive(t, "served", dir, hub)
}

func TestBrowserOpensAJobFromTheNodesList(t *testing.T) {
	// Logical time needs every call, and this job is close to a node's usual budget.
	n, mpi := startNode(t, "--web", "--budget", "50%"), testenv.OpenMPI4
	start(t, t.TempDir(), n.cgroup.Enter(mpi.Launch(t, 3, mpi.Compile(t, "testdata/until_stopped.c"))...)...)
	drive(t, "served", "", n.process)
}
