package findings

import (
	"cmp"
	"slices"

	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/trace"
)

// Past maxCollectives that lack a member, all are given up.
const maxCollectives = 1 << 14

// A comm is what a job's collectives on one communicator have in common.
type comm struct {
	// traced counts the members on this node, as of an edition of the catalog.
	traced, edition int
	partial         bool
	// inStep is the last entry to the last collective that held all members.
	inStep int64
	// leads holds how far each member has run ahead since an NCCL collective last held it.
	leads map[*thread]int64
}

// A collective gathers the calls of one match.
type collective struct {
	comm    *comm
	members []member
}

type member struct {
	call
	// leftPrevious is when it left the collective before, or on a GPU saw it finish; or 0.
	leftPrevious int64
	held         interval
}

func (j *job) inStep(id trace.CommID) int64 {
	if c := j.comms[id]; c != nil {
		return c.inStep
	}
	return 0
}

func (d *Detector) commOf(j *job, id trace.CommID) *comm {
	if j.comms == nil || len(j.comms) > maxCollectives {
		j.comms = map[trace.CommID]*comm{}
	}
	c := keyed.Entry(j.comms, id)
	if c.leads == nil {
		c.leads = map[*thread]int64{}
	}
	if c.edition != d.edition {
		row, ranks := d.comms[id], j.ranks()
		c.edition, c.traced = d.edition, int(row.Size)
		for _, rank := range row.Members {
			if rank >= 0 && ranks[rank] == nil {
				c.traced--
			}
		}
		c.traced = min(c.traced, len(ranks))
		c.partial = c.traced < int(row.Size)
	}
	return c
}

func (d *Detector) addMember(t *thread, e *trace.Event, f *function) {
	m := &d.matches
	c := m.collectives[e.Match]
	if c == nil {
		if len(m.collectives) == maxCollectives {
			clear(m.collectives)
		}
		if last := len(m.spare) - 1; last >= 0 {
			c, m.spare = m.spare[last], m.spare[:last]
		} else {
			c = new(collective)
		}
		c.comm, c.members, m.collectives[e.Match] = d.commOf(t.process.job, e.Comm), c.members[:0], c
	}
	left := t.leftCollective
	if q := t.process.enqueued[e.Comm]; q != nil {
		left = q.previousDone
	}
	c.members = append(c.members, member{leftPrevious: left, held: t.held})
	c.members[len(c.members)-1].set(t, e)
	t.leftCollective, t.held = e.End, interval{e.Start(), e.End}
	if len(c.members) >= c.comm.traced {
		d.addCollective(c, f, e.Peer)
		delete(m.collectives, e.Match)
		m.spare = append(m.spare, c)
	}
}

func (d *Detector) addCollective(c *collective, f *function, rootRank int32) {
	last := slices.MaxFunc(c.members, func(a, b member) int { return cmp.Compare(a.start, b.start) })
	inferred := slices.ContainsFunc(c.members, func(m member) bool { return m.flags.Has(trace.Inferred) })
	arrivalOf := func(late, waiter *member, s state) arrival {
		return arrival{late.thread, max(c.comm.inStep, waiter.thread.lastHeard(late.thread)), late.start, late.end, late.place, s}
	}
	root := slices.IndexFunc(c.members, func(m member) bool { return m.thread.process.Rank == rootRank })
	switch {
	case f.habit == forEveryone:
		for i := range c.members {
			if m := &c.members[i]; !inferred || provablyTogether(m, &last) {
				a := arrivalOf(&last, m, atCollective)
				if c.comm.partial {
					a.time -= last.end - last.start // It may have waited this long for a member on another node.
				}
				d.addPartner(&m.call, a)
			}
		}
		if last.flags.Has(trace.Synchronizing) {
			c.comm.inStep = last.start
		}
	case f.nccl:
		d.addSkews(c, &last, inferred)
	case inferred:
	case f.habit == forRoot && root >= 0:
		for i := range c.members {
			d.addPartner(&c.members[i].call, arrivalOf(&c.members[root], &c.members[i], lateBroadcast))
		}
	case f.habit == rootForEveryone && root >= 0 && !c.comm.partial:
		d.addPartner(&c.members[root].call, arrivalOf(&last, &c.members[root], earlyReduce))
	}
}

// provablyTogether reports whether times alone show that two calls are one
// collective, of a kind that finishes nowhere before all have entered it.
//
// A rank that is one ahead has left the other's collective after the other entered it.
// A blocking call that last entered during the other's cannot be one behind,
// and is not one ahead either if it returned first.
func provablyTogether(other, last *member) bool {
	notAhead := func(a, b *member) bool { return a.leftPrevious != 0 && a.leftPrevious < b.start }
	switch {
	case other.flags&last.flags&trace.Synchronizing == 0:
		return false
	case last.flags.Has(trace.Async):
		return notAhead(last, other) && notAhead(other, last)
	}
	return last.end <= other.end || notAhead(last, other)
}

// addSkews takes an NCCL collective. A host that nothing holds back keeps its
// lead from one to the next at no cost, so then only the lead's growth counts.
func (d *Detector) addSkews(c *collective, last *member, inferred bool) {
	leads, previous := c.comm.leads, c.comm.inStep
	for _, m := range c.members {
		if m.held.start <= previous && previous <= m.held.end {
			delete(leads, m.thread)
		}
		if inferred && !provablyTogether(&m, last) {
			continue
		}
		lead := leads[m.thread]
		leads[m.thread] = max(lead, last.start-m.start)
		m.start, m.end = m.start+lead, last.start
		d.addWait(&m.call, arrival{last.thread, previous, last.start, last.end, last.place, entrySkew})
	}
	c.comm.inStep = last.start
}
