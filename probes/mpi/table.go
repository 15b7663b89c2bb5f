package mpi

import (
	"slices"
	"strings"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes/calls"
	"github.com/dmbpf/dmbpf/trace"
)

// A form is a variant of a function that the standard derives by a rule.
type form uint8

const (
	// nonblocking is MPI_Isend for MPI_Send: a request takes the place of the status.
	nonblocking form = 1 << iota
	// persistent is MPI_Send_init.
	persistent
	// large is MPI_Send_c, for each of the other forms too.
	large

	allForms = nonblocking | persistent | large
)

// A family is a line of the table: functions with the same arguments.
type family struct {
	names string
	// arguments names each argument as the meanings do, or "-". Those after the last one needed are left out.
	arguments string
	role      trace.Role
	shape     bpf.MPIShape
	forms     form
	// synchronizing marks a collective that nobody leaves before all have entered, unless it is empty.
	synchronizing bool
}

var meanings = map[string]bpf.MPIMeaning{
	"buffer": bpf.MPIMeaningARG_BUFFER, "count": bpf.MPIMeaningARG_COUNT, "counts": bpf.MPIMeaningARG_COUNTS,
	"type": bpf.MPIMeaningARG_TYPE, "types": bpf.MPIMeaningARG_TYPES,
	"rcount": bpf.MPIMeaningARG_RECEIVE_COUNT, "rcounts": bpf.MPIMeaningARG_RECEIVE_COUNTS,
	"rtype": bpf.MPIMeaningARG_RECEIVE_TYPE, "rtypes": bpf.MPIMeaningARG_RECEIVE_TYPES,
	"peer": bpf.MPIMeaningARG_PEER, "tag": bpf.MPIMeaningARG_TAG,
	"source": bpf.MPIMeaningARG_SOURCE, "rtag": bpf.MPIMeaningARG_RECEIVE_TAG,
	"comm": bpf.MPIMeaningARG_COMM, "window": bpf.MPIMeaningARG_WINDOW, "op": bpf.MPIMeaningARG_OP,
	"status": bpf.MPIMeaningARG_STATUS, "request": bpf.MPIMeaningARG_REQUEST, "message": bpf.MPIMeaningARG_MESSAGE,
	"flag": bpf.MPIMeaningARG_FLAG, "index": bpf.MPIMeaningARG_INDEX, "done": bpf.MPIMeaningARG_DONE_COUNT,
	"partitions": bpf.MPIMeaningARG_PARTITIONS,
}

const (
	plain            = bpf.MPIShapeSHAPE_PLAIN
	gather           = bpf.MPIShapeSHAPE_GATHER
	scatter          = bpf.MPIShapeSHAPE_SCATTER
	alltoall         = bpf.MPIShapeSHAPE_ALLTOALL
	neighborAlltoall = bpf.MPIShapeSHAPE_NEIGHBOR_ALLTOALL
	reduceScatter    = bpf.MPIShapeSHAPE_REDUCE_SCATTER
	fileAccess       = bpf.MPIShapeSHAPE_FILE
	probe            = bpf.MPIShapeSHAPE_PROBE
	start            = bpf.MPIShapeSHAPE_START
	complete         = bpf.MPIShapeSHAPE_COMPLETE
	freeComm         = bpf.MPIShapeSHAPE_FREE_COMM
)

