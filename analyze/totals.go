package analyze

import (
	"slices"

	"github.com/dmbpf/dmbpf/analyze/findings"
	"github.com/dmbpf/dmbpf/trace"
)

// NewSummaryOfTotals is for a history that comes through [Summary.AddTotals]. It makes
// no findings, waits or clusters, and must be told of the calls that have not returned.
func NewSummaryOfTotals(selection Selection, running []findings.Running) *Summary {
	s := NewSummaryOf(selection)
	*s.found = findingTable{given: running}
	s.tables = slices.DeleteFunc(s.tables, func(t table) bool { return t == clusterTable{} })
	return s
}

// AddTotals counts events that are known only by their totals, as Add would
// count each of them. All must lie wholly within the selected range.
func (s *Summary) AddTotals(classes []trace.Class, totals []trace.Total) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	h := &s.history
	var events [chunkSize]trace.Event
	for chunk := range slices.Chunk(totals, chunkSize) {
		n := 0
		for _, total := range chunk {
			e := &events[n]
			*e = classes[total.Class].Event()
			e.End = h.selection.From
			if h.matches(e) {
				s.rows[n].set(e, h.process(e.Process).index)
				s.rows[n].scale(&total)
				n++
			}
		}
		s.addRows(s.rows[:n])
	}
}

// scale makes the row of one member of a class stand for a total.
func (r *row) scale(total *trace.Total) {
	r.weight = total.Count
	c := &r.call
	*c = counter{
		count: c.count * r.weight, errors: c.errors * r.weight, bytes: min(c.bytes, 1) * total.Bytes, nanoseconds: total.Duration,
		unknownBytes: c.unknownBytes * r.weight, unfinished: c.unfinished * r.weight,
	}
}

// A Membership says how the summary counts the events of a class.
type Membership struct {
	// Selected is set where they meet every part of the selection but its range.
	Selected bool
	// Transfer is set where they move data, and Nested where another traced call holds their time.
	Transfer, Nested bool
}

// Memberships gives the membership of each class, and names the processes that the summary knows.
func (s *Summary) Memberships(classes []trace.Class) ([]Membership, map[trace.ProcessID]Member) {
	defer s.read()()
	v := newView(&s.history)
	members := v.members()
	memberships := make([]Membership, len(classes))
	for i := range classes {
		e := classes[i].Event()
		memberships[i] = Membership{members[e.Process].Selected && v.matches(&e), isTransfer(&e), isNested(&e)}
	}
	return memberships, members
}

func (v *view) members() map[trace.ProcessID]Member {
	members := make(map[trace.ProcessID]Member, len(v.processes))
	for _, p := range v.processes {
		members[p.ID] = Member{v.who(p), v.isSelected(p)}
	}
	return members
}

// A Member is a process, and whether the selection has it.
type Member struct {
	Who
	Selected bool
}

// Process identifies the row's process in its history.
func (r *Rank) Process() trace.ProcessID { return r.id }
