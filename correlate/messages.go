package correlate

import (
	"slices"
	"unsafe"

	"github.com/dmbpf/dmbpf/trace"
)

const (
	// A process with more than maxPosts unfinished or parked receives is taken to have lost their completions.
	maxPosts = 1 << 14
	// Idle channels are kept, with their alignment, while there are no more than keptChannels.
	keptChannels = 1 << 14
)

// An envelope selects messages. In a post, its peer and tag may be Any.
type envelope struct {
	comm      trace.CommID
	peer, tag int32
}

func envelopeOf(e *trace.Event) envelope { return envelope{e.Comm, e.Peer, e.Tag} }

// accepts takes a peer or tag that was not observed for a wildcard.
func (e envelope) accepts(message envelope) bool {
	return e.comm == message.comm && (e.peer == message.peer || e.peer < 0) && (e.tag == message.tag || e.tag < 0)
}

// A post is a receive that has been begun.
type post struct {
	envelope
	posting
}

type parkedReceive struct {
	envelope
	half
}

// admitMessage files a send, or a receive or its beginning or cancellation.
func (m *Matcher) admitMessage(p *process, held *heldEvent) {
	e := &held.Event
	if !p.saw(e) {
		return
	}
	var h half // One literal would be built aside and copied, which stalls the processor.
	h.posted, h.returned, h.thread, h.ended, h.bytes, h.row = e.Posted, e.End, e.Thread, e.End+m.skew, e.Bytes, m.events.tail-1
	var finished post
	var wasPosted bool
	if e.Role == trace.Receive || e.Role == trace.Complete {
		if finished, wasPosted = p.finishPost(e); wasPosted {
			h.posting = finished.posting
		}
	}

	// A completion of unknown size is no cancellation: the receive went on unobserved.
	failed := e.Flags.Has(trace.Failed) || e.Role == trace.Complete && e.Bytes == trace.Unknown
	switch {
	case e.Role == trace.Complete && (!wasPosted || !failed):
	case e.Role != trace.Complete && (e.Peer == trace.None || e.Comm == 0):
	case failed && (e.Role == trace.Send || e.Role == trace.PostReceive): // It was refused, and nothing was begun.
	case p.rank < 0:
		p.missed = true
	case failed || e.Flags.Has(trace.Unfinished) || len(p.posts)+len(p.parked) >= maxPosts,
		e.Role != trace.PostReceive && (e.Peer < 0 || e.Tag == trace.Unknown || e.Tag == trace.Any):
		// A message may have gone or come, and there is no telling on which channel.
		p.interrupt(e.End)
	case e.Role == trace.PostReceive:
		p.posts = insertByPosted(p.posts, post{envelopeOf(e), h.posting})
	case e.Role == trace.Send:
		m.enqueue(p, sending, envelopeOf(e), &h)
	default:
		if e.Flags.Has(trace.Async) && (!e.Flags.Has(trace.Part) || e.Device >= 0) {
			h.ended = never // It was only put on a GPU's stream.
		}
		if len(p.parked) == 0 && !p.mayPrecede(envelopeOf(e), h.posted) {
			m.enqueue(p, receiving, envelopeOf(e), &h)
			return
		}
		p.parked = insertByPosted(p.parked, parkedReceive{envelopeOf(e), h})
		m.unpark(p, envelopeOf(e))
	}
	if wasPosted {
		m.unpark(p, finished.envelope)
	}
}

func insertByPosted[T interface{ postedAt() int64 }](sorted []T, item T) []T {
	at := len(sorted)
	for at > 0 && sorted[at-1].postedAt() > item.postedAt() {
		at--
	}
	return slices.Insert(sorted, at, item)
}

// finishPost removes the post that a row ends. Like the MPI library, it searches from the oldest.
func (p *process) finishPost(e *trace.Event) (post, bool) {
	if len(p.posts) == 0 || e.Posted > p.posts[len(p.posts)-1].posted {
		return post{}, false
	}
	for i := 0; i < len(p.posts) && p.posts[i].posted <= e.Posted; i++ {
		// Two threads may post in the same nanosecond.
		if found := p.posts[i]; found.posted == e.Posted && (e.Role == trace.Complete || e.Peer < 0 || found.accepts(envelopeOf(e))) {
			p.posts = slices.Delete(p.posts, i, i+1)
			return found, true
		}
	}
	return post{}, false
}