var table = []family{
	{"Send Bsend Ssend Rsend", "- count type peer tag comm", trace.Send, plain, allForms, false},
	{"Recv", "- rcount rtype source rtag comm status", trace.Receive, plain, allForms, false},
	{"Mrecv", "- rcount rtype message status", trace.Receive, plain, nonblocking | large, false},
	{"Sendrecv", "- count type peer tag - rcount rtype source rtag comm status", trace.Send, plain, nonblocking | large, false},
	{"Sendrecv_replace", "- count,rcount type,rtype peer tag source rtag comm status", trace.Send, plain, nonblocking | large, false},
	{"Psend_init", "- partitions count type peer tag comm - request", trace.Send, plain, 0, false},
	{"Precv_init", "- partitions rcount rtype source rtag comm - request", trace.Receive, plain, 0, false},
	{"Probe", "source rtag comm status", trace.Call, probe, 0, false},
	{"Iprobe", "source rtag comm flag status", trace.Call, probe, 0, false},
	{"Mprobe", "source rtag comm message status", trace.Call, probe, 0, false},
	{"Improbe", "source rtag comm flag message status", trace.Call, probe, 0, false},

	{"Start", "request", trace.Call, start, 0, false},
	{"Startall", "count request", trace.Call, start, 0, false},
	{"Wait", "request status", trace.Call, complete, 0, false},
	{"Test", "request flag status", trace.Call, complete, 0, false},
	{"Waitall", "count request status", trace.Call, complete, 0, false},
	{"Testall", "count request flag status", trace.Call, complete, 0, false},
	{"Waitany", "count request index status", trace.Call, complete, 0, false},
	{"Testany", "count request index flag status", trace.Call, complete, 0, false},
	{"Waitsome Testsome", "count request done index status", trace.Call, complete, 0, false},

	{"Barrier", "comm", trace.Collective, plain, nonblocking | persistent, true},
	{"Bcast", "- count type peer comm", trace.Collective, plain, allForms, false},
	{"Reduce", "- - count type - peer comm", trace.Collective, plain, allForms, false},
	{"Allreduce", "- - count type - comm", trace.Collective, plain, allForms, true},
	{"Scan Exscan", "- - count type - comm", trace.Collective, plain, allForms, false},
	{"Reduce_scatter", "- - counts type - comm", trace.Collective, reduceScatter, allForms, false},
	{"Reduce_scatter_block", "- - count type - comm", trace.Collective, reduceScatter, allForms, true},
	{"Gather", "buffer count type - rcount rtype peer comm", trace.Collective, gather, allForms, false},
	{"Gatherv", "buffer count type - rcounts - rtype peer comm", trace.Collective, gather, allForms, false},
	{"Allgather", "buffer count type - rcount rtype comm", trace.Collective, gather, allForms, true},
	{"Allgatherv", "buffer count type - rcounts - rtype comm", trace.Collective, gather, allForms, false},
	{"Scatter", "- count type - rcount rtype peer comm", trace.Collective, scatter, allForms, false},
	{"Scatterv", "- counts - type - rcount rtype peer comm", trace.Collective, scatter, allForms, false},
	{"Alltoall", "buffer count type - rcount rtype comm", trace.Collective, alltoall, allForms, true},
	{"Alltoallv", "buffer counts - type - rcounts - rtype comm", trace.Collective, alltoall, allForms, false},
	{"Alltoallw", "buffer counts - types - rcounts - rtypes comm", trace.Collective, alltoall, allForms, false},
	{"Neighbor_allgather", "- count type - - - comm", trace.Collective, plain, allForms, false},
	{"Neighbor_allgatherv", "- count type - - - - comm", trace.Collective, plain, allForms, false},
	{"Neighbor_alltoall", "- count type - - - comm", trace.Collective, neighborAlltoall, allForms, false},
	{"Neighbor_alltoallv", "- counts - type - - - - comm", trace.Collective, neighborAlltoall, allForms, false},
	{"Neighbor_alltoallw", "- counts - types - - - - comm", trace.Collective, neighborAlltoall, allForms, false},

	{"Put", "- count type peer - - - window", trace.Put, plain, large, false},
	{"Rput", "- count type peer - - - window request", trace.Put, plain, large, false},
	{"Get", "- count type peer - - - window", trace.Get, plain, large, false},
	{"Rget", "- count type peer - - - window request", trace.Get, plain, large, false},
	{"Accumulate", "- count type peer - - - op window", trace.Put, plain, large, false},
	{"Raccumulate", "- count type peer - - - op window request", trace.Put, plain, large, false},
	{"Get_accumulate", "- count type - rcount rtype peer - - - op window", trace.Put, plain, large, false},
	{"Rget_accumulate", "- count type - rcount rtype peer - - - op window request", trace.Put, plain, large, false},
	{"Fetch_and_op", "- - type,rtype peer - op window", trace.Put, plain, 0, false},
	{"Compare_and_swap", "- - - type,rtype peer - window", trace.Put, plain, 0, false},
	{"Win_fence Win_lock_all", "- window", trace.Call, plain, 0, false},
	{"Win_lock", "- peer - window", trace.Call, plain, 0, false},
	{"Win_unlock Win_flush Win_flush_local", "peer window", trace.Call, plain, 0, false},
	{"Win_post Win_start", "- - window", trace.Call, plain, 0, false},
	{"Win_complete Win_wait Win_test Win_sync Win_unlock_all Win_flush_all Win_flush_local_all", "window", trace.Call, plain, 0, false},

	{"File_read File_read_all File_read_shared File_read_ordered", "- - count type status", trace.FileRead, fileAccess, nonblocking | large, false},
	{"File_read_at File_read_at_all", "- - - count type status", trace.FileRead, fileAccess, nonblocking | large, false},
	{"File_read_all_begin File_read_ordered_begin", "- - count type", trace.FileRead, fileAccess, large, false},
	{"File_read_at_all_begin", "- - - count type", trace.FileRead, fileAccess, large, false},
	{"File_write File_write_all File_write_shared File_write_ordered", "- - count type status", trace.FileWrite, fileAccess, nonblocking | large, false},
	{"File_write_at File_write_at_all", "- - - count type status", trace.FileWrite, fileAccess, nonblocking | large, false},
	{"File_write_all_begin File_write_ordered_begin", "- - count type", trace.FileWrite, fileAccess, large, false},
	{"File_write_at_all_begin", "- - - count type", trace.FileWrite, fileAccess, large, false},

	{"Comm_free Comm_disconnect Win_free", "comm", trace.Call, freeComm, 0, false},
	// These move none of the program's data, but they take time, and some call the functions above.
	{`Init Init_thread Session_init Finalize Abort Cancel Comm_dup Comm_split Comm_split_type Comm_create Comm_create_group
	  Cart_create Cart_sub Graph_create Dist_graph_create Dist_graph_create_adjacent Intercomm_create Intercomm_merge
	  Win_create Win_create_dynamic Win_allocate Win_allocate_shared File_open File_close File_delete File_sync
	  File_set_view File_set_size File_get_size File_set_info File_set_atomicity File_preallocate File_seek
	  File_seek_shared File_get_position_shared File_read_all_end File_read_at_all_end File_read_ordered_end
	  File_write_all_end File_write_at_all_end File_write_ordered_end`, "", trace.Call, plain, 0, false},
}

