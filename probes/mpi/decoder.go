package mpi

import (
	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes/calls"
	"github.com/dmbpf/dmbpf/trace"
)

// A decoder holds one process's communicators and open operations.
type decoder struct {
	api     *API
	process trace.ProcessID
	layout  bpf.MPILibrary

	comms    map[uint64]*comm
	listings map[uint32]*listing
	requests map[uint64]operation
	messages map[uint64]operation
	// started counts the requests of each thread's current MPI_Startall.
	started map[uint32]int64
	// missedPosts and missedCompletions are when such calls were last not probed.
	missedPosts, missedCompletions, missedDefinitions int64
}

// NewDecoder implements [calls.API].
func (a *API) NewDecoder(process trace.ProcessID) calls.Decoder {
	return &decoder{
		api: a, process: process, comms: map[uint64]*comm{}, listings: map[uint32]*listing{},
		requests: map[uint64]operation{}, messages: map[uint64]operation{}, started: map[uint32]int64{},
	}
}

// Bind implements [calls.Decoder].
func (d *decoder) Bind(library *calls.Library, bias uint64) error {
	switch found := library.Detail.(type) {
	case bpf.MPILibrary:
		relocate(&found, bias)
		if found.Family == uint32(bpf.MPIFamilyFAMILY_OPEN_MPI) && found.CachedReceive.Address == 0 {
			found.CachedReceive, found.Definition = d.layout.CachedReceive, d.layout.Definition
		}
		d.api.instances++
		d.layout, d.layout.Instance = found, d.api.instances
	case ob1:
		d.layout.CachedReceive, d.layout.Definition = bpf.MPIVariable{Address: found.cachedReceive + bias}, found.definition
	}
	return d.api.objects.Libraries.Put(d.process, &d.layout)
}

// Decode implements [calls.Decoder].
func (d *decoder) Decode(call *calls.Call, out *calls.Output) {
	switch kind := call.Head.Kind; {
	case kind == uint8(bpf.MPIMpiRecordKindRECORD_COMM):
		d.beginComm(bpf.View[bpf.MPIMpiComm](call.Record))
	case kind == uint8(bpf.MPIMpiRecordKindRECORD_MEMBERS):
		d.addMembers(bpf.View[bpf.MPIMpiMembers](call.Record), out)
	case call.Dropped: // A receive that it completed stays open, and so is later reported as unknown.
	case kind == uint8(bpf.MPIMpiRecordKindRECORD_REQUEST):
		if record := bpf.View[bpf.MPIMpiRequest](call.Record); detailOf(call.Row).shape == start {
			d.start(call, record, out)
		} else {
			d.complete(call, record, out)
		}
	case call.Head.Result != 0:
		if call.Event.Flags |= trace.Failed; kind == uint8(bpf.MPIMpiRecordKindRECORD_FAILURE) {
			call.Event.Flags |= trace.Part
		}
		out.Events = append(out.Events, call.Event)
	case call.Head.Notes&uint16(bpf.MPIMpiNoteNOTE_DECODED) == 0:
		out.Events = append(out.Events, undecoded(call.Event, detailOf(call.Row)))
	default:
		d.decodeCall(call, bpf.View[bpf.MPIMpiCall](call.Record), out)
	}
}

// undecoded marks as unknown whatever the call may have moved.
func undecoded(event trace.Event, row *detail) trace.Event {
	if row.persistent || row.role == trace.Call && row.shape != start {
		return event
	}
	event.Role, event.Bytes = row.role, trace.Unknown
	if row.hasPeer || row.receives {
		event.Peer = trace.Unknown
	}
	if row.role == trace.Send || row.role == trace.Receive {
		event.Tag = trace.Unknown
	}
	if row.hasRequest {
		event.Flags |= trace.Async
	}
	return event
}

