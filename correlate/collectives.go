package correlate

import (
	"unsafe"

	"github.com/dmbpf/dmbpf/trace"
)

const (
	// A member that is more than maxLag collectives behind another stays unmatched until it catches up.
	maxLag = 1 << 16
	// unseenLag is the same limit for a member that has yet to make its first call.
	unseenLag = 256
)

type commKey struct {
	world *world
	id    trace.CommID
}

// A memberKey has a device because one process may join an NCCL communicator with several GPUs.
type memberKey struct {
	process *process
	device  int64
}

// A comm follows the collectives of one communicator, which all members call in the same order.
type comm struct {
	members map[memberKey]*member
	// fromBirth is the numbering of the members that were seen from the start.
	fromBirth  numbering
	numberings int
	// witness is the synchronizing call that was entered last.
	witness struct {
		member     *member
		index      int64
		start, end int64
		op         trace.OpID
	}
	// enqueued is the witness among calls on GPUs.
	enqueued enqueuing
}

// A numbering counts the collectives of the members that are aligned with each other.
type numbering struct {
	queue[instance]
	// age is lower for an earlier numbering of the communicator.
	age int
}

// An instance is one collective.
type instance struct {
	match uint64
	op    trace.OpID
}

// A member holds the collectives of one epoch of a process. The n-th is n+offset in its numbering.
type member struct {
	epoch         int
	count, passed int64
	// numbering is nil until the member is aligned with another.
	numbering *numbering
	offset    int64
	exact     bool
	// broken is true once its count cannot be relied on.
	broken bool
	// synchronized is the end of its last synchronizing call, or 0.
	synchronized int64
	enqueued     enqueuing
}

func (m *Matcher) admitCollective(p *process, held *heldEvent) {
	if held.Comm == 0 || !p.collectives.saw(&held.Event) {
		return
	}
	c := m.comms[commKey{p.world, held.Comm}]
	if c == nil {
		c = &comm{members: map[memberKey]*member{}}
		m.comms[commKey{p.world, held.Comm}] = c
	}
	key := memberKey{p, int64(held.Device)}
	own := c.members[key]
	if own == nil || own.epoch != p.collectives.epoch || own.broken {
		own = &member{epoch: p.collectives.epoch, exact: own == nil && p.collectives.whole}
		if own.exact {
			own.numbering = &c.fromBirth
		}
		c.members[key] = own
	}
	if held.Flags.Has(trace.Failed | trace.Unfinished) {
		own.broken = true // The others may or may not count this call.
		return
	}
	held.member, held.index = own, own.count
	own.count++
	if held.Flags.Has(trace.Synchronizing) && !held.Flags.Has(trace.Async|trace.Part) {
		c.align(held)
	} else if held.Flags.Has(trace.Synchronizing) && held.Device >= 0 {
		c.alignEnqueued(held)
	}
}

// align ties a member to the witness if their two calls are provably one collective.
//
// Nobody leaves a synchronizing collective before all have entered. So a call
// that ends after the witness's is not of an earlier collective; and it is not
// of a later one if its member had left the one before when the witness entered.
// Overlap alone proves nothing: one member enters the next while another is still leaving.
func (c *comm) align(held *heldEvent) {
	own, w := held.member, &c.witness
	leftPrevious := held.Start()
	if own.synchronized != 0 {
		leftPrevious = own.synchronized
	}
	own.synchronized = held.End
	if w.member != nil && w.member != own && w.op == held.Op && leftPrevious < w.start && held.Start() <= w.end && w.end <= held.End {
		c.tie(own, held.index, w.member, w.index)
	}
	if held.Start() >= w.start {
		w.member, w.index, w.start, w.end, w.op = own, held.index, held.Start(), held.End, held.Op
	}
}

// tie makes two members' calls one collective. The older numbering stays.
func (c *comm) tie(own *member, index int64, other *member, otherIndex int64) {
	if own.numbering == nil && other.numbering == nil {
		c.numberings++
		other.numbering = &numbering{age: c.numberings}
	}
	if own.numbering == nil || other.numbering != nil && other.numbering.age < own.numbering.age {
		own.numbering, own.offset = other.numbering, otherIndex+other.offset-index
	} else if other.numbering != own.numbering {
		other.numbering, other.offset = own.numbering, index+own.offset-otherIndex
	}
}

// matchCollective settles the match of the collective call that is being passed on.
func (m *Matcher) matchCollective(held *heldEvent) {
	own := held.member
	own.passed = held.index + 1
	n, index := own.numbering, held.index+own.offset
	if n == nil {
		return
	}
	if n.items == nil || index-n.tail > maxLag {
		n.head, n.tail = index, index
	}
	for n.tail <= index {
		if n.len() == maxLag {
			n.pop()
		}
		*n.push() = instance{}
	}
	found := n.get(index)
	switch {
	case found == nil:
		return
	case found.match == 0:
		*found = instance{m.newMatch(), held.Op}
	case found.op != held.Op:
		own.broken, own.exact, own.numbering = true, false, nil
		return
	}
	held.Match = found.match
	// A part is the start of a persistent collective, and members may start those in different orders.
	// NCCL's parts, of groups and graphs, keep theirs.
	if !own.exact || held.Flags.Has(trace.Part) && held.Device < 0 {
		held.Flags |= trace.Inferred
	}
}

// sweepComms forgets the collectives that all known members have passed, and returns the size of the rest.
func (m *Matcher) sweepComms() (bytes int) {
	slowest := map[*numbering]int64{}
	for key, c := range m.comms {
		for id, own := range c.members {
			if own.epoch != id.process.collectives.epoch {
				delete(c.members, id)
			} else if low, ok := slowest[own.numbering]; own.numbering != nil && (!ok || own.passed+own.offset < low) {
				slowest[own.numbering] = own.passed + own.offset
			}
		}
		if len(c.members) == 0 {
			delete(m.comms, key)
		}
		bytes += int(unsafe.Sizeof(*c)) + (len(c.members)+2)*int(unsafe.Sizeof(member{})+unsafe.Sizeof(memberKey{}))
	}
	for n, low := range slowest {
		n.head = max(n.head, min(low-unseenLag, n.tail))
		n.shrink()
		bytes += len(n.items) * int(unsafe.Sizeof(instance{}))
	}
	return bytes
}
