package correlate

import (
	"sort"

	"github.com/dmbpf/dmbpf/trace"
)

// The two sides of a channel.
const (
	sending = iota
	receiving
)

const (
	// maxInFlight sends or receives of one channel wait for a partner; older ones stay unmatched.
	maxInFlight = 1 << 16
	// recheckPairs earlier pairs must have equal sizes under a corrected offset too.
	recheckPairs = 16
	// A backlogged channel must seem empty backlogProofs times before its offset is trusted.
	backlogProofs = 6
)

// A channelKey has no padding, so a map hashes it in one go.
type channelKey struct {
	world *world
	comm  trace.CommID
	ranks [2]int32
	tag   int64
}

// A posting is the call that gave an operation its place in MPI's order.
type posting struct {
	posted, returned int64
	thread           int32
}

func (p posting) postedAt() int64 { return p.posted }

// A half is the send or the receive of a message.
type half struct {
	posting
	ended, bytes int64
	// row is its number among the matcher's events.
	row   int64
	match uint64
	// shared is true once its match has both rows.
	shared bool
	// ambiguous is true if another thread used the channel at the same time, so that either may have been first.
	ambiguous bool
}

// A side holds the sends or receives of one epoch of a process, in MPI's order.
type side struct {
	queue[half]
	process  *process
	epoch    int
	resumed  int64
	last     posting
	lastRow  int64
	threaded bool
}

func (s *side) continues(p *process) bool {
	return s.process == nil || s.process == p && s.epoch == p.epoch
}

// A channel is the messages from one rank to another with one communicator and
// tag. They do not overtake each other, so receive n belongs to send n+offset.
//
// If both sides were seen from the start, the offset is exactly 0. Otherwise it
// is inferred: it starts as the largest that lets the first receive follow its
// send, and falls whenever a pair turns out impossible. It never falls below
// the truth, and reaches it once a receive has left the channel empty.
type channel struct {
	key    channelKey
	sides  [2]side
	offset int64
	exact  bool

	// anchored is true once the offset has a value, taken from the receive that ended at anchor.
	anchored bool
	anchor   int64
	// checked is the first receive that has not been tried against the offset.
	checked int64
	// emptied counts the receives that, by the present offset, left the channel empty.
	emptied int
	// backlogged is true once the channel has seemed empty and was not.
	backlogged bool
	// trusted is true once the offset is good enough to match by.
	trusted bool
}

func (c *channel) reset(key channelKey, exact bool) {
	sends, receives := c.sides[sending].items, c.sides[receiving].items
	*c = channel{key: key, exact: exact}
	c.sides[sending].items, c.sides[receiving].items = sends, receives
}

func (c *channel) append(direction int, p *process, h *half) (index int64) {
	s := &c.sides[direction]
	s.threaded = s.threaded || s.process != nil && s.last.thread != h.thread
	if s.threaded {
		s.markConcurrent(h)
	}
	s.process, s.epoch, s.resumed = p, p.epoch, p.resumed
	s.last, s.lastRow = h.posting, max(s.lastRow, h.row)
	c.exact = c.exact && p.whole && !p.missed
	if c.anchored && direction == sending && h.posted <= c.anchor {
		c.anchored, c.trusted = false, false // This send was still under way when the offset was chosen.
	}
	if s.len() == maxInFlight {
		s.pop()
	}
	*s.push() = *h
	return s.tail - 1
}

// markConcurrent marks h, and all that it may have gone before, if another thread was posting while it was.
func (s *side) markConcurrent(h *half) {
	h.ambiguous = s.last.thread != h.thread && s.last.returned > h.posted
	for n := s.tail - 1; n >= s.head && s.at(n).returned > h.posted; n-- {
		h.ambiguous = h.ambiguous || s.at(n).thread != h.thread
		s.at(n).ambiguous = s.at(n).ambiguous || h.ambiguous
	}
}

func fits(send, receive *half) bool {
	return send.posted <= receive.ended && (send.bytes == receive.bytes || send.bytes < 0 || receive.bytes < 0)
}