func (d *decoder) decodeCall(call *calls.Call, record *bpf.MPIMpiCall, out *calls.Output) {
	row, event := detailOf(call.Row), &call.Event
	var op operation
	d.describe(&op, call, record)
	event.Comm = op.comm.identity()
	switch {
	case row.shape == start:
		d.started[call.Head.Thread] = 0
	case row.persistent:
		op.persistent = true
		d.track(record.Request, op, event, out)
	case row.shape == probe:
		d.probed(event, op, record)
	case row.role != trace.Call:
		d.transfer(event, &op, record, out)
		return
	case row.hasPeer:
		event.Peer = op.peer
	}
	out.Add(event)
}

// describe fills in the operation that a call defines, by world ranks.
func (d *decoder) describe(op *operation, call *calls.Call, record *bpf.MPIMpiCall) {
	row, event := detailOf(call.Row), &call.Event
	op.row, op.comm, op.sampled = row, d.comms[record.Comm], call.Sampled
	op.op, op.site, op.path, op.thread, op.posted, op.defined = event.Op, event.Site, event.Path, event.Thread, event.Posted, event.Posted
	op.bytes, op.tag, op.source, op.receiveTag = record.Bytes, record.Tag, record.Received.Source, record.Received.Tag
	op.peer = op.comm.worldRank(record.Peer)
	if row.matched && row.role == trace.Receive {
		// A matched receive goes on from the probe that took its message out of the order.
		message, ok := d.messages[record.Message]
		delete(d.messages, record.Message)
		if op.posted = trace.Unknown; ok && !d.doubts(message) {
			op.comm, op.posted, op.source, op.receiveTag = message.comm, message.posted, message.source, message.receiveTag
		}
	}
}

func (d *decoder) probed(event *trace.Event, op operation, record *bpf.MPIMpiCall) {
	if record.Comm == 0 && record.Message == 0 {
		return // Nothing was found.
	}
	event.Peer, event.Tag = op.asked()
	if op.row.matched {
		d.messages[record.Message] = op
		if op.source != trace.None {
			event.Role = trace.PostReceive
		}
	}
}

// transfer reports a call that moves data or begins to.
func (d *decoder) transfer(call *trace.Event, op *operation, record *bpf.MPIMpiCall, out *calls.Output) {
	row := op.row
	if record.Request != 0 {
		d.track(record.Request, *op, call, out)
	}
	if row.sends {
		sent := out.Add(call)
		op.sending(sent, row.hasRequest)
		if row.role == trace.FileRead && record.Request != 0 {
			sent.Role, sent.Bytes = trace.Call, 0 // The file may end sooner.
		} else if row.role == trace.FileRead && record.Head.Notes&uint16(bpf.MPIMpiNoteNOTE_ASKED) != 0 {
			sent.Flags |= trace.Inferred
		}
	}
	if !row.receives {
		return
	}
	received := out.Add(call)
	if row.sends {
		received.Flags |= trace.Part
	}
	switch {
	case row.role == trace.Put:
		received.Role, received.Peer, received.Bytes = trace.Get, op.peer, record.Received.Bytes
	case row.hasRequest:
		op.posting(received)
	default:
		op.arrival(received, &record.Received)
	}
}

// Interrupted implements [calls.Decoder].
func (d *decoder) Interrupted(row *calls.Row, until int64) {
	switch detail := detailOf(row); {
	case detail.persistent:
		d.missedDefinitions, d.missedPosts = until, until
	case detail.shape == complete:
		d.missedCompletions = until
	case detail.matched:
		d.missedPosts, d.missedCompletions = until, until
	case detail.hasRequest:
		d.missedPosts = until
	}
}

// Finish implements [calls.Decoder].
func (d *decoder) Finish(now int64, out *calls.Output) {
	for _, op := range d.requests {
		// A receive that is simply still open has moved nothing yet.
		if op.posted < d.missedCompletions {
			op.abandon(now, d.process, out)
		}
	}
	var current bpf.MPILibrary
	// After an exec, the entry may be the next program's already.
	if d.api.objects.Libraries.Lookup(d.process, &current) == nil && current.Instance == d.layout.Instance {
		_ = d.api.objects.Libraries.Delete(d.process)
	}
}
