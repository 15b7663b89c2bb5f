package testenv

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A CUDA is one version of NVIDIA's headers and runtime, named as its conda environment is.
type CUDA string

// The versions that tests run on.
const (
	CUDA12 CUDA = "cuda12"
	CUDA13 CUDA = "cuda13"
)

// NCCLVersions lists the releases of NCCL that tests run on, oldest first.
var NCCLVersions = []string{"2.14", "2.22", "2.32"}

// NCCL returns the path of a real libnccl.
func NCCL(t testing.TB, version string) string {
	t.Helper()
	return filepath.Join(Conda(t, "nccl"+version), "lib", "libnccl.so.2")
}

// Driver returns the path of a real libcuda. Without a GPU, its every call fails.
func Driver(t testing.TB) string {
	t.Helper()
	return filepath.Join(Conda(t, string(CUDA13)), "cuda-compat", "libcuda.so.1")
}

// File returns the path of a file of the toolkit, such as "lib/libcudart.so".
func (c CUDA) File(t testing.TB, name string) string {
	t.Helper()
	return File(t, filepath.Join(Conda(t, string(c)), "targets", "x86_64-linux", name))
}

// Compile builds a C program against the real headers, and returns its path. Libraries and flags follow source.
func (c CUDA) Compile(t testing.TB, source string, more ...string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), strings.TrimSuffix(filepath.Base(source), ".c"))
	for _, argument := range more {
		if strings.Contains(filepath.Base(argument), ".so") {
			more = append(slices.Clip(more), "-Wl,-rpath,"+filepath.Dir(argument))
		}
	}
	c.gcc(t, slices.Concat([]string{"-O1", "-o", program, source}, more)...)
	return program
}

func (c CUDA) gcc(t testing.TB, args ...string) {
	t.Helper()
	flags := []string{"-Wall", "-Werror", "-Wno-deprecated-declarations", "-I", c.File(t, "include"), "-I", cudaSources()}
	flags = append(flags, "-D__CUDA_FP16_H__", "-D__CUDA_BF16_H__") // nccl.h includes these, which need another package.
	compile := exec.CommandContext(t.Context(), Program(t, "gcc"), append(flags, args...)...)
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", compile, err, output)
	}
}

func cudaSources() string { return filepath.Join(filepath.Dir(NVMLSources()), "cuda") }

// StandInDriver builds a libcuda whose calls succeed, and returns its path. After [NVML], its
// copies between host and device add to the stand-in GPU's PCIe counters.
func (c CUDA) StandInDriver(t testing.TB, flags ...string) string {
	t.Helper()
	return c.standIn(t, Driver(t), "cu", append(flags, StandInSource("driver.c"))...)
}

// StandInRuntime builds a libcudart whose calls succeed. With a driver, the common ones go on to it.
func (c CUDA) StandInRuntime(t testing.TB, driver string) string {
	t.Helper()
	var more []string
	if driver != "" {
		more = []string{StandInSource("runtime.c"), driver}
	}
	return c.standIn(t, c.File(t, "lib/libcudart.so"), "cuda", more...)
}

// StandInSource returns the path of a stand-in's source, such as "runtime.c", for a program to hold itself.
func StandInSource(name string) string { return filepath.Join(cudaSources(), name) }

// StandInNCCL builds a libnccl on the newest header that claims the given version, such as 23203.
func (c CUDA) StandInNCCL(t testing.TB, driver string, version int) string {
	t.Helper()
	return c.standIn(t, NCCL(t, NCCLVersions[len(NCCLVersions)-1]), "nccl",
		NCCLHeaders(t), fmt.Sprint("-DSTANDIN_VERSION=", version), StandInSource("nccl.c"), driver)
}

// NCCLHeaders returns the compiler's flag for the newest nccl.h.
func NCCLHeaders(t testing.TB) string {
	t.Helper()
	return "-I" + filepath.Join(Conda(t, "nccl"+NCCLVersions[len(NCCLVersions)-1]), "include")
}

// standIn builds a library with every function of the original. Those that the sources in more do not define only return.
func (c CUDA) standIn(t testing.TB, original, prefix string, more ...string) string {
	t.Helper()
	source := []byte("#include \"standin.h\"\n")
	for name := range Functions(t, original, true) {
		if strings.HasPrefix(name, prefix) {
			source = fmt.Appendf(source, "__attribute__((weak)) int %s(void) { return standin_result(); }\n", name)
		}
	}
	library := filepath.Join(t.TempDir(), filepath.Base(original))
	if err := os.WriteFile(library+".c", source, 0o600); err != nil {
		t.Fatal(err)
	}
	c.gcc(t, slices.Concat([]string{"-shared", "-fPIC", "-o", library, library + ".c"}, more)...)
	return library
}

// Functions returns the addresses of the functions that a file exports, or else the names of those that it imports.
func Functions(t testing.TB, path string, exported bool) map[string]uint64 {
	t.Helper()
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	if err != nil {
		t.Fatal(err)
	}
	functions := map[string]uint64{}
	for _, symbol := range symbols {
		if elf.ST_TYPE(symbol.Info) == elf.STT_FUNC && (symbol.Section != elf.SHN_UNDEF) == exported {
			functions[symbol.Name] = symbol.Value
		}
	}
	return functions
}
