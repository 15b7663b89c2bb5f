package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
)

// withTally compiles a C or C++ program that states its truth. Without inlining, __func__ names each call site.
func withTally(t *testing.T, mpi testenv.MPI, source string, more ...string) string {
	t.Helper()
	testenv.Root(t)
	return mpi.Compile(t, source, append([]string{"testdata/tally.c", "-O0"}, more...)...)
}

func TestEveryCallFamily(t *testing.T) {
	sources, err := filepath.Glob("testdata/truth/*.c")
	must(t, err)
	testenv.EachMPI(t, func(t *testing.T, mpi testenv.MPI) {
		program := withTally(t, mpi, sources[0], sources[1:]...)
		job := truthJob{ranks: 4, command: mpi.Launch(t, 4, program)}
		if strings.HasPrefix(mpi.Name, "mpich") {
			// MPICH keeps no status for an MPI_Isendrecv, and that of an MPI_Sendrecv from any source can lie beside an older one.
			job.unknowableLate = []string{
				"MPI_Isendrecv", "MPI_Isendrecv_c", "MPI_Isendrecv_replace", "MPI_Isendrecv_replace_c",
				"MPI_Sendrecv", "MPI_Sendrecv_c", "MPI_Sendrecv_replace", "MPI_Sendrecv_replace_c",
			}
		}
		job.inBothModes(t)
	})
}

func TestThreadsInCxx(t *testing.T) {
	testenv.EachMPI(t, func(t *testing.T, mpi testenv.MPI) {
		program := withTally(t, mpi, "testdata/threads.cpp", "-pthread")
		truthJob{
			ranks: 3, command: mpi.Launch(t, 3, program),
			// Its status is ignored, and another thread may have reused the library's copy by the time it returns.
			unknowable: []string{"MPI_Recv"},
		}.inBothModes(t)
	})
}

func TestFortran(t *testing.T) {
	testenv.Root(t)
	testenv.EachMPI(t, func(t *testing.T, mpi testenv.MPI) {
		// mpif.h declares no interfaces, so buffers of different shapes look like mistakes.
		program := mpi.Compile(t, "testdata/fortran/main.F90", "-fallow-argument-mismatch")
		truthJob{ranks: 3, command: mpi.Launch(t, 3, program)}.inBothModes(t)
	})
}

func TestPython(t *testing.T) {
	script, err := filepath.Abs("testdata/truth.py")
	must(t, err)
	testenv.EachMPI(t, func(t *testing.T, mpi testenv.MPI) {
		truthJob{ranks: 3, command: mpi.Launch(t, 3, append(mpi.Python(t), script)...)}.inBothModes(t)
	})
}
