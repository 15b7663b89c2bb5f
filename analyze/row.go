package analyze

import "github.com/dmbpf/dmbpf/trace"

// A row is a selected event with the rules of counting applied, once for all tables.
type row struct {
	*trace.Event
	// process indexes history.processes.
	process int
	// call is what the event adds to the figures of its function.
	call counter
	// transfer is set where the event moves data, or tried to.
	transfer bool
	// weight is the number of events that the row stands for. Call has all of them, and Event is one.
	weight int64
	// events bounds the weight of an estimate.
	events interval
}

// appendRow adds a row for an event that is selected. There must be room for it.
func (h *history) appendRow(rows []row, e *trace.Event) []row {
	p := h.saw(e.Process, e.End-duration(e), e.End)
	if h.selection.hasTime(e.End) && h.matches(e) {
		rows = rows[:len(rows)+1]
		rows[len(rows)-1].set(e, p.index)
	}
	return rows
}

// saw notes that a process had events between two times.
func (h *history) saw(id trace.ProcessID, start, end int64) *process {
	p := h.process(id)
	p.first, p.last = min(p.first, start), max(p.last, end)
	h.extend(start, end)
	return p
}

func (r *row) set(e *trace.Event, process int) {
	r.Event, r.process, r.call, r.transfer = e, process, counter{}, isTransfer(e)
	r.weight = 1
	if !e.Flags.Has(trace.Part) {
		r.call.count, r.call.nanoseconds = 1, duration(e)
		if e.Flags.Has(trace.Unfinished) {
			r.call.unfinished = 1
		}
	}
	// A failed part that is no transfer corrects a call that was recorded at its entry.
	if e.Flags.Has(trace.Failed) && (!e.Flags.Has(trace.Part) || e.Role == trace.Call) {
		r.call.errors = 1
	}
	switch {
	case e.Flags.Has(trace.Failed):
	case e.Bytes == trace.Unknown, e.Flags.Has(trace.Unfinished) && (e.Role != trace.Call || e.Bytes > 0):
		// A call that never returned may have moved any part of its bytes.
		r.call.unknownBytes = 1
	default:
		r.call.bytes = max(e.Bytes, 0)
	}
}

func duration(e *trace.Event) int64 {
	if e.Flags.Has(trace.Unfinished) {
		return 0
	}
	return max(e.Duration, 0)
}

// isNested reports whether another traced call holds this one's time. In a part, Within
// is the call that it is part of, except in a GPU copy of a batch or a graph.
func isNested(e *trace.Event) bool {
	return e.Within != 0 && (!e.Flags.Has(trace.Part) || e.Role >= trace.HostToDevice)
}

func isTransfer(e *trace.Event) bool {
	const (
		still   = 1<<trace.Call | 1<<trace.PostReceive | 1<<trace.Complete
		ofPeers = 1<<trace.Send | 1<<trace.Receive | 1<<trace.Put | 1<<trace.Get
	)
	idle := uint64(still)
	if e.Peer == trace.None {
		idle |= ofPeers
	}
	return idle>>e.Role&1 == 0
}

// addTransfer counts a row as one transfer, be it a call or a part of one.
func (c *counter) addTransfer(r *row) {
	c.add(&r.call)
	if r.Flags.Has(trace.Part) {
		c.count += r.weight
		if r.call.guess != nil {
			c.guess = c.guess.plus(&guess{count: r.events})
		}
		if r.Flags.Has(trace.Failed) {
			c.errors += r.weight
		}
	}
}

// addMixed counts a row in a total over all functions, to which an allocation adds no bytes.
func (c *counter) addMixed(r *row) {
	c.add(&r.call)
	if r.call.bytes|r.call.unknownBytes != 0 && !r.transfer {
		c.bytes -= r.call.bytes
		c.unknownBytes -= r.call.unknownBytes
	}
}