// align tries the offset on the pairs that have come. Rows before passed have been passed on.
func (c *channel) align(passed int64) {
	sends, receives := &c.sides[sending], &c.sides[receiving]
	for sends.len() > 0 && sends.at(sends.head).posted < receives.resumed {
		sends.pop() // It may have been received in the gap.
	}
	if !c.exact && !c.anchored && !c.chooseOffset(passed) {
		return
	}
	for c.checked = max(c.checked, receives.head); c.checked < receives.tail && c.checked+c.offset < sends.tail; {
		send, receive := sends.get(c.checked+c.offset), receives.at(c.checked)
		switch {
		case send == nil || send.ambiguous || receive.ambiguous:
			c.checked++
		case fits(send, receive):
			c.checked++
			if next := sends.get(c.checked + c.offset); !c.exact && (next == nil || next.posted > receive.ended) {
				c.emptied++
			}
		case c.exact:
			// Something went unseen that nobody reported, such as a cancelled send.
			c.exact = false
			receives.head = c.checked
			c.align(passed)
			return
		default:
			if send.posted > receive.ended {
				c.backlogged = true
			}
			c.offset--
			c.emptied = 0
			c.checked = max(c.checked-recheckPairs, receives.head)
		}
	}
	if c.backlogged {
		c.trusted = c.emptied >= backlogProofs
	} else {
		// Sends that the offset skips went to unseen receives, or else the sender is ahead. One empty channel cannot tell which.
		c.trusted = c.trusted || c.emptied > 1 || receives.head+c.offset <= sends.head
	}
}

// chooseOffset waits until the first receive is passed on, by when its send has nearly always come.
func (c *channel) chooseOffset(passed int64) bool {
	sends, receives := &c.sides[sending], &c.sides[receiving]
	first := receives.get(receives.head)
	if first == nil || first.row >= passed || first.ended == never {
		return false
	}
	begun := sort.Search(sends.len(), func(i int) bool { return sends.at(sends.head+int64(i)).posted > first.ended })
	c.offset = sends.head + int64(begun) - 1 - receives.head
	c.anchored, c.anchor, c.checked, c.emptied, c.trusted = true, first.ended, receives.head, 0, false
	return true
}

// partner returns the other half of a message if it is there and sure enough,
// and whether it is worth giving this half a number that the other can adopt.
func (c *channel) partner(direction int, index int64) (partner *half, possible bool) {
	if !c.exact && !c.trusted {
		return nil, direction == sending
	}
	sends, receives := &c.sides[sending], &c.sides[receiving]
	if direction == sending {
		send, receive := sends.at(index), receives.get(index-c.offset)
		if receive != nil && !receive.ambiguous && receive.match != 0 && fits(send, receive) {
			return receive, true
		}
		return nil, true
	}
	send := sends.get(index + c.offset)
	if send != nil && !send.ambiguous && fits(send, receives.at(index)) {
		return send, true
	}
	return nil, index+c.offset >= sends.tail
}

// trim drops the pairs that have been passed on, and the halves whose partner is gone.
func (c *channel) trim(passed int64) {
	if !c.exact && !c.anchored {
		return
	}
	sends, receives := &c.sides[sending], &c.sides[receiving]
	for receives.head < c.checked && receives.len() > 0 && receives.at(receives.head).row < passed {
		if send := sends.get(receives.head + c.offset); send != nil && send.row >= passed {
			break
		}
		receives.pop()
	}
	for c.trusted && sends.len() > 0 && sends.head < receives.head+c.offset && sends.at(sends.head).row < passed {
		sends.pop()
	}
}

// idle reports whether a new channel would do as well as this one.
func (c *channel) idle(passed int64) bool {
	sends, receives := &c.sides[sending], &c.sides[receiving]
	if max(sends.lastRow, receives.lastRow) >= passed {
		return false
	}
	// With one side untraced, the counts differ but nothing is kept.
	level := sends.tail == receives.tail || sends.process == nil || receives.process == nil
	return !c.exact || level && sends.len()+receives.len() == 0
}
