// Package nccl traces NCCL: it holds the table of functions, learns where a
// communicator keeps its rank from the library's own accessors, and decodes calls.
package nccl

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes/calls"
	"github.com/dmbpf/dmbpf/probes/cuda"
	"github.com/dmbpf/dmbpf/probes/elffile"
	"github.com/dmbpf/dmbpf/probes/gpucall"
	"github.com/dmbpf/dmbpf/probes/x86"
	"github.com/dmbpf/dmbpf/trace"
)

// API implements [calls.API].
type API struct {
	gpucall.Program
	// CUDA knows the streams that the calls go to.
	CUDA *cuda.API
	// rows holds what rowsFor gave for each layout.
	rows sync.Map
	// members holds the world ranks of the traced members of each communicator.
	members map[member]int32
}

// Name implements [calls.API].
func (*API) Name() string { return "nccl" }

// Layer implements [calls.API].
func (*API) Layer() bpf.CallsLayer { return bpf.CallsLayerLAYER_NCCL }

// Inspect implements [calls.API].
func (a *API) Inspect(file *elffile.File) *calls.Library {
	symbols := file.Symbols("nccl")
	if !slices.ContainsFunc([]string{"ncclAllReduce", "ncclSend"}, func(name string) bool { return gpucall.Defines(file, symbols[name]) }) {
		return nil
	}
	library := &calls.Library{Description: "NCCL"}
	version := versionOf(file, symbols)
	if version > 0 {
		library.Description = fmt.Sprintf("NCCL %d.%d.%d", version/10000, version/100%100, version%100)
	}
	l, err := layoutOf(file, symbols, version)
	if err != nil {
		library.Problem = "its communicators cannot be read, so ranks and some sizes are unknown: " + err.Error()
	}
	rows, _ := a.rows.LoadOrStore(l, rowsFor(l))
	for _, name := range slices.Sorted(maps.Keys(symbols)) {
		if row := rows.(map[string]*calls.Row)[name]; row != nil && gpucall.Defines(file, symbols[name]) {
			library.Functions = append(library.Functions, calls.Function{Row: row, Address: symbols[name].Address})
		}
	}
	return library
}

// NewDecoder implements [calls.API].
func (a *API) NewDecoder(process trace.ProcessID) calls.Decoder { return newDecoder(a, process) }

// A layout says where a communicator keeps its rank, which its size and device follow. It is 0 where that is unknown.
type layout struct {
	rank uint32
	// hashed is true where the word before is the hash that all members share.
	hashed bool
}

const (
	hashBytes   = 8
	fieldBytes  = hashBytes + 3*4
	firstHashed = 21800
)

// result is where the accessors are told to put their answer.
var result = x86.Argument(9)

// answer shows found what an accessor stores into its result, until found returns true.
func answer(file *elffile.File, accessor elffile.Symbol, arguments []x86.Value, found func(x86.Value) bool) bool {
	return accessor.Function && x86.Explore(file, accessor.Address, x86.Scenario{Arguments: arguments}, func(access x86.Access) bool {
		return access.Kind == x86.Store && access.Address == result && found(access.Value)
	})
}

func versionOf(file *elffile.File, symbols map[string]elffile.Symbol) (version int64) {
	answer(file, symbols["ncclGetVersion"], []x86.Value{result}, func(value x86.Value) bool {
		if number, known := value.From(x86.Constant(0)); known {
			version = number
		}
		return version != 0
	})
	return version
}

func layoutOf(file *elffile.File, symbols map[string]elffile.Symbol, version int64) (layout, error) {
	const maxOffset = 1 << 26
	comm := x86.Argument(0)
	var rank int64
	for i, accessor := range []string{"ncclCommUserRank", "ncclCommCount", "ncclCommCuDevice"} {
		var offset int64
		found := answer(file, symbols[accessor], []x86.Value{comm, result}, func(value x86.Value) (inComm bool) {
			source, loaded := value.Source()
			offset, inComm = source.From(comm)
			return loaded && inComm && offset >= hashBytes && offset < maxOffset
		})
		if i == 0 {
			rank = offset
		}
		if !found || offset != rank+4*int64(i) {
			return layout{}, fmt.Errorf("cannot follow the code of %s", accessor)
		}
	}
	return layout{uint32(rank), version >= firstHashed}, nil
}
