package correlate

import (
	"time"

	"github.com/dmbpf/dmbpf/trace"
)

const (
	// A row is held back for holdTime or holdRows, whichever is less, so that
	// the rows which decide its match have come when it is passed on.
	holdTime = int64(50 * time.Millisecond)
	holdRows = 1<<15 - 2*batchRows
	// sweepRows is the number of rows between two looks for what can be forgotten.
	sweepRows = 1 << 15
	// Past maxBytes of state, matching starts afresh, as after a loss.
	maxBytes = 48 << 20
)

// A Matcher is a sink that sets [trace.Event.Match] in a history that is in
// time order, and passes it on a little later.
//
// A row cannot wait for a partner that may take hours, so the first row of a
// match gets the number and the others adopt it. A number that no second row
// has is no match, and a match is inferred if any of its rows is flagged so.
//
// A gap or loss must come no later than the first event that follows it.
type Matcher struct {
	out   trace.Sink
	batch trace.Batch
	// events are numbered by this queue; those before its head have been passed on.
	events  queue[heldEvent]
	traffic queue[trace.Traffic]
	samples queue[trace.Sample]
	until   int64

	roster
	channels map[channelKey]*channel
	// recent has some of channels, in places that take a tenth of the time to find.
	recent    [1 << 10]*channel
	spare     []*channel
	comms     map[commKey]*comm
	lastMatch uint64
	unswept   int
	skew      int64
}

// A heldEvent is the index-th send or receive of a channel, the index-th collective of a member, or neither.
type heldEvent struct {
	trace.Event
	channel *channel
	member  *member
	index   int64
}

// NewMatcher returns a matcher that hands the history to out.
func NewMatcher(out trace.Sink) *Matcher {
	return &Matcher{out: out, roster: newRoster(), channels: map[channelKey]*channel{}, comms: map[commKey]*comm{}}
}

// NewSkewedMatcher is for the history of several nodes, in which a message may seem to arrive up to skew before it was sent.
func NewSkewedMatcher(out trace.Sink, skew int64) *Matcher {
	m := NewMatcher(out)
	m.skew = skew
	return m
}

// Add takes the next batch of the history.
func (m *Matcher) Add(batch *trace.Batch) error {
	m.update(batch)
	for i := range batch.Events {
		held := m.events.push()
		held.Event, held.channel, held.member = batch.Events[i], nil, nil
		held.Match = 0
		m.admit(held)
	}
	for i := range batch.Traffic {
		*m.traffic.push() = batch.Traffic[i]
	}
	for i := range batch.Samples {
		*m.samples.push() = batch.Samples[i]
	}
	m.until = max(m.until, batch.Until)
	if m.unswept += 1 + len(batch.Events) + len(batch.Processes); m.unswept >= sweepRows {
		m.sweep()
	}
	return m.pass(*batch, m.until-holdTime, holdRows)
}

// Close hands on the rows that are held back. It does not close out.
func (m *Matcher) Close() error { return m.pass(trace.Batch{}, m.until, 0) }

// admit files the newest row under its channel or communicator.
func (m *Matcher) admit(held *heldEvent) {
	if held.Role < trace.Send || held.Role > trace.Collective {
		return
	}
	p := m.processOf(&held.Event)
	switch {
	case p == nil:
	case held.Role == trace.Collective:
		m.admitCollective(p, held)
	case held.Role == trace.Complete && held.Device >= 0:
		m.completeEnqueued(p, &held.Event)
	default:
		m.admitMessage(p, held)
	}
}

// pass hands on the rows that end before until, and more if over keep are held, with the other tables of rest.
func (m *Matcher) pass(rest trace.Batch, until int64, keep int) error {
	rest.Events, rest.Traffic, rest.Samples = m.batch.Events[:0], m.batch.Traffic[:0], m.batch.Samples[:0]
	until = max(until, m.batch.Until)
	for m.events.len() > keep || m.events.len() > 0 && m.events.at(m.events.head).End < until {
		held := m.events.pop()
		switch {
		case held.Posted <= m.lostUntil:
		case held.channel != nil:
			m.matchMessage(held)
		case held.member != nil:
			m.matchCollective(held)
		}
		until = max(until, held.End)
		rest.Events = append(rest.Events, held.Event)
	}
	for m.traffic.len() > 0 && (keep == 0 || m.traffic.at(m.traffic.head).End < until) {
		rest.Traffic = append(rest.Traffic, *m.traffic.pop())
	}
	for m.samples.len() > 0 && (keep == 0 || m.samples.at(m.samples.head).End < until) {
		rest.Samples = append(rest.Samples, *m.samples.pop())
	}
	rest.Until = min(until, m.until)
	m.batch = rest
	return m.out.Add(&m.batch)
}

func (m *Matcher) newMatch() uint64 {
	m.lastMatch++
	return m.lastMatch
}

// sweep forgets what can no longer be matched, and everything if that is not enough.
func (m *Matcher) sweep() {
	m.forgetExited(m.batch.Until - exitGrace)
	m.unswept = 0
	clear(m.recent[:])
	if m.sweepChannels()+m.sweepComms() > maxBytes {
		m.lose(m.until)
		clear(m.channels)
		clear(m.comms)
	}
}
