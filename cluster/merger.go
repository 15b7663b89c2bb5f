package cluster

import (
	"math"

	"github.com/dmbpf/dmbpf/internal/timesort"
	"github.com/dmbpf/dmbpf/trace"
)

// batchEvents is the most in one batch. A matcher looks ahead by a number of rows, which a batch must not use up.
const batchEvents = 4096

// A Merger puts the rows of many nodes in the order of their ends. Their catalogs, losses, gaps and estimates go ahead.
type Merger struct {
	out   trace.Sink
	ahead trace.Batch
	until int64

	events    lanes[trace.Event]
	traffic   lanes[trace.Traffic]
	samples   lanes[trace.Sample]
	standings lanes[trace.Standing]
}

// NewMerger returns a merger that hands the history to out.
func NewMerger(out trace.Sink) *Merger {
	return &Merger{
		out:       out,
		events:    lanes[trace.Event]{end: func(e *trace.Event) int64 { return e.End }},
		traffic:   lanes[trace.Traffic]{end: func(t *trace.Traffic) int64 { return t.End }},
		samples:   lanes[trace.Sample]{end: func(s *trace.Sample) int64 { return s.End }},
		standings: lanes[trace.Standing]{end: func(s *trace.Standing) int64 { return s.Time }},
	}
}

// Take keeps a copy of a node's next batch, which a [Translator] has made.
func (m *Merger) Take(node int, b *trace.Batch) {
	m.events.add(node, b.Events)
	m.traffic.add(node, b.Traffic)
	m.samples.add(node, b.Samples)
	m.standings.add(node, b.Standings)
	AppendCatalog(&m.ahead, b)
	m.ahead.Losses, m.ahead.Gaps = append(m.ahead.Losses, b.Losses...), append(m.ahead.Gaps, b.Gaps...)
	m.ahead.Estimates = append(m.ahead.Estimates, b.Estimates...)
}

// Pass hands on the rows that end before a time.
func (m *Merger) Pass(until int64) error {
	if until <= m.until {
		return nil
	}
	return m.pass(until, until)
}

// Close hands on all that is left of a history that ends at the given time.
func (m *Merger) Close(end int64) error { return m.pass(math.MaxInt64, max(end, m.until)) }

func (m *Merger) pass(before, until int64) error {
	b, events := m.ahead, m.events.take(before)
	for ; len(events) > batchEvents; events = events[batchEvents:] {
		m.until = max(m.until, events[batchEvents].End)
		if err := m.emit(&b, events[:batchEvents], m.until); err != nil {
			return err
		}
		b = trace.Batch{}
	}
	m.until, m.ahead = until, trace.Batch{}
	return m.emit(&b, events, before)
}

func (m *Merger) emit(b *trace.Batch, events []trace.Event, before int64) error {
	b.Until, b.Events = m.until, events
	b.Traffic, b.Samples, b.Standings = m.traffic.take(before), m.samples.take(before), m.standings.take(before)
	return m.out.Add(b)
}

// lanes holds one table's waiting rows, for each node in the order in which they came.
type lanes[T any] struct {
	end             func(*T) int64
	byNode          [][]T
	gathered, taken []T
	sorter          timesort.Sorter
}

func (l *lanes[T]) add(node int, rows []T) {
	for node >= len(l.byNode) {
		l.byNode = append(l.byNode, nil)
	}
	l.byNode[node] = append(l.byNode[node], rows...)
}

// take removes the rows that end before a time. They are good until the next call.
func (l *lanes[T]) take(before int64) []T {
	l.gathered, l.taken, l.sorter.Keys = l.gathered[:0], l.taken[:0], l.sorter.Keys[:0]
	for node, rows := range l.byNode {
		n := 0
		for ; n < len(rows) && l.end(&rows[n]) < before; n++ {
			l.sorter.Keys = append(l.sorter.Keys, timesort.Key{Time: l.end(&rows[n]), Row: len(l.gathered) + n})
		}
		l.gathered, l.byNode[node] = append(l.gathered, rows[:n]...), rows[n:]
	}
	l.sorter.Sort()
	for _, key := range l.sorter.Keys {
		l.taken = append(l.taken, l.gathered[key.Row])
	}
	return l.taken
}
