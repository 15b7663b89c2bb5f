package mpi

import (
	"encoding/binary"
	"slices"

	"github.com/cilium/ebpf"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes/calls"
	"github.com/dmbpf/dmbpf/probes/peek"
	"github.com/dmbpf/dmbpf/trace"
)

// A waiter is a thread that stands in a call.
type waiter struct {
	*decoder
	*calls.OpenCall
	memory peek.Memory
	rows   []trace.Standing
	// inquiry is set once a communicator has been asked for.
	inquiry *ebpf.Program
}

// Stand implements [calls.Stander].
func (d *decoder) Stand(call *calls.OpenCall) ([]trace.Standing, *ebpf.Program) {
	w := waiter{decoder: d, OpenCall: call, memory: peek.Memory(d.process.PID())}
	if row := detailOf(call.Row); row.shape == complete {
		w.addRequests()
	} else {
		w.addArguments(row)
	}
	if len(w.rows) == 0 {
		w.rows = append(w.rows, call.Standing)
	}
	return w.rows, w.inquiry
}

// maxRows bounds what is said of one wait.
const maxRows = 64

func (w *waiter) add(role trace.Role, c *comm, peer, tag int32) {
	row := w.Standing
	row.Role, row.Comm, row.Peer, row.Tag = role, c.identity(), peer, tag
	if len(w.rows) < maxRows && !slices.Contains(w.rows, row) {
		w.rows = append(w.rows, row)
	}
}

func (w *waiter) has(meaning bpf.MPIMeaning) bool { return w.Row.At[meaning] != 0 }

func (w *waiter) argument(meaning bpf.MPIMeaning) (uint64, bool) {
	value, known := w.Arguments[int(w.Row.At[meaning])-1]
	return value, known
}

func (w *waiter) isOpenMPI() bool { return w.layout.Family == uint32(bpf.MPIFamilyFAMILY_OPEN_MPI) }

func (w *waiter) addArguments(row *detail) {
	var c *comm
	if handle, known := w.argument(bpf.MPIMeaningARG_COMM); known {
		c = w.commOf(handle)
	}
	side := func(role trace.Role, peerMeaning, tagMeaning bpf.MPIMeaning) {
		peer, tag := int32(trace.None), int32(trace.None)
		if value, known := w.argument(peerMeaning); known {
			peer = c.worldRank(w.neutralRank(int32(value)))
		} else if w.has(peerMeaning) || row.matched {
			peer = trace.Unknown
		}
		if value, known := w.argument(tagMeaning); known {
			tag = neutralTag(int32(value))
		} else if w.has(tagMeaning) || row.matched {
			tag = trace.Unknown
		}
		w.add(role, c, peer, tag)
	}
	switch {
	case row.shape == probe:
		side(trace.Call, bpf.MPIMeaningARG_SOURCE, bpf.MPIMeaningARG_RECEIVE_TAG)
	case row.role != trace.Call && row.role != trace.Receive:
		side(row.role, bpf.MPIMeaningARG_PEER, bpf.MPIMeaningARG_TAG)
	}
	if row.receives && row.role != trace.Put {
		side(trace.Receive, bpf.MPIMeaningARG_SOURCE, bpf.MPIMeaningARG_RECEIVE_TAG)
	}
}

// neutralRank turns the family's special ranks into those of records.
func (w *waiter) neutralRank(rank int32) int32 {
	special := []bpf.MPISpecialRank{bpf.MPISpecialRankRANK_NONE, bpf.MPISpecialRankRANK_ANY, bpf.MPISpecialRankRANK_ROOT}
	if w.isOpenMPI() {
		special = []bpf.MPISpecialRank{bpf.MPISpecialRankRANK_ANY, bpf.MPISpecialRankRANK_NONE, bpf.MPISpecialRankRANK_UNKNOWN, bpf.MPISpecialRankRANK_ROOT}
	}
	switch {
	case rank >= 0:
		return rank
	case int(^rank) < len(special) && w.layout.Family != uint32(bpf.MPIFamilyFAMILY_UNDECODABLE):
		return int32(special[^rank])
	}
	return trace.Unknown
}

func neutralTag(tag int32) int32 {
	if tag < 0 {
		return trace.Any
	}
	return tag
}

