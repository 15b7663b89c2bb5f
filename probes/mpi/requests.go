package mpi

import (
	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes/calls"
	"github.com/dmbpf/dmbpf/trace"
)

// An operation is a transfer as a call described it, kept until its request completes.
type operation struct {
	row  *detail
	comm *comm
	// posted is when it was last begun, and defined when it was described.
	posted, defined int64
	bytes           int64
	// peer is a world rank, and source one of the communicator.
	peer, tag, source, receiveTag int32
	thread                        int32
	site                          trace.SiteID
	path                          trace.PathID
	op                            trace.OpID
	// A persistent operation is idle between its completion and its next start.
	persistent, started bool
	sampled             bool
}

func (op *operation) active() bool { return !op.persistent || op.started }

func (op *operation) awaitsMessage() bool {
	return op.row.receives && op.row.role != trace.Put && op.source != trace.None
}

// asked returns the world rank and the tag that a receive asks for.
func (op *operation) asked() (peer, tag int32) {
	if op.receiveTag < 0 {
		return op.comm.worldRank(op.source), trace.Any
	}
	return op.comm.worldRank(op.source), op.receiveTag
}

// sending fills in the side that sends, contributes, or accesses a window or file.
func (op *operation) sending(event *trace.Event, async bool) {
	event.Role, event.Bytes, event.Peer, event.Tag = op.row.role, op.bytes, op.peer, op.tag
	if async {
		event.Flags |= trace.Async
	} else if op.row.synchronizing && (op.bytes != 0 || op.row.names == "Barrier") {
		event.Flags |= trace.Synchronizing
	}
}

func (op *operation) posting(event *trace.Event) {
	event.Flags |= trace.Async
	event.Peer, event.Tag = op.asked()
	if op.awaitsMessage() && !op.row.matched { // A matched probe has announced its receive already.
		event.Role = trace.PostReceive
	}
}

// arrival fills in what a receive got. What the status does not tell stays unknown.
func (op *operation) arrival(event *trace.Event, status *bpf.MPIStatus) {
	event.Role, event.Posted = trace.Receive, op.posted
	event.Peer, event.Tag = op.asked()
	fits := status.Source >= 0 && status.Tag >= 0 &&
		(op.source == trace.Any || op.source == status.Source) && (op.receiveTag < 0 || op.receiveTag == status.Tag)
	switch {
	case op.source == trace.None:
		event.Tag = trace.None
	case status.Bytes >= 0 && fits:
		event.Bytes, event.Peer, event.Tag = status.Bytes, op.comm.worldRank(status.Source), status.Tag
	default:
		event.Bytes = trace.Unknown
		if event.Peer == trace.Any {
			event.Peer = trace.Unknown
		}
		if event.Tag == trace.Any {
			event.Tag = trace.Unknown
		}
	}
}

// abandon reports a receive whose completion was not seen, as when its request was freed.
func (op *operation) abandon(now int64, process trace.ProcessID, out *calls.Output) {
	if !op.active() || op.sampled || !op.awaitsMessage() && op.row.role != trace.FileRead {
		return
	}
	out.Events = append(out.Events, trace.Event{
		End: now, Posted: op.posted, Bytes: trace.Unknown, Process: process, Comm: op.comm.identity(), Thread: op.thread,
		Peer: trace.Unknown, Tag: trace.Unknown, Site: op.site, Path: op.path, Op: op.op, Flags: trace.Part,
		Device: trace.None, PeerDevice: trace.None, Role: trace.Complete,
	})
}

// maxRequests bounds the open requests of a process; handles are reused, so only a leak gets there.
const maxRequests = 1 << 20

func (d *decoder) track(request uint64, op operation, call *trace.Event, out *calls.Output) {
	previous, reused := d.requests[request]
	if reused {
		previous.abandon(call.End, d.process, out)
	}
	if reused || len(d.requests) < maxRequests {
		d.requests[request] = op
	} else {
		op.abandon(call.End, d.process, out)
	}
}

