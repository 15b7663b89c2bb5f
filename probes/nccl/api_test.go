package nccl

import (
	"os"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/probes/elffile"
)

// The offsets are those in the accessors' disassembly.
func TestLayoutOfRealLibraries(t *testing.T) {
	for version, want := range map[string]struct {
		description string
		layout      layout
	}{
		"2.14": {"NCCL 2.14.3", layout{0x17b0, false}},
		"2.22": {"NCCL 2.22.3", layout{0x34250, true}},
		"2.32": {"NCCL 2.32.3", layout{0x1206e8, true}},
	} {
		t.Run(version, func(t *testing.T) {
			handle, err := os.Open(testenv.NCCL(t, version))
			if err != nil {
				t.Fatal(err)
			}
			defer handle.Close()
			file, err := elffile.Parse(handle, "libnccl.so.2")
			if err != nil {
				t.Fatal(err)
			}
			library := new(API).Inspect(file)
			if got := detailOf(library.Functions[0].Row).layout; got != want.layout || library.Description != want.description || library.Problem != "" {
				t.Errorf("%s has %+v (%s), want %+v", library.Description, got, library.Problem, want)
			}
		})
	}
}
