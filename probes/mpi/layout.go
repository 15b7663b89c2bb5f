package mpi

import (
	"errors"
	"fmt"
	"maps"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes/elffile"
	"github.com/dmbpf/dmbpf/probes/x86"
)

// An image is a file with its MPI symbols.
type image struct {
	*elffile.File
	symbols map[string]elffile.Symbol
	// facts is what explorations take memory to hold.
	facts map[x86.Value]x86.Value
}

func (i image) assuming(address x86.Value, contents int64) image {
	i.facts = map[x86.Value]x86.Value{address: x86.Constant(contents)}
	return i
}

// layout learns where the library keeps what the decoder reads. Neither family's
// structures are stable between versions, so each offset comes from the code of
// the function that returns that field. Addresses are link-time ones.
func (i image) layout() (bpf.MPILibrary, error) {
	switch {
	case i.symbols["ompi_mpi_comm_world"].Address != 0:
		return i.openMPILayout()
	case i.symbols["MPIR_Err_create_code"].Address != 0 && i.symbols["MPI_Comm_toint"].Address != 0 &&
		i.symbols["MPI_Status_c2f"].Address == 0:
		return bpf.MPILibrary{}, errors.New("it uses the standard ABI's handles")
	case i.symbols["MPIR_Err_create_code"].Address != 0:
		return i.mpichLayout()
	}
	return bpf.MPILibrary{}, errors.New("it is neither Open MPI nor MPICH")
}

// maxFieldOffset is far beyond the size of any of the libraries' objects.
const maxFieldOffset = 1 << 16

// A pattern matches the address of a field, and returns the offsets on the way to it.
type pattern func(address x86.Value) (offsets []uint32, ok bool)

// fieldOf matches a field of an object.
func fieldOf(object x86.Value) pattern {
	return func(address x86.Value) ([]uint32, bool) {
		offset, ok := address.From(object)
		return []uint32{uint32(offset)}, ok && offset > 0 && offset < maxFieldOffset
	}
}

// through matches a field of what the field that outer matches points to.
func through(outer pattern) pattern {
	return func(address x86.Value) ([]uint32, bool) {
		pointer, ok := address.Pointer()
		if !ok || address.Offset < 0 || address.Offset >= maxFieldOffset {
			return nil, false
		}
		offsets, ok := outer(pointer)
		return append(offsets, uint32(address.Offset)), ok
	}
}

// statusAccessor takes a request, a flag and a status.
const statusAccessor = "PMPI_Request_get_status"

func (i image) explore(function string, arguments []x86.Value, found func(x86.Access) bool) bool {
	if function == statusAccessor && !i.symbols[function].Function {
		// A statically linked program has only the functions that it uses, and this one does the same and more.
		request := x86.Argument(7)
		facts := map[x86.Value]x86.Value{request: arguments[0]}
		maps.Copy(facts, i.facts)
		function, arguments, i.facts = "PMPI_Wait", []x86.Value{request, arguments[2]}, facts
	}
	symbol := i.symbols[function]
	scenario := x86.Scenario{Arguments: arguments, Facts: i.facts, ErrorHandler: i.symbols["MPIR_Err_create_code"].Address}
	return symbol.Function && x86.Explore(i.File, symbol.Address, scenario, found)
}

// result is where the accessors are told to put their answer.
var result = x86.Argument(9)

// answer calls function(object, &result), and returns the offsets of the field that it answers with.
func (i image) answer(function string, object x86.Value, field pattern) ([]uint32, error) {
	var offsets []uint32
	found := i.explore(function, []x86.Value{object, result, result.Plus(64), result.Plus(128)}, func(access x86.Access) bool {
		source, loaded := access.Value.Source()
		if access.Kind != x86.Store || access.Address != result || !loaded {
			return false
		}
		var ok bool
		offsets, ok = field(source)
		return ok
	})
	if !found {
		return make([]uint32, 3), fmt.Errorf("cannot follow the code of %s", function)
	}
	return offsets, nil
}

// statusIn returns the offsets of the status that MPI_Request_get_status copies, or zeros.
func (i image) statusIn(request x86.Value, field pattern) []uint32 {
	const statusBytes = 20
	offsets := make([]uint32, 2)
	i.explore(statusAccessor, []x86.Value{request, x86.Argument(8), result}, func(access x86.Access) bool {
		within, stored := access.Address.From(result)
		source, loaded := access.Value.Source()
		if access.Kind != x86.Store || !stored || !loaded || within < 0 || within >= statusBytes {
			return false
		}
		found, ok := field(source.Plus(-within))
		if ok {
			offsets = found
		}
		return ok
	})
	return offsets
}

// definition finds where a function that makes a persistent receive stores its arguments
// (buffer, count, type, source, tag, comm, request). A persistent send keeps them in the same places.
func (i image) definition(function string, datatype, comm x86.Value) (found bpf.MPIDefinition) {
	count, peer, tag := x86.Argument(1), x86.Argument(3), x86.Argument(4)
	requests := map[x86.Value]*bpf.MPIDefinition{}
	i.explore(function, []x86.Value{x86.Argument(0), count, datatype, peer, tag, comm, result}, func(access x86.Access) bool {
		offset := access.Address.Offset
		if _, allocated := access.Address.Pointer(); access.Kind != x86.Store || !allocated || offset <= 0 || offset >= maxFieldOffset {
			return false
		}
		request := access.Address.Plus(-offset)
		if requests[request] == nil {
			requests[request] = &bpf.MPIDefinition{}
		}
		d := requests[request]
		switch access.Value {
		case count:
			d.Count, d.CountSize = uint32(offset), uint32(access.Size)
		case datatype:
			d.Type = uint32(offset)
		case peer:
			d.Peer = uint32(offset)
		case tag:
			d.Tag = uint32(offset)
		case comm:
			d.Comm = uint32(offset)
		}
		if d.Count == 0 || d.Type == 0 || d.Peer == 0 || d.Tag == 0 {
			return false
		}
		found = *d
		return true
	})
	return found
}

func (i image) variable(name string) bpf.MPIVariable {
	address := i.symbols[name].Address
	slot, _ := i.Slot(address)
	return bpf.MPIVariable{Address: address, Slot: slot}
}

// relocate moves a layout's addresses to where a process has the library.
func relocate(layout *bpf.MPILibrary, bias uint64) {
	addresses := []*uint64{&layout.TopologyKeyval}
	for _, pool := range []*bpf.MPIPool{&layout.Types, &layout.Comms, &layout.Windows, &layout.Requests} {
		addresses = append(addresses, &pool.Builtin, &pool.Direct, &pool.Allocator)
	}
	for _, variable := range []*bpf.MPIVariable{
		&layout.NoOp, &layout.EmptyRequest, &layout.EmptySendRequest,
		&layout.FreeReceives, &layout.CachedReceive, &layout.SelectedPml,
	} {
		addresses = append(addresses, &variable.Address, &variable.Slot)
	}
	for _, address := range addresses {
		if *address != 0 {
			*address += bias
		}
	}
}
