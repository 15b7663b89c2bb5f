package nccl

import (
	"strings"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes/calls"
	"github.com/dmbpf/dmbpf/probes/gpucall"
	"github.com/dmbpf/dmbpf/trace"
)

// A family is a line of the table: functions with the same arguments.
type family struct {
	names     string
	arguments string
	role      trace.Role
	// perRank is true where the count is one rank's share of the size that nccl-tests reports.
	perRank bool
	// synchronizing marks a collective that ends nowhere before all have begun it, unless it is empty.
	synchronizing bool
	// nests is 1 where it opens a group, and -1 where it closes one.
	nests int
}

// A collective also has a form whose name ends in Config, with one more argument at the end.
var table = []family{
	{names: "ncclAllReduce", arguments: "- - count type - comm stream", role: trace.Collective, synchronizing: true},
	{names: "ncclReduce", arguments: "- - count type - peer comm stream", role: trace.Collective},
	{names: "ncclBroadcast", arguments: "- - count type peer comm stream", role: trace.Collective},
	{names: "ncclBcast", arguments: "- count type peer comm stream", role: trace.Collective},
	{names: "ncclAllGather ncclAlltoAll", arguments: "- - count type comm stream", role: trace.Collective, perRank: true, synchronizing: true},
	{names: "ncclReduceScatter", arguments: "- - count type - comm stream", role: trace.Collective, perRank: true, synchronizing: true},
	{names: "ncclGather ncclScatter", arguments: "- - count type peer comm stream", role: trace.Collective, perRank: true},
	{names: "ncclSend", arguments: "- count type peer comm stream", role: trace.Send},
	{names: "ncclRecv", arguments: "- count type peer comm stream", role: trace.Receive},
	{names: "ncclPutSignal", arguments: "- count type peer - - - - - comm stream", role: trace.Put},
	{names: "ncclSignal", arguments: "peer - - - comm stream"},
	{names: "ncclWaitSignal", arguments: "- - comm stream"},

	{names: "ncclGroupStart", nests: 1},
	{names: "ncclGroupEnd", nests: -1},
	{names: "ncclGroupSimulateEnd", arguments: "simulation", nests: -1},

	// The id is passed by value, on the stack.
	{names: "ncclCommInitRank ncclCommInitRankConfig", arguments: "made - - - - - id - - -"},
	{names: "ncclCommInitRankScalable ncclCommInitAll", arguments: "made"},
	{names: "ncclCommSplit ncclCommShrink", arguments: "- - - made"},
	{names: "ncclCommGrow", arguments: "- - - - made"},
	{names: "ncclCommDestroy ncclCommAbort", arguments: "freed"},
}

var pointers = gpucall.Pointers{
	"comm": {bpf.GPUGpuMeaningGPU_OBJECT},
	"made": {bpf.GPUGpuMeaningGPU_OUT, bpf.GPUGpuMeaningGPU_OBJECT},
}

// typeSizes is indexed by ncclDataType_t.
var typeSizes = [...]uint64{1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1}

// A detail is a row's part for the decoder.
type detail struct {
	family
	gpucall.Signature
	layout layout
}

func detailOf(row *calls.Row) *detail { return row.Detail.(*detail) }

// rowsFor returns the table's rows by symbol. They carry the layout, since one process may hold several versions of NCCL.
func rowsFor(l layout) map[string]*calls.Row {
	rows := map[string]*calls.Row{}
	for _, f := range table {
		d := &detail{f, gpucall.NewSignature(f.arguments), l}
		for name := range strings.FieldsSeq(f.names) {
			if rows[name] = d.row(name); f.role == trace.Collective {
				rows[name+"Config"] = d.row(name + "Config")
			}
		}
	}
	return rows
}

func (d *detail) row(name string) *calls.Row {
	row := d.Row(name, pointers)
	row.Detail, row.Starts = d, strings.HasPrefix(name, "ncclCommInit")
	row.Essential = d.Has("made") || d.Has("freed")
	if d.nests == 0 {
		row.Never = ^trace.Roles(1<<trace.Call | 1<<d.role)
	}
	if d.layout.rank != 0 {
		gpucall.SetField(row, d.layout.rank-hashBytes, fieldBytes)
	}
	return row
}
