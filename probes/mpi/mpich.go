package mpi

import (
	"errors"
	"fmt"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes/x86"
)

// An MPICH handle holds where its object is stored, the object's kind, and an index.
const (
	builtinHandle  = 1 << 30
	directHandle   = 2 << 30
	indirectHandle = 3 << 30

	commKind    = 0x1 << 26
	typeKind    = 0x3 << 26
	windowKind  = 0x8 << 26
	requestKind = 0xb << 26

	invalidKeyval = 0x24000000
	// indirectTable is the offset of the table of blocks in an MPIR_Object_alloc_t.
	indirectTable = 16
)

// An mpichPool is a kind of object. It is explored by the handle of the first object in its first block.
type mpichPool struct {
	bpf.MPIPool
	handle, object x86.Value
}

// pool finds where a function looks for the objects of a kind: what it reads for a handle is their place.
func (i image) pool(function string, kind int64) (mpichPool, error) {
	p := mpichPool{handle: x86.Constant(indirectHandle | kind)}
	arguments := []x86.Value{p.handle, result, result.Plus(64)}
	found := i.explore(function, arguments, func(access x86.Access) bool {
		block, inBlock := access.Address.Pointer()
		table, inTable := block.Source()
		address, inImage := table.InImage()
		if access.Kind != x86.Load || !inBlock || !inTable || !inImage {
			return false
		}
		p.Allocator, p.object = address-indirectTable, access.Address.Plus(-access.Address.Offset)
		return true
	})
	if !found {
		return p, fmt.Errorf("cannot follow the handles of %s", function)
	}
	return p, nil
}

// locate completes a pool, given how to find the place of one field for any handle.
func (p *mpichPool) locate(kind int64, offset uint32, place func(handle x86.Value) uint64) error {
	// The first direct objects are predefined ones, which some functions treat apart.
	const index = 6
	first, second := place(x86.Constant(directHandle|kind|index)), place(x86.Constant(directHandle|kind|(index+1)))
	if p.ObjectSize = second - first; first == 0 || p.ObjectSize == 0 || p.ObjectSize >= maxFieldOffset {
		return errors.New("cannot find the table of its objects")
	}
	p.Direct = first - uint64(offset) - index*p.ObjectSize
	return nil
}

// placeOf returns the link-time address of the field that a function answers with for a handle, or 0.
func (i image) placeOf(function string) func(handle x86.Value) uint64 {
	return func(handle x86.Value) uint64 {
		offsets, _ := i.answer(function, handle, inImage)
		return uint64(offsets[0])
	}
}

// inImage matches a variable of the library.
func inImage(address x86.Value) ([]uint32, bool) {
	place, ok := address.InImage()
	return []uint32{uint32(place)}, ok
}

// mpichLayout reads a library whose handles are indices into pools.
func (i image) mpichLayout() (layout bpf.MPILibrary, err error) {
	comms, commErr := i.pool("PMPI_Comm_rank", commKind)
	types, typeErr := i.pool("PMPI_Type_size_x", typeKind)
	if err := errors.Join(commErr, typeErr); err != nil {
		return layout, err
	}
	typeSize, typeErr := i.answer("PMPI_Type_size_x", types.handle, fieldOf(types.object))
	rank, rankErr := i.answer("PMPI_Comm_rank", comms.handle, fieldOf(comms.object))
	size, sizeErr := i.answer("PMPI_Comm_size", comms.handle, fieldOf(comms.object))
	// A statically linked program may lack this one, and then has no use for it.
	remoteSize, _ := i.answer("PMPI_Comm_remote_size", comms.handle, fieldOf(comms.object))
	if err := errors.Join(typeErr, rankErr, sizeErr,
		types.locate(typeKind, typeSize[0], i.placeOf("PMPI_Type_size_x")),
		comms.locate(commKind, rank[0], i.placeOf("PMPI_Comm_rank")),
	); err != nil {
		return layout, err
	}
	world := i.placeOf("PMPI_Comm_rank")(x86.Constant(builtinHandle | commKind))
	comms.Builtin = world - uint64(rank[0])
	layout = bpf.MPILibrary{
		TypeSize: typeSize[0], CommRank: rank[0], CommLocal: size[0], CommRemote: remoteSize[0],
		Types: types.MPIPool, Comms: comms.MPIPool,
	}
	switch {
	case world == 0:
		return layout, errors.New("cannot find its MPI_COMM_WORLD")
	case size[0] == rank[0]+16:
		layout.CommRemote = rank[0] - 4
		layout.Family = uint32(bpf.MPIFamilyFAMILY_MPICH_4)
	case size[0] == rank[0]+4:
		layout.Family = uint32(bpf.MPIFamilyFAMILY_MPICH_5)
	default:
		return layout, errors.New("its communicators are laid out unlike those of MPICH 4 and 5")
	}
	// Without these, only neighbourhood collectives, windows or ignored statuses stay unknown.
	i.addTopology(&layout, comms)
	i.addWindows(&layout)
	i.addRequests(&layout)
	return layout, nil
}

