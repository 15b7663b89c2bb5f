package budget

import (
	"math/bits"

	"github.com/dmbpf/dmbpf/trace"
)

// A Span is a stretch of time.
type Span struct{ Start, End int64 }

func (s Span) length() float64 { return float64(s.End - s.Start) }

// Holds reports whether a call lies wholly in the span.
func (s Span) Holds(start, end int64) bool { return start >= s.Start && end <= s.End }

// A Window is what was seen of one process's sampled functions in one cycle:
// first the entries of one function alone, and then all calls in full.
//
// A job runs several times slower while its hot calls are probed, so the full
// part tells how calls relate to each other but not how fast they come. The
// first part disturbs little: its function is the clock that tells that.
type Window struct {
	Clock, Full Span
	// ClockFunction means nothing where Clock is empty.
	ClockFunction uint16

	ticks   threadTotals
	costs   threadTotals
	calls   map[uint16]*rhythm
	kinds   map[kind]*tally
	tickFee float64
}

// threadTotals adds up by thread, since threads pay for probes side by side.
type threadTotals map[int32]float64

func (t threadTotals) totals() (all, busiest float64) {
	for _, total := range t {
		all, busiest = all+total, max(busiest, total)
	}
	return all, busiest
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

// NewWindow begins a cycle. A tick of the clock costs its thread tickFee.
func NewWindow(tickFee float64) *Window {
	return &Window{
		ticks: threadTotals{}, costs: threadTotals{}, calls: map[uint16]*rhythm{}, kinds: map[kind]*tally{}, tickFee: tickFee,
	}
}

// Tick counts one entry of the clock function.
func (w *Window) Tick(thread int32) { w.ticks[thread]++ }

// Call counts one call in the full part, with what its probes cost.
func (w *Window) Call(function uint16, thread int32, end int64, cost float64) {
	r := w.calls[function]
	if r == nil {
		r = &rhythm{last: w.Full.Start}
		w.calls[function] = r
	}
	r.count, r.cost = r.count+1, r.cost+cost
	r.longestGap, r.last = max(r.longestGap, end-r.last), max(r.last, end)
	w.costs[thread] += cost
}

// Event counts one event that a call of the function gave.
func (w *Window) Event(function uint16, e *trace.Event) {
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

func (w *Window) isRegular(function uint16) bool {
	r := w.calls[function]
	return r != nil && r.count >= minBeats && float64(max(r.longestGap, w.Full.End-r.last)) <= w.Full.length()/3
}

// BestClock returns the rarest function that was called regularly, and how often in a nanosecond of the window.
func (w *Window) BestClock(usable func(function uint16) bool) (best uint16, rate float64, ok bool) {
	for function, r := range w.calls {
		better := !ok || r.count < w.calls[best].count || r.count == w.calls[best].count && function < best
		if better && w.isRegular(function) && usable(function) {
			best, ok = function, true
		}
	}
	if ok {
		rate = w.calls[best].count / w.Full.length()
	}
	return best, rate, ok
}

// Unprobed corrects a rate in the full part for the slowing that the probes caused.
func (w *Window) Unprobed(rate float64) float64 { return rate * w.Full.length() * w.pace().likely }

// Cost is how long the probes held up the busiest thread.
func (w *Window) Cost() float64 {
	_, ticks := w.ticks.totals()
	_, calls := w.costs.totals()
	// A rank also waits for its peers' probes.
	return min(2*ticks*w.tickFee, w.Clock.length()) + min(2*calls, w.Full.length())
}

// Load is the share of the busiest thread's time that probing a function took in the full part.
func (w *Window) Load(function uint16) float64 {
	r := w.calls[function]
	if r == nil {
		return 0
	}
	all, busiest := w.costs.totals()
	return r.cost * busiest / all / w.Full.length()
}
