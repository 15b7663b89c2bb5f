package nccl

import (
	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/probes/calls"
	"github.com/dmbpf/dmbpf/probes/follow"
	"github.com/dmbpf/dmbpf/probes/gpucall"
	"github.com/dmbpf/dmbpf/trace"
)

const (
	// inProgress is the answer of a communicator that does not block, not a failure.
	inProgress = 7
	// maxGrouped bounds the transfers that wait for the end of their group. Later ones count at once.
	maxGrouped = 1 << 16
)

// A decoder holds one process's communicators and open groups.
type decoder struct {
	api       *API
	process   trace.ProcessID
	worldSize int32
	comms     map[sighting]comm
	// uniqueIDs identifies by address the communicators of versions that have no hash.
	uniqueIDs map[uint64]trace.CommID
	freed     uint64
	groups    map[int32]*group
	// nesting is the outage of the calls that open and close groups.
	nesting calls.Outage
}

// A group holds a thread's transfers until its outermost end launches them.
type group struct {
	depth     int
	opened    int64
	transfers []transfer
}

// A transfer's peer is still the communicator's rank.
type transfer struct {
	trace.Event
	comm comm
}

func newDecoder(api *API, process trace.ProcessID) *decoder {
	return &decoder{api: api, process: process, worldSize: follow.WorldSize(process.PID())}
}

// Bind implements [calls.Decoder].
func (*decoder) Bind(*calls.Library, uint64) error { return nil }

// Interrupted implements [calls.Decoder]. OutageOf has said it sooner.
func (*decoder) Interrupted(*calls.Row, int64) {}

// OutageOf implements [calls.Dependent].
func (d *decoder) OutageOf(row *calls.Row) *calls.Outage {
	if detailOf(row).nests != 0 {
		return &d.nesting
	}
	return d.api.CUDA.Outage(d.process)
}

// Finish implements [calls.Decoder].
func (d *decoder) Finish(now int64, out *calls.Output) {
	for _, g := range d.groups {
		d.settle(g, now, out)
	}
}

// Decode implements [calls.Decoder].
func (d *decoder) Decode(call *calls.Call, out *calls.Output) {
	row, event := detailOf(call.Row), call.Event
	g := keyed.Bounded(&d.groups, gpucall.MaxEntries, event.Thread)
	d.settle(g, event.End, out)
	if event.Result != 0 && event.Result != inProgress {
		event.Flags |= trace.Failed
	}
	if event.Flags.Has(trace.Unfinished) {
		out.Events = append(out.Events, undecoded(event, row))
		return
	}
	record := bpf.View[bpf.GPUGpuCall](call.Record)
	event.Stream = row.Value(record, "stream")
	switch {
	case row.nests != 0:
		out.Events = append(out.Events, event)
		d.nest(g, row, &event, out)
		return
	case event.Flags.Has(trace.Failed):
		event = undecoded(event, row)
	case row.Has("made"):
		d.created(row, record, g.depth > 0, out)
	case row.Has("freed"):
		d.destroyed(row.Value(record, "freed"))
	default:
		t := d.describe(event, row, record, out)
		if row.role == trace.Call || g.depth == 0 || len(g.transfers) == maxGrouped {
			d.launch(t, out)
			return
		}
		g.transfers = append(g.transfers, t)
		event.Comm, event.Device = t.Comm, t.Device
	}
	out.Events = append(out.Events, event)
}

// undecoded is for a call whose communicator was not read, because it failed or was not seen to end.
func undecoded(event trace.Event, row *detail) trace.Event {
	if event.Role = row.role; row.Has("comm") {
		event.Device = trace.Unknown
	}
	if row.Has("peer") {
		event.Peer = trace.Unknown
	}
	return event
}

func (d *decoder) describe(event trace.Event, row *detail, record *bpf.GPUGpuCall, out *calls.Output) transfer {
	c := d.commOf(row, record, out)
	event.Role, event.Comm, event.Device = row.role, c.id, c.device
	if row.Has("peer") {
		event.Peer = int32(row.Value(record, "peer"))
	}
	if row.role == trace.Call {
		return transfer{event, c}
	}
	event.Flags |= trace.Async
	event.Bytes = trace.Unknown
	if kind := uint32(row.Value(record, "type")); int(kind) < len(typeSizes) && (!row.perRank || c.size > 0) {
		if event.Bytes = int64(row.Value(record, "count") * typeSizes[kind]); row.perRank {
			event.Bytes *= int64(c.size)
		}
	}
	if row.synchronizing && event.Bytes > 0 {
		event.Flags |= trace.Synchronizing
	}
	return transfer{event, c}
}

func (d *decoder) launch(t transfer, out *calls.Output) {
	if t.Peer != trace.None {
		var flags trace.Flags
		t.Peer, flags = d.worldRank(t.comm, t.Peer)
		t.Flags |= flags
	}
	if t.Role == trace.Call {
		out.Events = append(out.Events, t.Event)
	} else {
		d.api.CUDA.Enqueue(t.Event, out)
	}
}

// nest opens or closes a group. One that was opened unseen holds nothing, since its transfers have counted at once.
func (d *decoder) nest(g *group, row *detail, call *trace.Event, out *calls.Output) {
	if g.depth == 0 {
		g.opened = call.Posted
	}
	if d.nesting.Since(g.opened) {
		return
	}
	if g.depth = max(g.depth+row.nests, 0); g.depth > 0 {
		return
	}
	for _, t := range g.transfers {
		t.End, t.Duration, t.Within, t.Result, t.Flags = call.End, call.Duration, call.Op, call.Result, t.Flags|trace.Part
		switch {
		case call.Flags.Has(trace.Failed):
			t.Bytes, t.Flags, t.Peer = 0, t.Flags|trace.Failed, min(t.Peer, trace.Unknown)
			out.Events = append(out.Events, t.Event)
		case !row.Has("simulation"):
			d.launch(t, out)
		}
	}
	g.transfers = g.transfers[:0]
}

// settle gives up on a group whose end may have been missed. Whether its transfers took place is unknown.
func (d *decoder) settle(g *group, now int64, out *calls.Output) {
	if g.depth == 0 || !d.nesting.Since(g.opened) {
		return
	}
	for _, t := range g.transfers {
		t.End, t.Duration, t.Bytes, t.Flags, t.Peer = now, 0, trace.Unknown, t.Flags|trace.Part, min(t.Peer, trace.Unknown)
		out.Events = append(out.Events, t.Event)
	}
	*g = group{}
}
