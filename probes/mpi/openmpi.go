package mpi

import (
	"errors"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes/x86"
)

const (
	openMPIProcNull = -2
	cachedReceive   = "mca_pml_ob1_recvreq"
)

// An ob1 is what matters of Open MPI's own point-to-point layer, which version 4 keeps in a plug-in.
type ob1 struct {
	cachedReceive uint64
	definition    bpf.MPIDefinition
}

func (i image) ob1() ob1 {
	return ob1{i.symbols[cachedReceive].Address, i.definition("mca_pml_ob1_irecv_init", x86.Argument(2), x86.Argument(5))}
}

// openMPILayout reads a library whose handles point to their objects.
func (i image) openMPILayout() (bpf.MPILibrary, error) {
	object := x86.Argument(0)
	field := fieldOf(object)
	typeSize, typeErr := i.answer("PMPI_Type_size_x", object, field)
	rank, rankErr := i.answer("PMPI_Comm_rank", object, field)
	size, sizeErr := i.answer("PMPI_Comm_size", object, through(field))
	remoteSize, remoteErr := i.answer("PMPI_Comm_remote_size", object, through(field))
	// Without these, only neighbourhood collectives or windows stay unknown.
	inDegree, _ := i.answer("mca_topo_base_dist_graph_neighbors_count", object, through(through(field)))
	windowGroup, _ := i.answer("ompi_win_group", object, field)
	const inDegreeOffset = 48
	if inDegree[2] != inDegreeOffset {
		inDegree[0] = 0
	}
	return bpf.MPILibrary{
		Family:   uint32(bpf.MPIFamilyFAMILY_OPEN_MPI),
		TypeSize: typeSize[0], CommRank: rank[0], CommLocal: size[0], GroupSize: size[1], CommRemote: remoteSize[0],
		CommTopology: inDegree[0], TopologyValue: inDegree[1], WindowMembers: windowGroup[0],
		RequestStatus: i.statusIn(object, field)[0], Definition: i.ob1().definition,

		NoOp:             i.variable("ompi_mpi_op_no_op"),
		EmptyRequest:     i.variable("ompi_request_empty"),
		EmptySendRequest: i.variable("ompi_request_empty_send"),
		FreeReceives:     i.variable("mca_pml_base_recv_requests"),
		CachedReceive:    i.variable(cachedReceive),
		SelectedPml:      i.variable("mca_pml_base_selected_component"),
	}, errors.Join(typeErr, rankErr, sizeErr, remoteErr)
}
