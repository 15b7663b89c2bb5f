package unwind_test

import (
	"bytes"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/probes/elffile"
	"github.com/dmbpf/dmbpf/probes/unwind"
)

// frames.s has a stack of its own, which stands in "inner".
func build(t *testing.T) (program []byte, section *elf.Section) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "frames")
	compile := exec.Command(testenv.Program(t, "gcc"), "-nostdlib", "-static", "-Wl,--eh-frame-hdr", "-o", path, "testdata/frames.s")
	if out, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	program, _ = os.ReadFile(path)
	parsed, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		t.Fatal(err)
	}
	return program, parsed.Section(".eh_frame")
}

func walk(t interface{ Fatal(...any) }, path string, program []byte) (names []string, whole bool) {
	if err := os.WriteFile(path, program, 0o600); err != nil {
		t.Fatal(err)
	}
	handle, _ := os.Open(path)
	file, err := elffile.Parse(handle, path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, table := file.Symbols(""), unwind.NewTable(file)
	stack := unwind.Copy{Start: symbols["stack"].Address, Bytes: file.Bytes(symbols["stack"].Address, 1024)}
	top := unwind.Frame{Interrupted: true}
	top.Set(unwind.PC, symbols["stands"].Address)
	top.Set(unwind.RSP, stack.Start)
	frames, whole := unwind.Walk(nil, top, func(uint64) (*unwind.Table, uint64) { return table, 0 }, stack.Word)
	for _, frame := range frames {
		names = append(names, file.FunctionName(frame.Within()))
	}
	return names, whole
}

func TestWalkFollowsOffsetsRegistersAndExpressions(t *testing.T) {
	program, _ := build(t)
	names, whole := walk(t, filepath.Join(t.TempDir(), "copy"), program)
	if want := []string{"inner", "realigned", "framed", "_start"}; !whole || !slices.Equal(names, want) {
		t.Errorf("the stack is %v, whole %t; want %v", names, whole, want)
	}
}

func TestDamagedTablesOnlyEndTheWalk(t *testing.T) {
	program, section := build(t)
	path := filepath.Join(t.TempDir(), "copy")
	rapid.Check(t, func(t *rapid.T) {
		damaged := slices.Clone(program)
		for range rapid.IntRange(1, 8).Draw(t, "bytes") {
			damaged[section.Offset+rapid.Uint64Range(0, section.Size-1).Draw(t, "at")] = rapid.Byte().Draw(t, "value")
		}
		if names, _ := walk(t, path, damaged); len(names) == 0 || names[0] != "inner" {
			t.Fatalf("the stack is %v", names)
		}
	})
}
