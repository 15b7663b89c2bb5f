package findings

import "github.com/dmbpf/dmbpf/trace"

// A state is one way of waiting for another rank.
type state uint8

const (
	lateSender state = iota
	lateReceiver
	atCollective
	lateBroadcast
	earlyReduce
	entrySkew
)

var stateNames = [...]string{
	lateSender: "late_sender", lateReceiver: "late_receiver", atCollective: "wait_at_collective",
	lateBroadcast: "late_broadcast", earlyReduce: "early_reduce", entrySkew: "entry_skew",
}

// A call is one thread's part in a message or a collective.
type call struct {
	thread     *thread
	start, end int64
	// posted is when the operation was begun at place, which for a receive may be in an earlier call.
	posted int64
	place  place
	flags  trace.Flags
	role   trace.Role
}

// set goes field by field, since building a copy first is a tenth of all that an event costs.
func (c *call) set(t *thread, e *trace.Event) {
	c.thread, c.start, c.end, c.posted = t, e.Start(), e.End, e.Posted
	c.place.site, c.place.op, c.flags, c.role = e.Site, e.Op, e.Flags, e.Role
}

// A wait is the time from the start of a call until the last rank that it needed came.
type wait struct {
	waiter, delayer *thread
	// since is when the two were last in step.
	since, start, end int64
	// direct is the part that the delayer caused by working longer than the waiter since then.
	direct int64
	late   place
	state  state
	// returned is when the late call did.
	returned int64
}

// An arrival is the entry that another thread may have waited for.
type arrival struct {
	thread *thread
	// since is when the two were last in step, and returned when the late call did.
	since, time, returned int64
	place                 place
	state                 state
}

// partners is what a thread remembers of its last dealings with others.
type partners struct {
	// waits are its latest, since the rows of one call need not come together.
	waits    [4]*wait
	lastWait int
	// heard is indexed by the low bits of a sender's index.
	heard [32]heard
	// open is indexed by a hash of the time of posting.
	open [16]openOperation
}

// heard holds when a sender began the last message received from it, and the last before that call.
type heard struct {
	sender                *thread
	call, latest, earlier int64
}

// An openOperation is a nonblocking one, of which the wait or else the partner has come.
type openOperation struct {
	posted     int64
	start, end int64
	partner    arrival
}

// matches holds the rows whose partners have yet to come.
type matches struct {
	// messages is indexed by the low bits of a match. A row that is displaced was far ahead of its partner.
	messages    []message
	second      call
	collectives map[uint64]*collective
	spare       []*collective
}

type message struct {
	match uint64
	call
}

const messageSlots = 1 << 15

func (d *Detector) addMatched(t *thread, e *trace.Event, f *function) {
	switch {
	case e.Role == trace.Collective:
		d.addMember(t, e, f)
	case f.nccl || e.Role != trace.Send && e.Role != trace.Receive:
	default:
		d.addHalf(t, e)
	}
}

// addHalf takes the send or the receive of a message.
func (d *Detector) addHalf(t *thread, e *trace.Event) {
	if d.matches.messages == nil {
		d.matches.messages = make([]message, messageSlots)
	}
	slot := &d.matches.messages[e.Match%messageSlots]
	own := &d.matches.second
	if slot.match != e.Match || slot.role == e.Role {
		slot.match, own = e.Match, &slot.call
	}
	own.set(t, e)
	if e.Role == trace.Receive && t.probed != 0 && t.workBetween(t.probed, own.start).most < grain {
		own.start = t.probed // The waiting was done in the probe.
	}
	switch {
	case own == &slot.call:
	case e.Role == trace.Send:
		d.addMessage(own, &slot.call, e.Comm)
	default:
		d.addMessage(&slot.call, own, e.Comm)
	}
}

