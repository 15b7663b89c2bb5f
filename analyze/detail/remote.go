package detail

import (
	"cmp"
	"context"

	"slices"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/sankey"
	"github.com/dmbpf/dmbpf/trace"
)

// AddSums takes the events of one node that end from start until before end, for an index that is given none singly.
// Nodes share their slices of time, and may come in any order.
func (x *Index) AddSums(start, end int64, sums []trace.Sum) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	// What ended before the origin is counted at it.
	start, end = max(start, x.origin), max(end, x.origin+1)
	o := x.outline
	at, _ := slices.BinarySearchFunc(o.slices, start, func(s slice, start int64) int { return cmp.Compare(s.end, start) })
	if at == len(o.slices) || o.slices[at].start >= end {
		o.slices = slices.Insert(o.slices, at, slice{start: start, end: end - 1})
	}
	s := &o.slices[at]
	for i := range sums {
		one := &sums[i]
		class := o.Classes.Of(&one.Last)
		x.watch.addReturn(class, one.Last.End)
		if s.events += one.Count; one.Count == 1 && one.Last.End >= start {
			s.alone = append(s.alone, newCall(&one.Last, class))
		} else {
			s.sums = append(s.sums, sum{class, one.Count, one.Bytes, one.Duration})
		}
	}
	o.totals += len(sums)
	x.recent.since = o.end() + 1
}

// SetNodes names the nodes of a joined history. The index keeps the list, and does not change it.
func (x *Index) SetNodes(nodes []trace.Node) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.nodes = nodes
}

// Stale names the nodes that are overdue.
func (x *Index) Stale() (names []string) {
	x.mutex.RLock()
	defer x.mutex.RUnlock()
	for _, n := range x.nodes {
		if n.Stale {
			names = append(names, n.Name)
		}
	}
	return names
}

// A Remote is an index of sums whose single events lie elsewhere. It fetches them for a narrow range, and else does without.
type Remote struct {
	*Index
	// Fetch gives every event that overlaps a time, in order.
	Fetch func(ctx context.Context, from, to int64) ([]trace.Event, error)
}

// fetchedEvents is about the most that a range may hold for them to be fetched.
const fetchedEvents = 1 << 18

// Timeline is [Index.Timeline].
func (r Remote) Timeline(ctx context.Context, view Viewport, out func(*Timeline, bool) error) error {
	if view.Sketch || view.To <= 0 {
		return r.Index.Timeline(ctx, view, out)
	}
	return r.closeUp(ctx, r.snapshot().windowOf(view)).Timeline(ctx, view, out)
}

// Figures is [Index.Figures].
func (r Remote) Figures(ctx context.Context, selection analyze.Selection, out func(*Figures, bool) error) error {
	return r.indexOf(ctx, selection).Figures(ctx, selection, out)
}

// Paths is [Index.Paths].
func (r Remote) Paths(ctx context.Context, query PathQuery, out func(*sankey.Diagram, bool) error) error {
	return r.indexOf(ctx, query.Selection).Paths(ctx, query, out)
}

// Steps is [Index.Steps].
func (r Remote) Steps(ctx context.Context, view StepView) (*Steps, error) {
	// The nodes have yet to record what a view that follows the job shows.
	if view.To <= 0 {
		return r.Index.Steps(ctx, view)
	}
	whole := r.snapshot()
	window := whole.windowOf(view.Viewport)
	s := r.closeUp(ctx, window).snapshot()
	laid, err := s.lay(ctx, window, whole)
	if err != nil {
		return nil, err
	}
	return laid.paint(s, view), nil
}

func (r Remote) indexOf(ctx context.Context, selection analyze.Selection) *Index {
	if selection.To == 0 {
		return r.Index
	}
	return r.closeUp(ctx, r.snapshot().rangeOf(selection))
}

// Event is [Index.Event].
func (r Remote) Event(ctx context.Context, pick Pick) (*Event, error) {
	end := r.snapshot().absolute(pick.End)
	return r.closeUp(ctx, interval{end, end + 1}).Event(ctx, pick)
}

// closeUp gives an index that has every event of a window and no other, or else the index of sums.
func (r Remote) closeUp(ctx context.Context, window interval) *Index {
	s := r.snapshot()
	var expected float64
	for _, one := range s.slices {
		if overlap := min(one.end+1, window.to) - max(one.start, window.from); overlap > 0 {
			expected += float64(one.events) * float64(overlap) / float64(one.end+1-one.start)
		}
	}
	if expected > fetchedEvents {
		return r.Index
	}
	events, err := r.Fetch(ctx, window.from, window.to)
	if err != nil {
		return r.Index
	}
	x := New(r.origin, "", r.limits)
	_ = x.Add(&s.catalog) // It never fails.
	_ = x.Add(&trace.Batch{Events: events})
	// The last page must stay the open one, since it has no coarse rows.
	last := len(s.pages) - 1
	x.book.pages, x.book.open, x.cpus, x.nodes = s.pages[:last], s.pages[last], s.cpus, s.nodes
	return x
}
