package analyze

import (
	"math"

	"github.com/dmbpf/dmbpf/trace"
)

// An Excerpt is the selected part of a batch, for a reader that wants rows and not their totals.
// It selects as a [Summary] does, and cuts gaps and estimates to the range.
type Excerpt struct {
	// Batch has no catalog: the methods give the names.
	trace.Batch
	// Origin is the start of the recording.
	Origin int64

	history history
	members map[trace.ProcessID]Member
	meters  map[trace.MeterID]trace.Meter
	take    func(*Excerpt) error
}

// Function names a traced function.
func (x *Excerpt) Function(id trace.OpID) Function { return x.history.ops[id] }

// Site describes a call site.
func (x *Excerpt) Site(id trace.SiteID) CallSite { return x.history.callSite(id) }

// Region names a region.
func (x *Excerpt) Region(id trace.RegionID) string { return x.history.regions[id] }

// Meter describes a series of samples.
func (x *Excerpt) Meter(id trace.MeterID) trace.Meter { return x.meters[id] }

// Who names a process as the report does. It has a node only in a history of several.
func (x *Excerpt) Who(id trace.ProcessID) (who Who, program, node string) {
	p := x.history.process(id)
	if n := x.history.nodeOf(p); n != nil {
		node = n.Name
	}
	return x.member(id).Who, p.Name, node
}

// Unmatched is as [Summary.Unmatched].
func (x *Excerpt) Unmatched() []string { return x.history.unmatched() }

func (x *Excerpt) member(id trace.ProcessID) Member {
	member, known := x.members[id]
	if !known {
		x.history.process(id)
		x.members = newView(&x.history).members()
		return x.members[id]
	}
	return member
}

// Add hands on the excerpt of a batch. The catalog must come first, as it does from a recording.
func (x *Excerpt) Add(in *trace.Batch) error {
	h, s := &x.history, &x.history.selection
	x.Reset()
	h.addCatalog(in)
	if len(in.Processes) > 0 {
		x.members = nil
	}
	for _, meter := range in.Meters {
		x.meters[meter.ID] = meter
	}
	for i := range in.Events {
		if e := &in.Events[i]; s.hasTime(e.End) && x.member(e.Process).Selected && h.matches(e) {
			x.Events = append(x.Events, *e)
		}
	}
	for _, e := range in.Estimates {
		if h.cutEstimate(&e) && x.member(e.Process).Selected {
			x.Estimates = append(x.Estimates, e)
		}
	}
	for _, gap := range in.Gaps {
		if s.cutGap(&gap) && x.member(gap.Process).Selected {
			x.Gaps = append(x.Gaps, gap)
		}
	}
	for _, loss := range in.Losses {
		if s.mayHold(loss) {
			x.Losses = append(x.Losses, loss)
		}
	}
	for _, standing := range in.Standings {
		e := trace.Event{Op: standing.Op, Role: standing.Role, Peer: standing.Peer, Device: trace.None}
		if s.hasTime(standing.Time) && x.member(standing.Process).Selected && h.matches(&e) {
			x.Standings = append(x.Standings, standing)
		}
	}
	for i := range in.Traffic {
		if t := &in.Traffic[i]; s.hasTime(t.End) && s.Pair == nil && x.member(t.Process).Selected && h.hasTraffic(t) {
			x.Traffic = append(x.Traffic, *t)
		}
	}
	for _, sample := range in.Samples {
		process := x.meters[sample.Meter].Process
		if (s.hasTime(sample.Start) || s.hasTime(sample.End)) && (process == 0 || x.member(process).Selected) {
			x.Samples = append(x.Samples, sample)
		}
	}
	return x.take(x)
}

// ReadExcerpts is like [Read], but hands take the excerpt of each batch.
func ReadExcerpts(history Stored, selection Selection, take func(*Excerpt) error, observers ...trace.Sink) (*Excerpt, error) {
	selection = selection.after(history.Start())
	x := &Excerpt{Origin: history.Start(), history: newHistory(selection), meters: map[trace.MeterID]trace.Meter{}, take: take}
	x.history.nodes = history.Nodes()
	return x, history.ReplayRange(selection.From, math.MaxInt64, append(Sinks{x}, observers...))
}

// BytesOf gives what an event adds to the bytes of its function, where that is known.
func BytesOf(e *trace.Event) (bytes int64, known bool) {
	var r row
	r.set(e, 0)
	return r.call.bytes, r.call.unknownBytes == 0
}
