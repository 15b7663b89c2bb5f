package elffile_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/probes/elffile"
)

func parse(path string) (*elffile.File, error) {
	handle, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	file, err := elffile.Parse(handle, path)
	if err != nil {
		_ = handle.Close()
	}
	return file, err
}

func TestReadsARealLibrary(t *testing.T) {
	file, err := parse(testenv.OpenMPI4.Library(t))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	symbols := file.Symbols("PMPI_Send", "ompi_mpi_comm_world", "malloc")
	send := symbols["PMPI_Send"]
	if start, end, ok := file.FunctionAt(send.Address + 9); !ok || start != send.Address || end != send.Address+send.Size {
		t.Errorf("PMPI_Send is %+v, but the unwind table says %#x to %#x", send, start, end)
	}
	if name := file.FunctionName(send.Address + 9); name != "PMPI_Send" && name != "MPI_Send" {
		t.Errorf("the function there is %q", name)
	}
	if imported, ok := symbols["malloc"]; !ok || imported.Address != 0 {
		t.Errorf("malloc is %+v", imported)
	}
	world := symbols["ompi_mpi_comm_world"].Address
	slot, _ := file.Slot(world)
	if target, _ := file.PointerAt(slot); target != world {
		t.Errorf("the slot of a variable at %#x points to %#x", world, target)
	}
	if _, isCode := file.Offset(world); isCode {
		t.Error("a variable was given a place for a probe")
	}
}

func TestDamagedFileNeverPanics(t *testing.T) {
	whole, err := os.ReadFile(testenv.Program(t, "true"))
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "damaged")
	rapid.Check(t, func(t *rapid.T) {
		damaged := slices.Clone(whole)
		// The headers and tables lie at the two ends.
		for _, place := range rapid.SliceOfN(rapid.IntRange(-2048, 4096), 1, 40).Draw(t, "places") {
			damaged[(place+len(damaged))%len(damaged)] = rapid.Byte().Draw(t, "byte")
		}
		if err := os.WriteFile(path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := parse(path)
		if err != nil {
			return
		}
		defer func() { _ = file.Close() }()
		file.Symbols("")
		address := rapid.Uint64Range(0, uint64(len(whole))).Draw(t, "address")
		if start, end, ok := file.FunctionAt(address); ok && (address < start || address >= end) {
			t.Fatalf("the function around %#x runs from %#x to %#x", address, start, end)
		}
		file.ImportAt(address)
		if data := file.Bytes(address, 100); len(data) > 100 {
			t.Fatalf("read %d bytes", len(data))
		}
	})
}
