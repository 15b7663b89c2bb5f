// Package calls traces the functions of any API with uprobes. An [API] brings a
// table of functions and a decoder; this package finds the libraries, places
// the probes, holds the budget and reads the records.
package calls

import (
	"github.com/cilium/ebpf"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes/elffile"
	"github.com/dmbpf/dmbpf/trace"
)

// An API is one family of traced functions.
type API interface {
	// Name is how events and --only call it.
	Name() string
	// Layer orders it among the APIs whose calls can lie inside each other. No two share one.
	Layer() bpf.CallsLayer
	// Inspect returns what a file holds of the API, or nil. It needs no privilege.
	Inspect(file *elffile.File) *Library
	// Load loads the API's program, the first time that a process maps one of its libraries.
	Load(load func(spec *ebpf.CollectionSpec, objects any) error) (*ebpf.Program, error)
	// NewDecoder is called for each process that maps one of its libraries.
	NewDecoder(process trace.ProcessID) Decoder
	// Close releases what Load made.
	Close()
}

// A Row describes a traced function.
type Row struct {
	// Name is the documented name. Rows of one name are one op.
	Name      string
	Arguments int
	// Shape, Traits and At are for the API's BPF decoder; see struct function.
	Shape  uint8
	Traits uint16
	At     [len(bpf.CallsFunction{}.At)]uint8
	// EntryOnly marks a function whose return tells nothing. It has one probe, and no duration.
	EntryOnly bool
	// NeverUnwinds allows a return probe: no exception or stack switch can pass through the call.
	NeverUnwinds bool
	// Wraps marks a function that calls others of its API, and so has the layer before the API's.
	Wraps bool
	// Starts marks the library's initialisation, before which it moves no data.
	Starts bool
	// Polls marks a function that is mostly called in vain, and is the first to be sampled.
	Polls bool
	// Seldom marks a function that few jobs call often. That only makes sampling the others quicker to begin.
	Seldom bool
	// Essential marks a function that is never sampled, because decoding others depends on it.
	Essential bool
	// Nests marks a function inside which the library calls traced functions of the same layer.
	Nests bool
	// Never is what no call of it does; see [trace.Op].
	Never trace.Roles
	// Detail is for the API's Go decoder.
	Detail any
}

// A Function is a [Row] as one file defines it.
type Function struct {
	*Row
	Address uint64
	// NullPeer, if set, is the peer that makes the function return at once. An
	// exit that tests for it gets no probe, which every other call would pay for too.
	NullPeer *int32
	// Forwards, if set, says whether a tail call to an imported function may reach
	// the program's own code, such as an error handler that throws. Any other tail call gets a
	// return probe from there on, which is the only way to see it end.
	Forwards func(imported string) bool
}

// A Library is what one file holds of an API.
type Library struct {
	// Description says what it is, such as "Open MPI".
	Description string
	Functions   []Function
	// Problem, if set, says what cannot be decoded and why.
	Problem string
	// Detail is for the API's decoder.
	Detail any
}

// A Decoder turns one process's records into events. Its methods never run at the same time.
type Decoder interface {
	// Bind says that the process has mapped a library at bias, and is called before any probe is placed in it.
	Bind(library *Library, bias uint64) error
	// Decode appends the events of one record to out.
	Decode(call *Call, out *Output)
	// Interrupted says that calls of row may have been missed up to the given time.
	Interrupted(row *Row, until int64)
	// Finish is called after the last record, to report what is left open and let go.
	Finish(now int64, out *Output)
}

// A Call is one record. It is valid only during [Decoder.Decode].
type Call struct {
	Head *bpf.CallsRecord
	// Record is the whole record, for [bpf.View].
	Record []byte
	Row    *Row
	// Event is the call with all that every API shares. It moves nothing, and is not marked as failed.
	Event trace.Event
	// Sampled is true for a call that was seen in a window, with gaps around it.
	Sampled bool
	// Dropped is true for a call whose events stay out of the history, as if it had had no probe.
	Dropped bool
	// Unscaled is set by a decoder where no estimate may stand for events like this record's.
	Unscaled bool
}

// An Output is where decoders put the history.
type Output struct {
	trace.Batch
	Registry Registry
	comms    map[trace.CommID]bool
}

// A Registry knows the traced processes.
type Registry interface {
	Process(id trace.ProcessID) trace.Process
	SetRank(id trace.ProcessID, rank int32) (row trace.Process, changed bool)
	IsLauncher(id trace.ProcessID) bool
	JoinWorld(id trace.ProcessID, rank int32, world uint64) trace.Process
}

// Add appends a copy of an event, and returns that to be filled in before the next is added.
func (o *Output) Add(event *trace.Event) *trace.Event {
	o.Events = append(o.Events, *event)
	return &o.Events[len(o.Events)-1]
}

// SetRank records the world rank that a process's library gives it.
func (o *Output) SetRank(process trace.ProcessID, rank int32) {
	if row, changed := o.Registry.SetRank(process, rank); changed {
		o.Processes = append(o.Processes, row)
	}
}

// JoinWorld gives a process that no launcher numbered its rank in a job that its library knows of.
func (o *Output) JoinWorld(process trace.ProcessID, rank int32, world uint64) {
	o.Processes = append(o.Processes, o.Registry.JoinWorld(process, rank, world))
}

// maxComms bounds the memory of communicators. Past it, a known one is merely listed again.
const maxComms = 1 << 16

// AddComm puts a communicator into the history, unless it is there already.
func (o *Output) AddComm(comm trace.Comm) {
	if o.comms == nil || len(o.comms) == maxComms {
		o.comms = map[trace.CommID]bool{}
	}
	if !o.comms[comm.ID] {
		o.comms[comm.ID] = true
		o.Comms = append(o.Comms, comm)
	}
}
