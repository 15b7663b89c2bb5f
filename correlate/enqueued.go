package correlate

import "github.com/dmbpf/dmbpf/trace"

// An enqueuing is a synchronizing collective that was put on a GPU's stream.
type enqueuing struct {
	member        *member
	index, posted int64
	op            trace.OpID
	// before is when the member's previous one was seen to have finished, and done when this one was; or 0.
	before, done int64
}

// alignEnqueued ties two members if their calls are provably one collective. These calls return at once,
// so their overlap says nothing. But a collective finishes nowhere before all have enqueued it: if
// each member's previous one had finished before the other enqueued, neither can be ahead.
func (c *comm) alignEnqueued(held *heldEvent) {
	own := held.member
	own.enqueued = enqueuing{member: own, index: held.index, posted: held.Posted, op: held.Op, before: own.enqueued.done}
	this, other := own.enqueued, c.enqueued
	if this.before == 0 {
		return
	}
	if other.member != nil && other.member != own && other.op == this.op && this.before < other.posted && other.before < this.posted {
		c.tie(own, this.index, other.member, other.index)
	}
	c.enqueued = this
}

func (m *Matcher) completeEnqueued(p *process, e *trace.Event) {
	if c := m.comms[commKey{p.world, e.Comm}]; c != nil {
		if own := c.members[memberKey{p, int64(e.Device)}]; own != nil && own.enqueued.posted == e.Posted {
			own.enqueued.done = e.End
		}
	}
}