// commOf returns nil for a communicator that the kernel has not described, and asks it to.
func (w *waiter) commOf(handle uint64) *comm {
	if w.layout.Family == uint32(bpf.MPIFamilyFAMILY_UNDECODABLE) {
		return nil
	}
	if !w.isOpenMPI() {
		handle = uint64(uint32(handle))
	}
	var known bpf.MPIComm
	if w.api.objects.Comms.Lookup(bpf.MPICommKey{Instance: w.layout.Instance, Handle: handle}, &known) == nil {
		return w.comms[known.Object]
	}
	var last bpf.MPIInquiry
	if w.api.objects.Inquiries.Lookup(w.Head.Thread, &last) == nil && last.Head.StartNs == w.Head.StartNs && last.Object != 0 {
		if last.Handle != handle {
			return nil // A call gets one answer.
		}
		return w.comms[last.Object]
	}
	inquiry := bpf.MPIInquiry{Library: w.layout, Handle: handle}
	inquiry.Head.StartNs, inquiry.Head.EndNs, inquiry.Head.Process = w.Head.StartNs, w.Head.EndNs, w.Head.Process
	inquiry.Head.Thread, inquiry.Head.Function = w.Head.Thread, w.Head.Function
	if w.inquiry == nil && w.api.objects.Inquiries.Put(w.Head.Thread, &inquiry) == nil {
		w.inquiry = w.api.objects.AnswerInquiry
	}
	return nil
}

// maxAwaited bounds the requests of one wait that are looked at.
const maxAwaited = 1024

func (w *waiter) addRequests() {
	array, known := w.argument(bpf.MPIMeaningARG_REQUEST)
	count, counted := w.argument(bpf.MPIMeaningARG_COUNT)
	if !w.has(bpf.MPIMeaningARG_COUNT) {
		count, counted = 1, true
	}
	if !known || !counted || w.layout.Family == uint32(bpf.MPIFamilyFAMILY_UNDECODABLE) {
		return
	}
	size := 4
	if w.isOpenMPI() {
		size = 8
	}
	handles := w.memory.Read(make([]byte, size*int(min(uint32(count), maxAwaited))), array)
	for item := range slices.Chunk(handles, size) {
		var handle [8]byte
		copy(handle[:], item)
		w.addRequest(binary.LittleEndian.Uint64(handle[:]))
	}
	if uint32(count) > maxAwaited {
		w.rows = append(w.rows, w.Standing)
	}
}

func (w *waiter) addRequest(handle uint64) {
	op, tracked := w.requests[handle]
	tracked = tracked && !w.doubts(op)
	switch {
	case w.isDone(handle) || tracked && !op.active():
	case tracked:
		if op.row.sends {
			w.add(op.row.role, op.comm, op.peer, op.tag)
		}
		if op.awaitsMessage() {
			peer, tag := op.asked()
			w.add(trace.Receive, op.comm, peer, tag)
		}
	case !w.isOpenMPI() || !w.addOB1Request(handle):
		w.add(trace.Call, nil, trace.Unknown, trace.Unknown)
	}
}

func (w *waiter) word(address uint64) uint64 {
	word, _ := w.memory.Word(address)
	return word
}

// isDone reports whether the library's own request shows that nothing is left to wait for.
func (w *waiter) isDone(handle uint64) bool {
	if w.isOpenMPI() {
		// In an ompi_request_t, req_complete follows the status.
		const statusBytes, completed = 24, 1
		return w.layout.RequestStatus != 0 && w.word(handle+uint64(w.layout.RequestStatus)+statusBytes) == completed
	}
	const direct, indirect = 2, 3
	pool := &w.layout.Requests
	object := pool.Direct + handle&0x3ffffff*pool.ObjectSize
	if handle>>30 == indirect {
		object = w.word(w.word(pool.Allocator+16)+8*(handle>>12&0x3fff)) + handle&0xfff*pool.ObjectSize
	} else if handle>>30 != direct {
		return true // It is null, or stands for work that was done at once.
	}
	// An MPIR_Request starts with its handle, and soon after has a pointer to its own count of open parts.
	const head = 40
	for field := object + 16; field < object+head && uint32(w.word(object)) == uint32(handle); field += 8 {
		if counter := w.word(field); counter-object < head {
			return uint32(w.word(counter)) == 0
		}
	}
	return false
}

// addOB1Request reads a send or receive from the library's own request, as read_definition does in the kernel.
func (w *waiter) addOB1Request(request uint64) bool {
	const nameOffset, pointToPoint = 84, 0
	at, pml := &w.layout.Definition, w.layout.SelectedPml.Address
	if slot := w.layout.SelectedPml.Slot; slot != 0 {
		pml = w.word(slot)
	}
	number := func(offset uint32) int32 { return int32(w.word(request + uint64(offset))) }
	role, ok := map[int32]trace.Role{1: trace.Send, 2: trace.Receive}[number(at.Comm-8)]
	if !ok || at.Comm == 0 || string(w.memory.Read(make([]byte, 4), pml+nameOffset)) != "ob1\x00" || number(w.layout.RequestStatus-8) != pointToPoint {
		return false
	}
	c := w.commOf(w.word(request + uint64(at.Comm)))
	w.add(role, c, c.worldRank(w.neutralRank(number(at.Peer))), neutralTag(number(at.Tag)))
	return true
}
