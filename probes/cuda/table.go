package cuda

import (
	"regexp"
	"strings"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes/calls"
	"github.com/dmbpf/dmbpf/probes/gpucall"
	"github.com/dmbpf/dmbpf/trace"
)

// An action is what a function does. A runtime call has reached the driver once a driver call inside it has the same.
type action uint8

const (
	initialise action = iota
	transfer
	launch
	allocate
	release
	createContext
	setContext
	pushContext
	popContext
	syncContext
	syncStream
	syncEvent
	destroyStream
	recordEvent
	waitEvent
	beginCapture
	endCapture
	copyGraph
	editGraph
	destroyGraph
	launchGraph
	actions
)

// A family is a line of a table: functions with the same arguments.
type family struct {
	symbols   string
	arguments string
	action    action
	// role is a transfer's, where the function alone decides it.
	role trace.Role
	// place is where an allocation lies.
	place place
	// element is the size of what a memset counts, where that is not a byte.
	element uint64
	// twin adds the functions whose names end in Async, and that take a stream last.
	twin bool
}

var pointers = gpucall.Pointers{
	"out":    {bpf.GPUGpuMeaningGPU_OUT},
	"config": {bpf.GPUGpuMeaningGPU_OBJECT}, "properties": {bpf.GPUGpuMeaningGPU_OBJECT}, "pitch": {bpf.GPUGpuMeaningGPU_OBJECT},
	"operations": {bpf.GPUGpuMeaningGPU_STRUCTURES},
	"copies":     {bpf.GPUGpuMeaningGPU_COPIES}, "sizes": {bpf.GPUGpuMeaningGPU_COPIES + 1},
	"dsts": {bpf.GPUGpuMeaningGPU_COPIES + 2}, "srcs": {bpf.GPUGpuMeaningGPU_COPIES + 3},
	"places": {bpf.GPUGpuMeaningGPU_PLACES}, "locations": {bpf.GPUGpuMeaningGPU_PLACES + 1}, "firsts": {bpf.GPUGpuMeaningGPU_PLACES + 2},
}

// fields holds the offset of the one word that matters behind an argument: a launch's stream, an allocation's location.
var fields = map[string]uint32{"config": 32, "properties": 8, "pitch": 0}

// A detail is a row's part for the decoder.
type detail struct {
	family
	gpucall.Signature
	// structure is set where the function takes its transfers as structures.
	structure *structure
	// perThread is true where stream 0 stands for the calling thread's own.
	perThread bool
	streamed  bool
}

func detailOf(row *calls.Row) *detail { return row.Detail.(*detail) }

var version = regexp.MustCompile(`(_v\d)?$`)

// rowsOf returns a row for each symbol of the tables. A library has at most one of a function's two per-thread forms.
func rowsOf(runtime bool, tables ...[]family) map[string]*calls.Row {
	rows := map[string]*calls.Row{}
	add := func(f family, symbol, arguments string) {
		for _, suffix := range []string{"", "_ptds", "_ptsz"} {
			d := &detail{family: f, Signature: gpucall.NewSignature(arguments), perThread: suffix != ""}
			rows[symbol+suffix] = d.row(version.ReplaceAllString(symbol, ""), runtime)
		}
	}
	for _, table := range tables {
		for _, f := range table {
			for symbol := range strings.FieldsSeq(f.symbols) {
				if add(f, symbol, f.arguments); f.twin {
					add(f, version.ReplaceAllString(symbol, "Async$1"), f.arguments+" stream")
				}
			}
		}
	}
	return rows
}

func (d *detail) row(name string, runtime bool) *calls.Row {
	row := d.Row(name, pointers)
	row.Detail, row.Wraps, row.Starts = d, runtime, d.action == initialise
	for i, argument := range d.Signature {
		if offset, ok := fields[argument]; ok {
			gpucall.SetField(row, offset, 8)
		}
		if s := structures[argument]; s != nil {
			d.structure, row.Traits, row.At[bpf.GPUGpuMeaningGPU_STRUCTURES+1] = s, s.size, uint8(i+1)
		}
	}
	d.streamed = d.action == transfer || d.Has("stream") || d.Has("config")
	// The runtime's hot calls are nearly always passed over for the driver's.
	row.Polls = strings.HasSuffix(name, "Query") || runtime && (d.action == launch || d.action == setContext)
	row.Essential = d.action == beginCapture || d.action == endCapture || strings.HasPrefix(name, "cuCtxCreate")
	row.Never = d.never()
	return row
}

func (d *detail) never() trace.Roles {
	const gpuRoles = 1<<trace.HostToDevice | 1<<trace.DeviceToHost | 1<<trace.DeviceToDevice | 1<<trace.HostToHost | 1<<trace.Copy | 1<<trace.Fill
	const always = 1<<trace.Call | 1<<trace.Complete
	switch {
	case d.action == launchGraph:
		return 0
	case d.action != transfer:
		return ^trace.Roles(always)
	case d.role != trace.Call:
		return ^trace.Roles(always | 1<<d.role)
	}
	return ^trace.Roles(always | gpuRoles)
}
