package budget

import (
	"cmp"
	"math"
	"slices"

	"github.com/dmbpf/dmbpf/trace"
)

const (
	// A probe holds up a job by between nothing, where the thread had time to spare, and
	// worstDelay times its cost, where ranks take turns and each waits for the other's too.
	worstDelay = 2.5
	// A window in which probes may have taken more than mostDisturbed of the time gives no upper bound.
	mostDisturbed = 0.8
	// margin widens the bounds for what no window sees, such as time that the job was not running.
	margin = 1.2
	// Rates in neighbouring windows that differ by more than steadyRatio mean that the job changed its ways.
	steadyRatio = 3
)

// A rate is in events a nanosecond of the unprobed job. An unbounded high is +Inf.
type rate struct{ likely, low, high float64 }

func (r rate) times(factor float64) rate {
	return rate{r.likely * factor, r.low * factor, r.high * factor}
}

// undisturbed returns how often something would happen that happened once in a span, had probes not taken cost of it.
func undisturbed(span Span, cost float64) rate {
	length := span.length()
	r := rate{likely: 1 / max(length-cost, length*(1-mostDisturbed)/2), low: 1 / length, high: math.Inf(1)}
	if worstDelay*cost <= mostDisturbed*length {
		r.high = 1 / (length - worstDelay*cost)
	}
	return r
}

// pace returns the unprobed rate of something that was seen once in the full part.
func (w *Window) pace() rate {
	ticks, busiest := w.ticks.totals()
	if w.Clock.length() > 0 && ticks > 0 && w.isRegular(w.ClockFunction) {
		return undisturbed(w.Clock, busiest*w.tickFee).times(ticks / w.calls[w.ClockFunction].count)
	}
	_, cost := w.costs.totals()
	return undisturbed(w.Full, cost)
}

// A reading is what one window says of one kind of event.
type reading struct {
	rate
	// bytes is of one event, and busy the share of time spent in such calls.
	bytes, busy float64
}

// An Estimator turns one process's windows into estimates of what lay between them.
type Estimator struct {
	process trace.ProcessID
	last    map[kind]reading
	// functions holds what is known of each function that is sampled.
	functions map[uint16]*past
}

type past struct {
	op trace.OpID
	// since is when it was last probed.
	since int64
	// rate is that of all its calls in the last window, or negative before the first.
	rate float64
	// steady is true where the last two windows agreed.
	steady bool
}

// NewEstimator is for one process.
func NewEstimator(process trace.ProcessID) *Estimator {
	return &Estimator{process: process, functions: map[uint16]*past{}}
}

// Begin says that a function is sampled from the given time on.
func (e *Estimator) Begin(function uint16, op trace.OpID, since int64) {
	e.functions[function] = &past{op: op, since: since, rate: -1}
}

// Add appends estimates for the time from the last window up to this one.
func (e *Estimator) Add(out []trace.Estimate, w *Window) []trace.Estimate {
	pace, readings := w.pace(), make(map[kind]reading, len(w.kinds))
	for k, t := range w.kinds {
		readings[k] = reading{pace.times(t.count), t.bytes / t.count, t.duration / w.Full.length()}
	}
	first := len(out)
	for function, f := range e.functions {
		var now float64
		if r := w.calls[function]; r != nil {
			now = r.count * pace.likely
		}
		agrees := f.rate >= 0 && now <= steadyRatio*f.rate && f.rate <= steadyRatio*now
		// Where a steady stream has thinned out, its old rate still bounds it.
		bounded := agrees || f.steady && now < f.rate || f.rate < 0 && now > 0
		before := e.last
		if f.rate < 0 && now > 0 {
			before = readings
		}
		out = e.between(out, function, Span{f.since, w.Full.Start}, before, readings, bounded)
		f.since, f.rate, f.steady = w.Full.End, now, agrees && now > 0
	}
	e.last = readings
	slices.SortFunc(out[first:], compareEstimates)
	return out
}

// End appends estimates for the time since a function's last window, and forgets it.
// It may have stopped being called at any time since; if the process has exited, it has.
func (e *Estimator) End(out []trace.Estimate, function uint16, until int64, exited bool) []trace.Estimate {
	f, after := e.functions[function], map[kind]reading{}
	if !exited {
		for k, r := range e.last {
			r.low = 0
			after[k] = r
		}
	}
	first := len(out)
	out = e.between(out, function, Span{f.since, max(f.since, until)}, e.last, after, f.steady || f.rate == 0)
	slices.SortFunc(out[first:], compareEstimates)
	delete(e.functions, function)
	for k := range e.last {
		if k.function == function {
			delete(e.last, k)
		}
	}
	return out
}

// between takes each rate to change evenly over a gap, and to stay near its values at the two ends.
func (e *Estimator) between(out []trace.Estimate, function uint16, gap Span, before, after map[kind]reading, bounded bool) []trace.Estimate {
	first := len(out)
	add := func(k kind) {
		a, b := before[k], after[k]
		count := (a.likely + b.likely) / 2 * gap.length()
		estimate := trace.Estimate{
			Event: k.like, Since: gap.Start, Count: int64(math.Round(count)),
			Low: int64(min(a.low, b.low) / margin * gap.length()), High: trace.Unknown,
		}
		if high := max(a.high, b.high) * margin * gap.length(); bounded && high < math.MaxInt64/2 {
			estimate.High = int64(math.Ceil(high))
		}
		if estimate.End = gap.End; count > 0 {
			estimate.Bytes += int64(math.Round((a.bytes*a.likely + b.bytes*b.likely) / (a.likely + b.likely)))
			estimate.Duration = int64((a.busy + b.busy) / 2 * gap.length() / count)
		}
		out = append(out, estimate)
	}
	for k := range before {
		if k.function == function {
			add(k)
		}
	}
	for k := range after {
		if _, done := before[k]; !done && k.function == function {
			add(k)
		}
	}
	if len(out) == first { // No window saw it, which says nothing about a burst between them.
		bounded = false
		add(kind{like: trace.Event{
			Process: e.process, Op: e.functions[function].op,
			Peer: trace.None, Tag: trace.None, Device: trace.None, PeerDevice: trace.None,
		}})
	}
	return out
}

func compareEstimates(a, b trace.Estimate) int {
	return cmp.Or(cmp.Compare(a.Op, b.Op), cmp.Compare(a.Site, b.Site), cmp.Compare(a.Role, b.Role),
		cmp.Compare(a.Peer, b.Peer), cmp.Compare(a.Bytes, b.Bytes))
}
