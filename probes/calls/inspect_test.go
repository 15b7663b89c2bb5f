package calls_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/probes/calls"
	"github.com/dmbpf/dmbpf/probes/cuda"
	"github.com/dmbpf/dmbpf/probes/elffile"
	"github.com/dmbpf/dmbpf/probes/mpi"
	"github.com/dmbpf/dmbpf/probes/nccl"
	"github.com/dmbpf/dmbpf/probes/region"
)

func inspect(t testing.TB, content []byte) ([]uint64, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "library.so")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	handle, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer handle.Close()
	gpu := &cuda.API{}
	return calls.Inspect(handle, []calls.API{&mpi.API{}, gpu, &nccl.API{CUDA: gpu}, region.New(nil)})
}

// library builds one in which each of the named functions runs into the same code.
func library(t testing.TB, names, code string) []byte {
	t.Helper()
	source := ".text\n.cfi_startproc\n"
	for name := range strings.FieldsSeq(names) {
		source += fmt.Sprintf(".globl %[1]s\n.type %[1]s,@function\n.size %[1]s,1\n%[1]s: nop\n", name)
	}
	path := filepath.Join(t.TempDir(), "library.so")
	gcc := exec.CommandContext(t.Context(), testenv.Program(t, "gcc"), "-shared", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro", "-o", path, "-xassembler", "-")
	gcc.Stdin = strings.NewReader(source + strings.ReplaceAll(code, ";", "\n") + "\n.cfi_endproc\n")
	if output, err := gcc.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

const ordinaryCode = `push %rbx; mov 8(%rdi),%eax; test %eax,%eax; je 1f; mov %eax,(%rsi); call *%rdx
	1: xor %eax,%eax; pop %rbx; js 2f; ret; 2: lea 3f(%rip),%rax; jmp *%rax; 3: .long 1b-3b`

func FuzzInspect(f *testing.F) {
	for _, names := range []string{
		"PMPI_Send PMPI_Type_size PMPI_Comm_rank PMPI_Comm_size PMPI_Pcontrol MPIR_Err_create_code",
		"PMPI_Send PMPI_Type_size PMPI_Comm_rank ompi_mpi_comm_world ompi_mpi_double",
		"ncclAllReduce ncclGetVersion ncclCommUserRank ncclCommCount ncclCommCuDevice",
		"cuMemcpyHtoD_v2 cudaMemcpy nvtxRangePushA nvtxRangePop",
	} {
		f.Add(library(f, names, ordinaryCode))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		offsets, err := inspect(t, content)
		if err != nil && len(offsets) > 0 {
			t.Errorf("a refused file has %d probes", len(offsets))
		}
	})
}

// withSection changes the header of one section.
func withSection(t *testing.T, content []byte, name string, change func(*elf.Section64)) []byte {
	t.Helper()
	file, err := elf.NewFile(bytes.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	const sectionTableAt = 40
	for i, section := range file.Sections {
		if section.Name == name {
			var header elf.Section64
			at := content[binary.LittleEndian.Uint64(content[sectionTableAt:]):][i*binary.Size(header):]
			_, _ = binary.Decode(at, binary.LittleEndian, &header) // It has been parsed already.
			change(&header)
			_, _ = binary.Encode(at, binary.LittleEndian, &header)
		}
	}
	return content
}

func TestCraftedFilesAreRefusedCheaply(t *testing.T) {
	var manyNames string
	for collective := range strings.FieldsSeq("Bcast Reduce Allreduce Gather Gatherv Scatter Scatterv Allgather Allgatherv Alltoall Alltoallv Scan") {
		manyNames += fmt.Sprintf(" PMPI_%[1]s PMPI_%[1]s_c PMPI_%[1]s_init PMPI_I%s", collective, strings.ToLower(collective))
	}
	ordinary := func() []byte { return library(t, "PMPI_Send", ordinaryCode) }
	for name, content := range map[string][]byte{
		"many functions with one long body": library(t, manyNames, ".rept 100000; movabs $1,%rax; .endr; ret"),
		"many returns":                      library(t, "PMPI_Send", ".rept 50000; ret; .endr"),
		"many jumps to one return":          library(t, "PMPI_Send", ".rept 50000; je 1f; .endr; ud2; 1: ret"),
		"a huge table":                      withSection(t, ordinary(), ".dynstr", func(s *elf.Section64) { s.Size = 1 << 30 }),
		"huge section names":                withSection(t, ordinary(), ".shstrtab", func(s *elf.Section64) { s.Size = 1 << 30 }),
		"compressed section names":          withSection(t, ordinary(), ".shstrtab", func(s *elf.Section64) { s.Flags |= uint64(elf.SHF_COMPRESSED) }),
		"paths that fork after many stores": library(t, "ncclAllReduce ncclCommUserRank ncclGetVersion",
			".set i,0; .rept 5000; mov %rdx,i(%rcx); .set i,i+8; .endr; .rept 5000; test %r8,%r9; js 1f; 1:; .endr; ret"),
	} {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			offsets, err := inspect(t, content)
			runtime.ReadMemStats(&after)
			// All that was ever allocated stands for the time too, which a loaded machine would stretch.
			if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; !errors.Is(err, elffile.ErrTooLarge) || allocated > 1024 {
				t.Errorf("%d probes and the error %v, after allocating %d MiB", len(offsets), err, allocated)
			}
		})
	}
}