func (d *Detector) addMessage(send, receive *call, id trace.CommID) {
	h := &receive.thread.heard[send.thread.index%len(partners{}.heard)]
	if h.sender != send.thread {
		*h = heard{sender: send.thread}
	}
	if h.call != receive.start {
		h.call, h.earlier = receive.start, h.latest
	}
	h.latest = max(h.latest, send.start)

	job := send.thread.process.job
	switch waited := send.start - receive.start; {
	case (send.flags | receive.flags).Has(trace.Inferred) && (waited < grain || receive.end-send.start > waited/4):
		// The match may be one message off. Only a receive that blocked, and ended soon after this send began, bears it out.
	case waited >= grain:
		d.addWait(receive, arrival{send.thread, max(h.earlier, job.inStep(id)), send.start, send.end, send.place, lateSender})
	case receive.posted-send.start >= grain && (receive.posted <= send.end || send.flags.Has(trace.Async)):
		since := max(send.thread.lastHeard(receive.thread), job.inStep(id))
		d.addPartner(send, arrival{receive.thread, since, receive.posted, receive.end, receive.place, lateReceiver})
	}
}

func (t *thread) lastHeard(sender *thread) int64 {
	if h := &t.heard[sender.index%len(t.heard)]; h.sender == sender {
		return h.latest
	}
	return 0
}

func (t *thread) openOperation(posted int64) *openOperation {
	const goldenRatio = 0x9e3779b97f4a7c15
	o := &t.open[uint64(posted)*goldenRatio>>32%uint64(len(t.open))]
	if o.posted != posted {
		*o = openOperation{posted: posted}
	}
	return o
}

// addPartner takes the arrival that an operation needed. A nonblocking one waits in the call that completes it.
func (d *Detector) addPartner(own *call, partner arrival) {
	if !own.flags.Has(trace.Async) {
		d.addWait(own, partner)
		return
	}
	o := own.thread.openOperation(own.posted)
	o.partner = partner
	d.addCompleted(own.thread, o)
}

func (d *Detector) addCompletion(t *thread, e *trace.Event) {
	if q := t.process.enqueued[e.Comm]; q != nil && q.posted == e.Posted {
		q.done = e.End
	}
	if e.Duration >= grain && e.Posted != trace.Unknown {
		o := t.openOperation(e.Posted)
		o.start, o.end = e.Start(), e.End
		d.addCompleted(t, o)
	}
}

func (d *Detector) addCompleted(t *thread, o *openOperation) {
	if o.partner.thread != nil && o.end != 0 {
		d.addWait(&call{thread: t, start: o.start, end: o.end}, o.partner)
	}
}

// addWait notes that a call waited for an arrival, unless it ended before that or waited longer for another.
func (d *Detector) addWait(own *call, partner arrival) {
	t := own.thread
	doubt := d.doubt(t, partner.thread, partner.time)
	if min(partner.time, own.end)-own.start < grain+doubt || partner.time > own.end+doubt || t.process == partner.thread.process {
		return
	}
	partner.time = min(partner.time, own.end)
	var w *wait
	for _, known := range t.waits {
		if known != nil && known.start == own.start {
			w = known
		}
	}
	if w == nil {
		w = new(wait)
		t.lastWait = (t.lastWait + 1) % len(t.waits)
		t.waits[t.lastWait], d.pending = w, append(d.pending, w)
	} else if w.end >= partner.time {
		return
	}
	since := max(min(partner.since, own.start), t.remembered, partner.thread.remembered)
	excess := partner.thread.workBetween(since, partner.time).least - t.workBetween(since, own.start).most
	if partner.state == entrySkew {
		// The waiter's host ran on, so its time says nothing.
		excess = partner.thread.workBetween(max(own.start, partner.thread.remembered), partner.time).least
	}
	*w = wait{
		waiter: t, delayer: partner.thread, since: since, start: own.start, end: partner.time,
		direct: min(max(excess, 0), partner.time-own.start), late: partner.place, state: partner.state, returned: partner.returned,
	}
}
