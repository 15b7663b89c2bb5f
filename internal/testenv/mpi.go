package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// An MPI is one installation of an MPI library.
type MPI struct {
	// Name also names the conda environment, for those that are not Debian's.
	Name string
	// OpenMPI tells the Open MPI family from MPICH's.
	OpenMPI bool
	// debian is the suffix of Debian's programs, and empty for a conda environment.
	debian  string
	library string
}

// The installations that tests run on: two from Debian and two from conda-forge.
var (
	OpenMPI4 = MPI{Name: "openmpi4", OpenMPI: true, debian: ".openmpi", library: "libmpi.so.40"}
	MPICH4   = MPI{Name: "mpich4", debian: ".mpich", library: "libmpich.so.12"}
	OpenMPI5 = MPI{Name: "openmpi5", OpenMPI: true, library: "libmpi.so.40"}
	MPICH5   = MPI{Name: "mpich5", library: "libmpi.so.12"}
)

// Jobs run as any user, on more ranks than cores, and talk through shared memory alone.
var (
	openMPISettings = []string{
		"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
		"OMPI_MCA_rmaps_base_oversubscribe=1", "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
		"OMPI_MCA_hwloc_base_binding_policy=none", "OMPI_MCA_mpi_yield_when_idle=1",
		"OMPI_MCA_pml=^ucx,cm", "OMPI_MCA_btl=^tcp,openib,ofi,uct", "OMPI_MCA_osc=^ucx", "OMPI_MCA_coll=^ucc",
	}
	mpichSettings = []string{"UCX_TLS=self,sm", "MPIR_CVAR_POLLS_BEFORE_YIELD=10", "MPIR_CVAR_ENABLE_HEAVY_YIELD=1"}
)

// EachMPI runs a subtest on each installation.
func EachMPI(t *testing.T, test func(t *testing.T, mpi MPI)) {
	t.Helper()
	for _, mpi := range []MPI{OpenMPI4, MPICH4, OpenMPI5, MPICH5} {
		t.Run(mpi.Name, func(t *testing.T) { test(t, mpi) })
	}
}

// Program returns the path of one of the installation's programs, such as "mpicc".
func (m MPI) Program(t testing.TB, name string) string {
	t.Helper()
	if m.debian != "" {
		return Program(t, name+m.debian)
	}
	return Program(t, filepath.Join(Conda(t, m.Name), "bin", name))
}

// Library returns the path of the shared library that defines MPI_Send.
func (m MPI) Library(t testing.TB) string {
	t.Helper()
	if m.debian != "" {
		return File(t, "/usr/lib/*-linux-gnu/"+m.library)
	}
	return File(t, filepath.Join(Conda(t, m.Name), "lib", m.library))
}

// Compile builds a program whose language is that of source (.c, .cpp, .f90 or .F90) and returns its path.
// Further sources and flags follow source on the compiler's command line.
func (m MPI) Compile(t testing.TB, source string, more ...string) string {
	t.Helper()
	extension := filepath.Ext(source)
	wrapper := map[string]string{".c": "mpicc", ".cpp": "mpicxx", ".f90": "mpifort", ".F90": "mpifort"}[extension]
	program := filepath.Join(t.TempDir(), strings.TrimSuffix(filepath.Base(source), extension))
	args := append([]string{"-O1", "-o", program, source}, more...)
	if wrapper == "mpifort" {
		args = append(args, "-J", filepath.Dir(program))
	}
	compile := exec.CommandContext(t.Context(), m.Program(t, wrapper), args...)
	compile.Env = append(os.Environ(),
		"OMPI_CC=gcc", "OMPI_CXX=g++", "OMPI_FC=gfortran", "MPICH_CC=gcc", "MPICH_CXX=g++")
	if m == MPICH5 {
		// Its Fortran modules are in a newer format than the system's gfortran reads.
		compile.Env = append(compile.Env, "MPICH_FC="+File(t, Conda(t, m.Name)+"/bin/*-gfortran"))
		compile.Args = append(compile.Args, "-Wl,-rpath,"+filepath.Dir(m.Library(t)))
	}
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", compile, err, output)
	}
	return program
}

// Launch returns the command line that runs args on some ranks; args may begin with the launcher's
// own flags. The line carries its own settings, and its process becomes the launcher.
func (m MPI) Launch(t testing.TB, ranks int, args ...string) []string {
	t.Helper()
	settings := mpichSettings
	if m.OpenMPI {
		settings = openMPISettings
	}
	return slices.Concat([]string{"env"}, settings, []string{m.Program(t, "mpiexec"), "-n", strconv.Itoa(ranks)}, args)
}

// Python returns the command line of an interpreter whose mpi4py uses this installation.
func (m MPI) Python(t testing.TB) []string {
	t.Helper()
	switch m {
	case OpenMPI4:
		File(t, "/usr/lib/python3/dist-packages/mpi4py")
		return []string{"/usr/bin/python3"}
	case MPICH4:
		// Debian builds mpi4py for Open MPI only. The conda build fits any MPICH, and looks for it three folders up.
		root := t.TempDir()
		packages := filepath.Join(root, "python", "site-packages")
		mpi4py := File(t, Conda(t, MPICH5.Name)+"/lib/python*/site-packages/mpi4py")
		if err := os.CopyFS(filepath.Join(packages, "mpi4py"), os.DirFS(mpi4py)); err != nil {
			t.Fatal(err)
		}
		if err := os.Symlink(m.Library(t), filepath.Join(root, MPICH5.library)); err != nil {
			t.Fatal(err)
		}
		return []string{"env", "PYTHONPATH=" + packages, MPICH5.Program(t, "python")}
	default:
		return []string{m.Program(t, "python")}
	}
}