// addTopology finds the attribute in which a communicator keeps its topology.
func (i image) addTopology(layout *bpf.MPILibrary, comms mpichPool) {
	const function = "PMPI_Topo_test"
	found := i.explore(function, []x86.Value{comms.handle, result}, func(access x86.Access) bool {
		source, loaded := access.Address.Source()
		address, ok := source.InImage()
		layout.TopologyKeyval = address
		return access.Kind == x86.Compare && access.Value == x86.Constant(invalidKeyval) && loaded && ok
	})
	const someKeyval = directHandle | invalidKeyval
	i = i.assuming(x86.At(layout.TopologyKeyval), someKeyval)
	if kind, err := i.answer(function, comms.handle, through(through(fieldOf(comms.object)))); found && err == nil {
		layout.CommTopology, layout.TopologyValue = kind[0], kind[1]
	}
}

// addWindows finds a window's communicator, whose group MPI_Win_get_group reads.
func (i image) addWindows(layout *bpf.MPILibrary) {
	const function = "PMPI_Win_get_group"
	windows, err := i.pool(function, windowKind)
	localGroup := (layout.CommLocal + 4 + 7) &^ 7
	commIn := func(handle x86.Value, window pattern) (comm uint32) {
		i.explore(function, []x86.Value{handle, result}, func(access x86.Access) bool {
			offsets, ok := through(window)(access.Address)
			if ok = ok && access.Kind == x86.Load && offsets[1] == localGroup; ok {
				comm = offsets[0]
			}
			return ok
		})
		return comm
	}
	if err != nil {
		return
	}
	comm := commIn(windows.handle, fieldOf(windows.object))
	if windows.locate(windowKind, comm, func(handle x86.Value) uint64 { return uint64(commIn(handle, inImage)) }) == nil {
		layout.Windows, layout.WindowMembers = windows.MPIPool, comm
	}
}

// addRequests finds the status of a receive, and the receive that a persistent one was started as.
func (i image) addRequests(layout *bpf.MPILibrary) {
	const (
		function   = statusAccessor
		kindOffset = 8
		// These are of MPIR_Request_kind_t.
		receive, persistentReceive = 2, 4
	)
	requests, err := i.pool(function, requestKind)
	if err != nil {
		return
	}
	kind := requests.object.Plus(kindOffset)
	status := i.assuming(kind, receive).statusIn(requests.handle, fieldOf(requests.object))[0]
	// A request points to its completion counter, through which the function reads.
	const counterOffset = 16
	placeOfCounter := func(handle x86.Value) (place uint64) {
		i.explore(function, []x86.Value{handle, result, result.Plus(64)}, func(access x86.Access) bool {
			offsets, ok := through(inImage)(access.Address)
			if ok = ok && access.Kind == x86.Load && access.Size == 4 && offsets[1] == 0; ok {
				place = uint64(offsets[0])
			}
			return ok
		})
		return place
	}
	if status == 0 || requests.locate(requestKind, counterOffset, placeOfCounter) != nil {
		return
	}
	layout.Requests, layout.RequestStatus = requests.MPIPool, status
	const derivedType = directHandle | typeKind | 8 // A predefined one would be exchanged for an internal twin.
	if definition := i.definition("PMPI_Recv_init", x86.Constant(derivedType), x86.Constant(builtinHandle|commKind)); definition.Count != 0 {
		layout.Definition, layout.Definition.Comm = definition, status-8
	}
	started := i.assuming(kind, persistentReceive).statusIn(requests.handle, through(fieldOf(requests.object)))
	if started[1] == status {
		layout.RequestStarted = started[0]
	}
}