// A detail is what the decoder needs to know about a row.
type detail struct {
	family
	// sends and receives say which sides it has.
	sends, receives bool
	hasPeer         bool
	matched         bool
	hasRequest      bool
	persistent      bool
}

// rows holds every function by its name without "MPI_".
var rows = func() map[string]*calls.Row {
	all := map[string]*calls.Row{}
	for _, f := range table {
		for name := range strings.FieldsSeq(f.names) {
			for variant, arguments := range f.variants(name) {
				all[variant] = f.row(variant, arguments)
				if f.forms&large != 0 {
					all[variant+"_c"] = f.row(variant+"_c", arguments)
				}
			}
		}
	}
	return all
}()

func (f family) variants(name string) map[string]string {
	variants := map[string]string{name: f.arguments}
	withoutStatus := strings.TrimSuffix(f.arguments, " status")
	if f.forms&nonblocking != 0 {
		immediate := "I" + strings.ToLower(name)
		if verb, ok := strings.CutPrefix(name, "File_"); ok {
			immediate = "File_i" + verb
		}
		variants[immediate] = withoutStatus + " request"
	}
	if f.forms&persistent != 0 && f.role == trace.Collective {
		variants[name+"_init"] = withoutStatus + " - request"
	} else if f.forms&persistent != 0 {
		variants[name+"_init"] = withoutStatus + " request"
	}
	return variants
}

func (f family) row(name, signature string) *calls.Row {
	arguments := strings.Fields(signature)
	row := &calls.Row{
		Name: "MPI_" + name, Arguments: len(arguments), Shape: uint8(f.shape),
		EntryOnly: f.shape == freeComm, Essential: f.shape == freeComm,
		Starts: strings.HasPrefix(name, "Init") || name == "Session_init",
		Nests:  strings.HasPrefix(name, "File_"),
		Polls:  strings.HasPrefix(name, "Test") || slices.Contains([]string{"Iprobe", "Improbe", "Win_test"}, name),
	}
	for i, argument := range arguments {
		for word := range strings.SplitSeq(argument, ",") {
			if meaning, ok := meanings[word]; ok {
				row.At[meaning] = uint8(i + 1)
			}
		}
	}
	has := func(word string) bool { return row.At[meanings[word]] != 0 }
	row.Never = ^f.roles(has)
	row.Seldom = f.arguments == "" || f.shape == fileAccess || has("window") || strings.HasPrefix(f.names, "Neighbor") ||
		f.role == trace.Collective && has("request") || strings.Contains(name, "_init") || strings.HasSuffix(name, "_c")
	if strings.HasSuffix(name, "_c") || has("partitions") {
		row.Traits |= uint16(bpf.MPITraitTRAIT_LARGE_COUNT)
	}
	if has("type") && !has("count") && !has("counts") {
		row.Traits |= uint16(bpf.MPITraitTRAIT_ONE_ELEMENT)
	}
	row.Detail = &detail{
		family: f, sends: f.role != trace.Call && f.role != trace.Receive, receives: f.role != trace.Collective && has("rtype"),
		hasPeer: has("peer"), matched: has("message"), hasRequest: has("request"), persistent: f.role != trace.Call && strings.Contains(name, "_init"),
	}
	return row
}

// roles returns what a call's events can do, be it only by completing another's request.
func (f family) roles(has func(word string) bool) trace.Roles {
	roles, receiving := trace.RolesOf(trace.Call, f.role), trace.RolesOf(trace.PostReceive, trace.Receive)
	switch {
	case f.shape == start:
		return roles | receiving | trace.RolesOf(trace.Send, trace.Collective)
	case f.shape == complete:
		return roles | trace.RolesOf(trace.Receive, trace.FileRead, trace.Complete)
	case f.role == trace.Put && has("rtype"):
		return roles | trace.RolesOf(trace.Get)
	case f.role != trace.Collective && has("rtype") || has("message"):
		return roles | receiving
	}
	return roles
}
