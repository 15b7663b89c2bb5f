// Package gpucall holds what CUDA and NCCL share: one BPF program, and the way that a table describes a function to it.
package gpucall

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/cilium/ebpf"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes/calls"
	"github.com/dmbpf/dmbpf/probes/elffile"
	"github.com/dmbpf/dmbpf/probes/x86"
)

// A Program gives a [calls.API] its Load and Close.
type Program struct{ objects bpf.GPUObjects }

// Load implements [calls.API].
func (p *Program) Load(load func(*ebpf.CollectionSpec, any) error) (*ebpf.Program, error) {
	spec, err := bpf.LoadGPU()
	if err != nil {
		return nil, err
	}
	err = load(spec, &p.objects)
	return p.objects.OnProbe, err
}

// Close implements [calls.API].
func (p *Program) Close() { _ = p.objects.Close() }

// A Signature names a function's arguments, with "-" for those of no interest.
type Signature []string

// NewSignature takes names that are separated by spaces.
func NewSignature(names string) Signature { return strings.Fields(names) }

// Has reports whether there is such an argument.
func (s Signature) Has(name string) bool { return slices.Contains(s, name) }

// Value returns an argument of a call, or 0 where the function has none of that name.
func (s Signature) Value(call *bpf.GPUGpuCall, name string) uint64 {
	if i := slices.Index(s, name); i >= 0 {
		return call.Args[i]
	}
	return 0
}

// Pointers says which of a function's arguments the kernel follows, by the meanings that their names have.
type Pointers map[string][]bpf.GPUGpuMeaning

// Row describes a function. Neither library lets an exception through.
func (s Signature) Row(name string, pointers Pointers) *calls.Row {
	row := &calls.Row{Name: name, Arguments: len(s), NeverUnwinds: true}
	for i, argument := range s {
		for _, meaning := range pointers[argument] {
			row.At[meaning] = uint8(i + 1)
		}
	}
	return row
}

// SetField says which bytes to report of the object that a function is given.
func SetField(row *calls.Row, offset uint32, size uint8) {
	binary.NativeEndian.PutUint32(row.At[bpf.GPUGpuMeaningGPU_FIELD_OFFSET:], offset)
	row.Shape = size
}

// Defines reports whether a symbol is the function itself. Frameworks that load a library
// on demand have trampolines of the same names, whose calls would count twice.
func Defines(file *elffile.File, symbol elffile.Symbol) bool {
	if !symbol.Function || symbol.Size == 0 {
		return false
	}
	body, doubt := x86.ReadBody(file, symbol.Address)
	return doubt != nil || body.Returns()
}

// MaxEntries bounds each table of threads and handles. A job can make any number, and need not say when one ends.
const MaxEntries = 1 << 16
