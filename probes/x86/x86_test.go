package x86_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/probes/elffile"
	"github.com/dmbpf/dmbpf/probes/x86"
)

func open(t *testing.T, path string) *elffile.File {
	t.Helper()
	handle, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	file, err := elffile.Parse(handle, path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func shapes(t *testing.T) (*elffile.File, map[string]elffile.Symbol) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "shapes.so")
	if out, err := exec.Command(testenv.Program(t, "gcc"), "-shared", "-o", path, "testdata/shapes.s").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	file := open(t, path)
	return file, file.Symbols("")
}

func marks(symbols map[string]elffile.Symbol, prefix string) (addresses []uint64) {
	for name, symbol := range symbols {
		if strings.HasPrefix(name, prefix) {
			addresses = append(addresses, symbol.Address)
		}
	}
	return slices.Sorted(slices.Values(addresses))
}

func TestProbesGoWhereTheyAreMarked(t *testing.T) {
	file, symbols := shapes(t)
	for _, name := range []string{"plain", "guarded", "clobbering", "looping", "storing", "dispatching", "unbalanced"} {
		body, err := x86.ReadBody(file, symbols[name].Address)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		got := map[string][]uint64{"entry": {body.Entry(2).Address}, "exit": nil, "tail": nil}
		for _, exit := range body.Exits() {
			got["exit"] = append(got["exit"], exit.Address)
		}
		for _, jump := range body.TailCalls() {
			got["tail"] = append(got["tail"], jump.Address)
		}
		for kind, addresses := range got {
			if want := marks(symbols, name+"."+kind); !slices.Equal(slices.Sorted(slices.Values(addresses)), want) {
				t.Errorf("%s of %s: got %x, want %x", kind, name, addresses, want)
			}
		}
	}
}

func TestProbesKnowTheFrameAndTheResult(t *testing.T) {
	file, symbols := shapes(t)
	guarded, _ := x86.ReadBody(file, symbols["guarded"].Address)
	if entry := guarded.Entry(6); entry.Frame != 24 || !entry.Emulated {
		t.Errorf("entry of guarded: %+v", entry)
	}
	const whenEqual, rbx = 4, 3
	plain, _ := x86.ReadBody(file, symbols["plain"].Address)
	exits := plain.Exits()
	for _, want := range []x86.Exit{
		{Address: symbols["plain.exit1"].Address, When: whenEqual, Base: x86.RSP, Frame: 8, Result: x86.Result{Place: x86.IsConstant}, Emulated: true},
		{Address: symbols["plain.exit2"].Address, When: x86.Always, Base: x86.RSP, Frame: 8, Result: x86.Result{Number: rbx}, Emulated: true},
	} {
		if !slices.Contains(exits, want) {
			t.Errorf("exits %+v lack %+v", exits, want)
		}
	}
}

func TestJumpIntoAnInstructionIsADoubt(t *testing.T) {
	file, symbols := shapes(t)
	if _, err := x86.ReadBody(file, symbols["overlapping"].Address); err == nil {
		t.Error("the function was accepted")
	}
}

func TestExploreFollowsAnAccessor(t *testing.T) {
	file, symbols := shapes(t)
	object, result := x86.Argument(0), x86.Argument(1)
	var outer, inner int64
	x86.Explore(file, symbols["accessor"].Address, x86.Scenario{Arguments: []x86.Value{object, result}}, func(access x86.Access) bool {
		field, _ := access.Value.Source()
		pointer, _ := field.Pointer()
		outer, _ = pointer.From(object)
		inner = field.Offset
		return access.Kind == x86.Store && access.Address == result
	})
	if outer != 0x28 || inner != 0x10 {
		t.Errorf("offsets %#x and %#x, want 0x28 and 0x10", outer, inner)
	}
}

// A breakpoint inside an instruction corrupts the job, so another disassembler has to agree with every probe.
func TestProbesInARealLibraryLieOnInstructions(t *testing.T) {
	path := testenv.OpenMPI4.Library(t)
	listing, err := exec.Command(testenv.Program(t, "objdump"), "--disassemble", "--no-show-raw-insn", path).Output()
	if err != nil {
		t.Fatal(err)
	}
	starts := map[uint64]bool{}
	for _, match := range regexp.MustCompile(`(?m)^ +([0-9a-f]+):\t`).FindAllSubmatch(listing, -1) {
		address, _ := strconv.ParseUint(string(match[1]), 16, 64)
		starts[address] = true
	}
	file, checked := open(t, path), 0
	for name, symbol := range file.Symbols("") {
		body, err := x86.ReadBody(file, symbol.Address)
		if !symbol.Function || err != nil {
			continue
		}
		for _, exit := range append(body.Exits(), x86.Exit{Address: body.Entry(6).Address}) {
			if checked++; !starts[exit.Address] {
				t.Errorf("%s: no instruction starts at %#x", name, exit.Address)
			}
		}
	}
	if checked < 2000 {
		t.Errorf("only %d probes were checked", checked)
	}
}

// bare is an image that is one function.
type bare []byte

func (b bare) Bytes(address uint64, size int) []byte {
	return b[min(address, uint64(len(b))):min(min(address, uint64(len(b)))+uint64(size), uint64(len(b)))]
}
func (bare) ReadOnly(uint64) bool { return true }
func (bare) Spend(int) bool       { return true }
func (b bare) FunctionAt(address uint64) (uint64, uint64, bool) {
	return 0, uint64(len(b)), address < uint64(len(b))
}
func (bare) PointerAt(uint64) (uint64, bool) { return 0, false }
func (bare) ImportAt(uint64) string          { return "" }

func TestAnyCodeEndsInAnAnswerOrADoubt(t *testing.T) {
	pieces := [][]byte{
		{0x53}, {0x5b}, {0xc3}, {0x90}, {0xc9}, {0x31, 0xc0}, {0x85, 0xc0}, {0x89, 0x07}, {0xff, 0xe0}, {0xff, 0xd0},
		{0x74, 0x01}, {0x75, 0xfc}, {0xeb, 0xfe}, {0xeb, 0x02}, {0x48, 0x83, 0xec, 0x08}, {0x0f, 0x44, 0xc3}, {0xc5}, {0x66},
	}
	rapid.Check(t, func(t *rapid.T) {
		code := bare(slices.Concat(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 12).Draw(t, "pieces")...))
		body, err := x86.ReadBody(code, 0)
		if err != nil {
			return
		}
		body.TailCalls()
		for _, exit := range append(body.Exits(), x86.Exit{Address: body.Entry(6).Address}) {
			if exit.Address >= uint64(len(code)) || exit.Frame < 0 {
				t.Fatalf("%+v in %x", exit, code)
			}
		}
	})
}