// doubts reports whether an operation may have ended unseen, and its handle been given to another.
func (d *decoder) doubts(op operation) bool {
	return op.posted < min(d.missedPosts, d.missedCompletions) || op.persistent && op.defined < d.missedDefinitions
}

// start reports one request of an MPI_Start or MPI_Startall.
func (d *decoder) start(call *calls.Call, record *bpf.MPIMpiRequest, out *calls.Output) {
	event := call.Event
	event.Flags |= trace.Part
	event.Posted += d.started[call.Head.Thread] // Each request of one call gets a time of its own.
	d.started[call.Head.Thread]++
	op, known := d.requests[record.Request]
	if !known || !op.persistent || op.defined < d.missedDefinitions {
		if op, known = d.definedBy(record); !known {
			event.Bytes, event.Peer, event.Tag = trace.Unknown, trace.Unknown, trace.Unknown
			out.Events = append(out.Events, event)
			return
		}
	}
	op.started, op.sampled, op.posted, op.thread = true, call.Sampled, event.Posted, event.Thread
	op.op, op.site, op.path = event.Op, event.Site, event.Path
	d.track(record.Request, op, &event, out)
	if event.Comm = op.comm.identity(); op.row.sends {
		op.sending(out.Add(&event), true)
	} else {
		op.posting(out.Add(&event))
	}
}

// definedBy describes a persistent send or receive by what the library's own request holds.
func (d *decoder) definedBy(record *bpf.MPIMpiRequest) (operation, bool) {
	op := operation{comm: d.comms[record.Comm], defined: int64(record.Head.StartNs), persistent: true}
	switch arguments := record.Status; {
	case record.Head.Notes&uint16(bpf.MPIMpiNoteNOTE_SENDS) != 0:
		op.row, op.peer, op.tag = detailOf(rows["Send_init"]), op.comm.worldRank(arguments.Source), arguments.Tag
		if op.peer != trace.None {
			op.bytes = arguments.Bytes
		}
	case record.Head.Notes&uint16(bpf.MPIMpiNoteNOTE_RECEIVES) != 0:
		op.row, op.source, op.receiveTag = detailOf(rows["Recv_init"]), arguments.Source, arguments.Tag
	}
	return op, op.row != nil
}

// complete reports one request that a wait or test has completed.
func (d *decoder) complete(call *calls.Call, record *bpf.MPIMpiRequest, out *calls.Output) {
	event := call.Event
	event.Flags |= trace.Part
	op, known := d.requests[record.Request]
	if !known || !op.active() {
		return // It was begun before tracing, so it belongs to no call of the history.
	}
	// Without probes a job polls faster, but gets no more messages. Each of these has its own row anyway.
	call.Unscaled = call.Row.Polls && !op.sampled
	if d.doubts(op) {
		op.abandon(event.End, d.process, out)
	} else {
		op.completion(out.Add(&event), record)
	}
	if op.started = false; op.persistent {
		d.requests[record.Request] = op
	} else {
		delete(d.requests, record.Request)
	}
}

// completion turns a row of the wait or test into the end of the operation.
func (op *operation) completion(event *trace.Event, record *bpf.MPIMpiRequest) {
	status := record.Status
	event.Within, event.Op, event.Site, event.Path, event.Comm = event.Op, op.op, op.site, op.path, op.comm.identity()
	event.Role, event.Posted = trace.Complete, op.posted
	switch {
	case status.Bytes >= 0 && op.awaitsMessage() && (status.Cancelled != 0 || event.Result != 0 && status.Error != 0):
	case op.awaitsMessage():
		if op.row.sends && record.Head.Notes&uint16(bpf.MPIMpiNoteNOTE_OWN_STATUS) == 0 {
			status.Bytes = trace.Unknown // MPI_Isendrecv's request is not the receive's own.
		}
		op.arrival(event, &status)
	case op.row.role == trace.FileRead:
		event.Role, event.Bytes = trace.FileRead, status.Bytes
		if record.Head.Notes&uint16(bpf.MPIMpiNoteNOTE_OWN_STATUS) == 0 {
			event.Bytes = op.bytes
			event.Flags |= trace.Inferred
		}
	}
}
