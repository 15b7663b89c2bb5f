package x86_test

import (
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/probes/x86"
)

func TestArgumentsAreRecoveredOnlyWhereTheCodeSettlesThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "arguments.so")
	if out, err := exec.Command(testenv.Program(t, "gcc"), "-shared", "-o", path, "testdata/arguments.s").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	file := open(t, path)
	symbols := file.Symbols("")
	read := func(name string) (*x86.Body, uint64) {
		body, err := x86.ReadBody(file, symbols[name].Address)
		if err != nil {
			t.Fatal(err)
		}
		return body, symbols[name+"_returns"].Address
	}
	const rbx, stack = 3, 0x1000
	for name, want := range map[string]map[int]uint64{
		"passing":  {0: 7, 1: 41, 2: stack + 16},
		"changing": {},
		"joining":  {1: 7},
	} {
		body, returns := read(name)
		// Each word of memory holds its own address.
		got := body.Passed(x86.Pause{
			Address: returns, Registers: map[x86.Register]uint64{rbx: 40, x86.RBP: 2, x86.RSP: stack},
			Word: func(address uint64) (uint64, bool) { return address, true },
		}, 4)
		if !maps.Equal(got, want) {
			t.Errorf("%s passes %v, want %v", name, got, want)
		}
	}
	body, returns := read("keeping")
	if got, want := body.Kept(returns, 4), []x86.Keep{{Argument: 0, Register: rbx}, {Argument: 1, Register: x86.RSP, Offset: -16}}; !slices.Equal(got, want) {
		t.Errorf("kept are %+v, want %+v", got, want)
	}
}
