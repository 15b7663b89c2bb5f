package budget

import (
	"math/bits"

	"github.com/dmbpf/dmbpf/trace"
)

// A Span is a stretch of time.
type Span struct{ Start, End int64 }

// Length is the span's length.
func (s Span) Length() float64 { return float64(s.End - s.Start) }

// Holds reports whether a call lies wholly in the span.
func (s Span) Holds(start, end int64) bool { return start >= s.Start && end <= s.End }

// A Window is what was seen of one process while all its sampled functions were probed.
// The job runs several times slower then, so a window tells how its calls
// relate to each other, but hardly how fast they come.
type Window struct {
	Span
	costs Threads
	calls map[uint16]*rhythm
	// nested holds the cost of the calls that a library made to itself.
	nested map[uint16]float64
	kinds  map[kind]*tally
}

// A rhythm is when a function was called.
type rhythm struct {
	count, cost      float64
	last, longestGap int64
}

// A kind is the events that one estimate stands for.
type kind struct {
	function uint16
	// like is an event without what differs from call to call.
	like trace.Event
	// sizeClass keeps small and large transfers apart.
	sizeClass int
}

type tally struct{ count, bytes, duration float64 }

// NewWindow is for a window that has just closed.
func NewWindow(span Span) *Window {
	return &Window{Span: span, calls: map[uint16]*rhythm{}, nested: map[uint16]float64{}, kinds: map[kind]*tally{}}
}

// Call counts one call, with what its probes cost.
func (w *Window) Call(function uint16, thread int32, end int64, cost float64) {
	r := w.calls[function]
	if r == nil {
		r = &rhythm{last: w.Start}
		w.calls[function] = r
	}
	r.count, r.cost = r.count+1, r.cost+cost
	r.longestGap, r.last = max(r.longestGap, end-r.last), max(r.last, end)
	w.costs.Add(thread, end, cost)
}

// Nested books the cost of calls that are no events.
func (w *Window) Nested(function uint16, thread int32, time int64, cost float64) {
	w.nested[function] += cost
	w.costs.Add(thread, time, cost)
}

// Event counts one event that a call of the function gave.
func (w *Window) Event(function uint16, e *trace.Event) {
	if e.Bytes == trace.Unknown && e.Role == trace.Complete && e.Posted < w.Start {
		return // It settles what a gap left open, which says nothing about other calls.
	}
	k := kind{function, *e, bits.Len64(uint64(e.Bytes))}
	k.like.End, k.like.Duration, k.like.Posted, k.like.Tag = 0, 0, 0, trace.None
	k.like.Bytes = min(e.Bytes, 0)
	t := w.kinds[k]
	if t == nil {
		t = &tally{}
		w.kinds[k] = t
	}
	t.count, t.bytes, t.duration = t.count+1, t.bytes+float64(max(e.Bytes, 0)), t.duration+float64(e.Duration)
}

// minBeats is how often a function must be called in a window to serve as its clock.
const minBeats = 6

// rarestRegular returns the best clock among the usable functions.
func (w *Window) rarestRegular(usable func(function uint16) bool) (best uint16, ok bool) {
	for function, r := range w.calls {
		regular := r.count >= minBeats && float64(max(r.longestGap, w.End-r.last)) <= w.Length()/3
		rarer := !ok || r.count < w.calls[best].count || r.count == w.calls[best].count && function < best
		if regular && rarer && usable(function) {
			best, ok = function, true
		}
	}
	return best, ok
}

// Cost is how long the probes held up the busiest thread, which also waits for its peers' probes.
func (w *Window) Cost() float64 { return min(2*w.costs.Busiest, w.Length()) }

// Load is what one function's probes cost the busiest thread.
func (w *Window) Load(function uint16) Load {
	load := Load{Function: function, Cost: w.nested[function]}
	if r := w.calls[function]; r != nil {
		load.Calls, load.Cost = int(r.count), load.Cost+r.cost
	}
	if load.Cost > 0 {
		load.Cost *= w.costs.Busiest / w.costs.All
	}
	return load
}

// A Count is what was seen of one process while only the entries of a few rare functions
// were probed. That disturbs little, so they tell the job's pace.
type Count struct {
	Span
	// fees has what each tick of a counted function costs its thread.
	fees, ticks map[uint16]float64
	costs       Threads
}

// NewCount is for a window that has just closed.
func NewCount(span Span, fees map[uint16]float64) *Count {
	return &Count{Span: span, fees: fees, ticks: map[uint16]float64{}}
}

// Tick counts one entry of a function.
func (c *Count) Tick(function uint16, thread int32, time int64) {
	c.ticks[function]++
	c.Nested(function, thread, time)
}

// Nested books the cost of an entry that is no call of the job's.
func (c *Count) Nested(function uint16, thread int32, time int64) {
	c.costs.Add(thread, time, c.fees[function])
}

// A fee is measured in a tight loop. Between a job's own work a probe finds the caches cold, and costs
// coldShare more, as a profile of LAMMPS shows. Ticks keep them warm before that adds mostCold of the time.
const coldShare, mostCold = 0.7, 0.05

// Cost is how long the probes held up the busiest thread.
func (c *Count) Cost() float64 {
	warm := c.costs.Busiest
	return min(warm+min(coldShare*warm, mostCold*c.Length()), c.Length())
}
