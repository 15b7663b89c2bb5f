package cuda

import (
	"slices"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/probes/calls"
	"github.com/dmbpf/dmbpf/probes/gpucall"
	"github.com/dmbpf/dmbpf/trace"
)

// notReady is the answer of a query, not a failure.
const notReady = 600

// A decoder holds what one process has told CUDA.
type decoder struct {
	api     *API
	process trace.ProcessID
	threads map[int32]*thread
	// outages holds the driver's by action.
	outages [actions]calls.Outage
	contexts
	memory
	streams
	graphs
	downloads
	// ownDevice is the one GPU that NCCL works on: None before it is seen to, and Unknown where there are several.
	ownDevice int8
}

type thread struct {
	contextStack
	uploads
	// reached is when the last driver call of each action began.
	reached [actions]int64
	// lists holds the items of the call that began at listed.
	lists  [bpf.GPUGpuListLISTS][]uint64
	listed uint64
}

// A call is a record with what it takes to read it.
type call struct {
	*detail
	record *bpf.GPUGpuCall
	thread *thread
	event  trace.Event
}

func (c *call) argument(name string) uint64 { return c.Value(c.record, name) }

// Bind implements [calls.Decoder].
func (d *decoder) Bind(*calls.Library, uint64) error {
	if d.mappings.read == 0 {
		d.mappings.refresh(d.process.PID())
		d.mappings.next = 0
	}
	return nil
}

// Interrupted implements [calls.Decoder]. OutageOf has said it sooner.
func (*decoder) Interrupted(*calls.Row, int64) {}

// OutageOf implements [calls.Dependent].
func (d *decoder) OutageOf(row *calls.Row) *calls.Outage {
	if row.Wraps {
		return nil
	}
	return &d.outages[detailOf(row).action]
}

// missed reports whether a driver call with one of the actions may have gone unseen since then.
func (d *decoder) missed(then int64, actions ...action) bool {
	return slices.ContainsFunc(actions, func(a action) bool { return d.outages[a].Since(then) })
}

// Finish implements [calls.Decoder].
func (d *decoder) Finish(int64, *calls.Output) {
	if d.api.decoders[d.process] == d { // After an exec, it may be the next program's.
		delete(d.api.decoders, d.process)
	}
}

// Decode implements [calls.Decoder].
func (d *decoder) Decode(from *calls.Call, out *calls.Output) {
	c := call{detail: detailOf(from.Row), thread: keyed.Bounded(&d.threads, gpucall.MaxEntries, from.Event.Thread), event: from.Event}
	if c.thread.listed != from.Head.StartNs {
		c.thread.listed, c.thread.lists = from.Head.StartNs, [len(c.thread.lists)][]uint64{}
	}
	switch bpf.CallsRecordKind(from.Head.Kind) {
	case bpf.CallsRecordKindRECORD_DETAIL:
		c.thread.lists[from.Head.Notes] = appendWords(c.thread.lists[from.Head.Notes], from.Record)
		return
	case bpf.CallsRecordKindRECORD_UNFINISHED:
		if c.action == transfer {
			c.event.Role, c.event.Bytes, c.event.Device = max(c.role, trace.Copy), trace.Unknown, trace.Unknown
		}
		out.Events = append(out.Events, c.event)
		return
	}
	c.record = bpf.View[bpf.GPUGpuCall](from.Record)
	if !from.Row.Wraps {
		c.thread.reached[c.action] = c.event.Posted
	} else if d.passedOn(&c) {
		return
	}
	c.thread.inCUDA += c.event.Duration
	if d.began == 0 {
		d.began, d.fromBirth = c.event.Posted, out.Registry.Process(d.process).FromBirth
	}
	if c.event.Result != 0 && c.event.Result != notReady {
		c.event.Flags |= trace.Failed
	}
	if c.streamed {
		c.event.Stream, c.event.Device = c.stream(), d.currentDevice(c.thread, c.event.End)
	}
	if c.action == transfer {
		d.decodeTransfer(&c, out)
		return
	}
	own := len(out.Events)
	out.Events = append(out.Events, c.event)
	if c.event.Result == 0 || c.action == endCapture {
		d.apply(&c, own, out)
	}
}

// passedOn reports whether the driver's call stands for this one of the runtime, in the history or in an estimate.
func (d *decoder) passedOn(c *call) bool {
	succeeded := c.event.Result == 0
	if succeeded && c.action == setContext {
		d.nameContext(d.currentContext(c.thread, c.event.End), c.argument("device"))
	}
	return c.thread.reached[c.action] >= c.event.Posted || succeeded && d.missed(c.event.Posted, c.action)
}

// The handles of the two default streams.
const (
	legacyStream    = 1
	perThreadStream = 2
)

func (c *call) stream() uint64 {
	stream := c.argument("stream")
	if c.Has("config") {
		stream = c.record.Field[0]
	}
	if stream == 0 && c.perThread {
		return perThreadStream
	}
	return stream
}

// apply follows a call that moves nothing itself, and whose event is out.Events[own].
func (d *decoder) apply(c *call, own int, out *calls.Output) {
	switch c.action {
	case allocate:
		d.allocate(c)
	case release:
		d.forget(c.argument("pointer"), max(c.argument("bytes"), 1))
	case createContext, setContext, pushContext, popContext:
		d.switchContext(c)
	case syncContext, syncStream, syncEvent:
		d.synchronize(c, out)
	case destroyStream, recordEvent, waitEvent:
		d.order(c)
	case beginCapture, endCapture, copyGraph, editGraph, destroyGraph:
		d.changeGraph(c)
	case launchGraph:
		d.replayed = c.event.End
		d.replay(c, own, out)
	}
}
