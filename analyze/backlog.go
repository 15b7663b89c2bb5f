package analyze

import (
	"math"

	"github.com/dmbpf/dmbpf/trace"
)

// maxBacklog classes bound the memory of a backlog.
const maxBacklog = 1 << 16

// A backlog adds up events by class until the summary is read. That takes one lookup an event, and the tables take one each.
type backlog struct {
	classes trace.Classes
	// totals is indexed by class, and waiting lists those that have events. Start and End bound the events' times.
	totals  []trace.Total
	waiting []trace.ClassID
}

// add reports false for an event whose communicator or own times matter to a table.
func (b *backlog) add(e *trace.Event) bool {
	if e.Role == trace.Collective || e.Device != trace.None {
		return false
	}
	class := b.classes.Of(e)
	if int(class) == len(b.totals) {
		b.totals = append(b.totals, trace.Total{})
	}
	t := &b.totals[class]
	if t.Count == 0 {
		t.Start, t.End, b.waiting = math.MaxInt64, math.MinInt64, append(b.waiting, class)
	}
	t.Start, t.End = min(t.Start, e.End-duration(e)), max(t.End, e.End)
	t.Count, t.Bytes, t.Duration = t.Count+1, t.Bytes+max(e.Bytes, 0), t.Duration+e.OwnTime()
	return true
}

// addEvents gives the tables the events that cannot wait in the backlog.
func (s *Summary) addEvents(events []trace.Event) {
	h, rows := &s.history, s.rows[:0]
	// A range cuts through the events of a class.
	canWait := h.selection.From == 0 && h.selection.To == 0
	for i := range events {
		if e := &events[i]; !canWait || !s.backlog.add(e) {
			if rows = h.appendRow(rows, e); len(rows) == cap(rows) {
				s.addRows(rows)
				rows = rows[:0]
			}
		}
	}
	if s.addRows(rows); len(s.backlog.totals) > maxBacklog {
		s.settle()
		s.backlog = backlog{}
	}
}

func (s *Summary) settle() {
	b := &s.backlog
	for _, class := range b.waiting {
		total, e := &b.totals[class], b.classes.All[class].Event()
		s.history.saw(e.Process, total.Start, total.End)
		e.End = total.End
		s.addLike(&e, total)
		total.Count, total.Bytes, total.Duration = 0, 0, 0
	}
	b.waiting = b.waiting[:0]
}

// addLike counts a total of events that are like the given one.
func (s *Summary) addLike(e *trace.Event, total *trace.Total) {
	if rows := s.history.appendRow(s.rows[:0], e); len(rows) > 0 {
		rows[0].scale(total)
		s.addRows(rows)
	}
}

// read locks a summary for reading, with all that it was given in its tables.
func (s *Summary) read() (unlock func()) {
	s.adding.Lock()
	defer s.adding.Unlock()
	if len(s.backlog.waiting) > 0 {
		s.mutex.Lock()
		s.settle()
		s.mutex.Unlock()
	}
	s.mutex.RLock()
	return s.mutex.RUnlock
}
