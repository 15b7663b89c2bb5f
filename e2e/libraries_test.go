package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
)

// ringJob runs a few calls on two ranks, each started through the wrapper.
func ringJob(t *testing.T, mpi testenv.MPI, wrapper ...string) truthJob {
	t.Helper()
	return truthJob{ranks: 2, command: mpi.Launch(t, 2, append(wrapper, withTally(t, mpi, "testdata/ring.c"))...)}
}

// copyOfLibrary is meant for LD_PRELOAD, where it takes the place of the installed library.
func copyOfLibrary(t *testing.T, mpi testenv.MPI, name string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	start(t, "", "cp", mpi.Library(t), path).succeeds()
	return path
}

func TestDeletedLibrary(t *testing.T) {
	library := copyOfLibrary(t, testenv.OpenMPI4, "libmpi.so.40")
	job := ringJob(t, testenv.OpenMPI4, "env", "LD_PRELOAD="+library)
	job.atGate = func() { must(t, os.Remove(library)) }
	job.attach(t, func(*process) {})
}

func TestRenamedLibrary(t *testing.T) {
	library := copyOfLibrary(t, testenv.MPICH4, "libvendored-5f3a09c1.so")
	ringJob(t, testenv.MPICH4, "env", "LD_PRELOAD="+library).inBothModes(t)
}

func TestStaticallyLinkedLibrary(t *testing.T) {
	archive := testenv.File(t, "/usr/lib/*-linux-gnu/libmpich.a")
	program := withTally(t, testenv.MPICH4, "testdata/ring.c",
		"-Wl,--as-needed", archive, "-l:libucp.so.0", "-l:libucs.so.0", "-lhwloc", "-lm")
	truthJob{ranks: 2, command: testenv.MPICH4.Launch(t, 2, program)}.inBothModes(t)
}

func TestLibraryInAContainer(t *testing.T) {
	private := t.TempDir()
	job := ringJob(t, testenv.OpenMPI4, "env", "LD_PRELOAD="+filepath.Join(private, "libmpi.so.40"))
	job.command = slices.Concat([]string{
		testenv.Program(t, "unshare"), "--mount", "--pid", "--kill-child", "--mount-proc",
		"sh", "-c", `mount -t tmpfs none "$1" && cp "$2" "$1" && shift 2 && "$@"`,
		"sh", private, testenv.OpenMPI4.Library(t),
	}, job.command)
	job.inBothModes(t)
}

// MPICH 5 also ships the standard ABI, whose handles and constants are neither family's.
func TestStandardABIIsNeverWrong(t *testing.T) {
	program := withTally(t, testenv.MPICH5, "testdata/ring.c", "-mpi-abi")
	truthJob{
		ranks: 2, command: testenv.MPICH5.Launch(t, 2, program),
		unknowable: []string{"MPI_Send", "MPI_Irecv", "MPI_Allreduce"},
	}.inBothModes(t)
}

func TestUndecodableLibraryKeepsCountsAndTimes(t *testing.T) {
	dir := t.TempDir()
	library, program := filepath.Join(dir, "libforeign.so"), filepath.Join(dir, "program")
	start(t, "testdata", "gcc", "-O2", "-shared", "-fPIC", "-o", library, "foreign_mpi.c").succeeds()
	start(t, "testdata", "gcc", "-o", program, "foreign_program.c", library).succeeds()
	tracer := runTraced(t, dir, []string{program}, "--exact").succeeds()

	got := readReport(t, dir)
	for _, op := range []string{"MPI_Send", "MPI_Recv", "MPI_Bcast"} {
		// Each of the five calls sleeps for 2 ms.
		if sum := got.total(op); sum.Count != 5 || sum.Seconds < 0.010 || sum.Bytes != 0 || sum.UnknownBytes != 5 {
			t.Errorf("%s has %+v, want 5 timed calls of unknown size", op, sum)
		}
	}
	if got.Exact || len(got.Pairs) > 0 {
		t.Errorf("the report has exact=%v and the pairs %+v", got.Exact, got.Pairs)
	}
	tracer.notes("libforeign.so")
}