// mayPrecede reports whether an unfinished receive, posted earlier, may have taken a message of the same channel.
func (p *process) mayPrecede(message envelope, posted int64) bool {
	for i := 0; i < len(p.posts) && p.posts[i].posted < posted; i++ {
		if p.posts[i].accepts(message) {
			return true
		}
	}
	return false
}

// unpark files those parked receives within the envelope whose place in their channel is now known.
func (m *Matcher) unpark(p *process, within envelope) {
	kept := 0
	for i := range p.parked {
		if r := &p.parked[i]; within.accepts(r.envelope) && !p.mayPrecede(r.envelope, r.posted) {
			m.enqueue(p, receiving, r.envelope, &r.half)
			continue
		}
		if kept != i {
			p.parked[kept] = p.parked[i]
		}
		kept++
	}
	p.parked = p.parked[:kept]
}

// enqueue gives a send or receive the next place in its channel.
func (m *Matcher) enqueue(p *process, direction int, message envelope, h *half) {
	from, to := p.rank, message.peer
	if direction == receiving {
		from, to = to, from
	}
	const goldenRatio = 0x9e3779b97f4a7c15
	recent := &m.recent[(uint64(message.comm)^uint64(from)<<40^uint64(to)<<20^uint64(message.tag))*goldenRatio>>54]
	c := *recent
	if c == nil || c.key.world != p.world || c.key.comm != message.comm || c.key.ranks[sending] != from || c.key.ranks[receiving] != to || c.key.tag != int64(message.tag) {
		key := channelKey{p.world, message.comm, [2]int32{from, to}, int64(message.tag)}
		if c = m.channels[key]; c == nil {
			c = m.newChannel(key, true)
		}
	}
	if !c.sides[direction].continues(p) {
		c = m.newChannel(c.key, false)
	}
	*recent = c
	index := c.append(direction, p, h)
	if held := m.events.get(h.row); held != nil {
		held.channel, held.index = c, index
	}
}

func (m *Matcher) newChannel(key channelKey, first bool) *channel {
	var c *channel
	if last := len(m.spare) - 1; last >= 0 {
		c, m.spare = m.spare[last], m.spare[:last]
	} else {
		c = new(channel)
	}
	c.reset(key, first)
	m.channels[key] = c
	return c
}

// matchMessage settles the match of the send or receive that is being passed on.
func (m *Matcher) matchMessage(held *heldEvent) {
	c, direction := held.channel, sending
	if held.Role == trace.Receive {
		direction = receiving
	}
	own := &c.sides[direction]
	if peer := c.key.ranks[1-direction]; c.sides[1-direction].process == nil && !c.key.world.traced[peer] {
		c.key.world.traced[peer] = false
		own.head = max(own.head, held.index+1)
		return
	}
	c.align(m.events.head)
	if h := own.get(held.index); h != nil && !h.ambiguous {
		partner, possible := c.partner(direction, held.index)
		switch {
		case partner != nil && partner.row < m.events.head:
			if !partner.shared {
				held.Match, partner.shared = partner.match, true
			}
		case possible:
			held.Match = m.newMatch()
		}
		h.match, h.shared = held.Match, partner != nil && partner.row < m.events.head
		if held.Match != 0 && !c.exact {
			held.Flags |= trace.Inferred
		}
		if held.Match != 0 && c.exact && partner != nil && direction == receiving && held.Bytes == trace.Unknown {
			held.Bytes = partner.bytes
		}
	}
	c.trim(m.events.head)
}

// sweepChannels forgets the channels that hold nothing of use, and returns the size of the others.
func (m *Matcher) sweepChannels() (bytes int) {
	crowded := len(m.channels) > keptChannels
	for key, c := range m.channels {
		if key.world.processes == 0 || crowded && c.idle(m.events.head) {
			delete(m.channels, key)
			if c.idle(m.events.head) && len(m.spare) < sweepRows {
				m.spare = append(m.spare, c)
			}
			continue
		}
		bytes += int(unsafe.Sizeof(*c) + unsafe.Sizeof(key))
		for i := range c.sides {
			c.sides[i].shrink()
			bytes += len(c.sides[i].items) * int(unsafe.Sizeof(half{}))
		}
	}
	return bytes
}
