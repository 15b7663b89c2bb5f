// Package analyze turns a history into numbers.
package analyze

import (
	"sync"

	"github.com/dmbpf/dmbpf/trace"
)

// A table gathers one part of a [Report]. It is also an eventTable, a batchTable or both.
//
// A process's rank can arrive after its events, so a table keeps its figures by
// process and leaves out those that are not selected only when it reports.
type table interface {
	// report may run in several goroutines at once, so it changes only r.
	report(v *view, r *Report)
}

// An eventTable is given the selected events.
type eventTable interface {
	addEvents(h *history, rows []row)
}

// A batchTable is given each whole batch before its events, and applies h.selection itself.
type batchTable interface {
	addBatch(h *history, batch *trace.Batch)
}

func newTables(found *findingTable) []table {
	return []table{
		&callTable{},
		&pairTable{},
		&rankTable{running: found.running},
		&movementTable{},
		&collectiveTable{places: map[trace.CommID]uint32{}},
		&gpuTable{},
		&regionTable{},
		&flowTable{flows: map[flowKey]*flowCounter{}},
		newHardwareTable(),
		&lossTable{},
		nodeTable{},
		found,
		clusterTable{},
	}
}

// chunkSize keeps the events in the first-level cache while every table passes over them.
const chunkSize = 128

// A Summary is a [trace.Sink] that totals a history. One goroutine may add to
// it while any number read it.
type Summary struct {
	// adding is taken before mutex, and guards the backlog.
	adding  sync.Mutex
	backlog backlog
	mutex   sync.RWMutex
	history history
	tables  []table
	found   *findingTable
	rows    [chunkSize]row
	began   chan struct{}
	begin   func()
}

// NewSummary totals a whole history.
func NewSummary() *Summary { return NewSummaryOf(Selection{}) }

// NewSummaryOf totals the selected part of a history.
func NewSummaryOf(selection Selection) *Summary {
	found := newFindingTable(selection)
	s := &Summary{history: newHistory(selection), tables: newTables(found), found: found, began: make(chan struct{})}
	s.begin = sync.OnceFunc(func() { close(s.began) })
	return s
}

// CountFrom sets the moment from which the report's times count: the start of the recording.
// Without it, they count from the start of the history.
func (s *Summary) CountFrom(origin int64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.history.origin = origin
}

// Began is closed once the history has an event.
func (s *Summary) Began() <-chan struct{} { return s.began }

// Add takes the next batch. It never fails.
func (s *Summary) Add(batch *trace.Batch) error {
	s.adding.Lock()
	defer s.adding.Unlock()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.history.addCatalog(batch)
	for _, t := range s.tables {
		if t, ok := t.(batchTable); ok {
			t.addBatch(&s.history, batch)
		}
	}
	s.addEvents(batch.Events)
	s.addEstimates(batch.Estimates)
	if len(batch.Events) > 0 {
		s.begin()
	}
	return nil
}

func (s *Summary) addRows(rows []row) {
	for _, t := range s.tables {
		if t, ok := t.(eventTable); ok {
			t.addEvents(&s.history, rows)
		}
	}
}

// Report gives the totals so far. It shares no memory with the summary.
func (s *Summary) Report() *Report { return s.report(true) }

// Brief is Report without the sites and call paths, which are most of the work in a large program.
func (s *Summary) Brief() *Report { return s.report(false) }

func (s *Summary) report(withOrigins bool) *Report {
	defer s.read()()
	v := newView(&s.history)
	v.withOrigins = withOrigins
	start, end := v.selection.clip(v.start, v.now)
	r := &Report{
		Format: reportFormat, Seconds: seconds(end - start), Processes: len(v.selected),
	}
	for _, t := range s.tables {
		t.report(v, r)
	}
	r.Exact = !v.inexact
	return r
}
