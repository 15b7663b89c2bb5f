package budget

import (
	"cmp"
	"maps"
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
	// A function must have kept its ways over this many readings for its calls to have an upper bound.
	steadyReadings = 4
	// A rare function is counted if this share of the windows has seen it.
	oftenShare = 0.6
)

// A rate is in events a nanosecond of the unprobed job. An unbounded high is +Inf.
type rate struct{ likely, low, high float64 }

func (r rate) times(factor float64) rate {
	return rate{r.likely * factor, r.low * factor, r.high * factor}
}

// undisturbed returns how often something would happen that happened once in a span, had probes not taken cost of it.
func undisturbed(span Span, cost float64) rate {
	length := span.Length()
	r := rate{likely: 1 / max(length-cost, length*(1-mostDisturbed)/2), low: 1 / length, high: math.Inf(1)}
	if worstDelay*cost <= mostDisturbed*length {
		r.high = 1 / (length - worstDelay*cost)
	}
	return r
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
	// functions holds what is known of each function that is sampled.
	functions map[uint16]*past
	last      map[kind]reading

	// mix is the last window that saw any call. If it has a clock, each count of that gives a reading.
	mix      *Window
	clock    uint16
	hasClock bool
	// rare lists the functions that are counted beside the clock.
	rare []uint16
	// windows counts the latest windows, of which the older ones count less.
	windows float64
	// pace is how many times faster the job was in the last reading than in mix.
	pace float64
}

type past struct {
	op trace.OpID
	// since is the time of the last reading, and covered how much of the time since needs no estimate.
	since   int64
	covered float64
	// rate is that of all its calls in the last reading, or negative before the first.
	rate float64
	// steady is true where the last two readings agreed, and faded where all since they did were zero.
	steady, faded bool
	// agreed counts the readings that agreed with the one before.
	agreed int
	// seenIn is the last window if that saw it. Of the latest windows, in which the older ones count less,
	// seen is how many calls they saw, and seenOften how many of them saw any.
	seenIn          *Window
	seen, seenOften float64
	// sample is the window whose calls stand for those that are counted, while it is counted beside the clock.
	sample *Window
}

// NewEstimator is for one process.
func NewEstimator(process trace.ProcessID) *Estimator {
	return &Estimator{process: process, functions: map[uint16]*past{}}
}

// Begin says that a function is sampled from the given time on.
func (e *Estimator) Begin(function uint16, op trace.OpID, since int64) {
	e.functions[function] = &past{op: op, since: since, rate: -1}
}

// Stalled says that the tracer has held up the job for a while, in which it made no calls.
func (e *Estimator) Stalled(time float64) {
	for _, f := range e.functions {
		f.covered += time
	}
}

// ToCount returns the clock and the rare functions, and how often they are called in a nanosecond with no probes.
// Without a clock there are none.
func (e *Estimator) ToCount() (functions []uint16, rate float64) {
	if !e.hasClock {
		return nil, 0
	}
	rate = e.mix.calls[e.clock].count / e.mix.Length() * e.pace
	for _, function := range e.rare {
		rate += max(e.functions[function].rate, 0)
	}
	return append([]uint16{e.clock}, e.rare...), rate
}

// HasClock reports whether there is anything to count.
func (e *Estimator) HasClock() bool { return e.hasClock }

// AddWindow takes a window, and appends estimates unless counts of a clock are giving those.
// The rate of a poll follows the probes' cost and not the job's progress, so it is the clock of last resort.
//
// In a job that comes in bursts, whether a window has a regular function says that it fell into
// one. So that must never decide whether its reading is used, or bursts would be left out.
func (e *Estimator) AddWindow(out []trace.Estimate, w *Window, polls func(function uint16) bool) []trace.Estimate {
	e.Stalled(w.Length())
	clock, regular := w.rarestRegular(func(function uint16) bool { return !polls(function) })
	if !regular {
		clock, regular = w.rarestRegular(polls)
	}
	counted := e.hasClock
	defer e.remember(w)
	if counted && !regular && (len(w.calls) == 0 || w.calls[e.clock] != nil && e.mixHasAllOf(w)) {
		return out
	}
	pace := undisturbed(w.Span, w.costs.Busiest)
	e.mix, e.clock, e.hasClock, e.pace = w, clock, regular, pace.likely*w.Length()
	e.chooseRare(polls)
	// A first reading waits for the count, which is the better one and follows at once.
	if regular && (counted || e.last == nil) {
		return out
	}
	return e.read(out, w.End, func(uint16) (*Window, rate) { return w, pace })
}

func (e *Estimator) remember(w *Window) {
	const fading = 0.8
	e.windows = fading*e.windows + 1
	for function, f := range e.functions {
		if f.seen, f.seenOften, f.seenIn = fading*f.seen, fading*f.seenOften, nil; w.calls[function] != nil {
			f.seen, f.seenOften, f.seenIn = f.seen+w.calls[function].count, f.seenOften+1, w
		}
	}
}

// chooseRare takes the functions that are together rarer than the clock, since a window holds too few of their calls.
// It goes by earlier windows: to trust the new one only where it has many calls would make estimates too high.
// Most windows must see such a function, or the sizes and peers of its calls would be those of long ago.
func (e *Estimator) chooseRare(polls func(function uint16) bool) {
	if e.rare = e.rare[:0]; !e.hasClock {
		return
	}
	left := e.functions[e.clock].seen
	for _, function := range slices.SortedFunc(maps.Keys(e.functions), func(a, b uint16) int {
		return cmp.Or(cmp.Compare(e.functions[a].seen, e.functions[b].seen), cmp.Compare(a, b))
	}) {
		f := e.functions[function]
		if f.sample = f.seenIn; e.mix.calls[function] != nil {
			f.sample = e.mix
		}
		if function != e.clock && f.sample != nil && f.seenOften > oftenShare*e.windows && f.seen < left && !polls(function) {
			e.rare, left = append(e.rare, function), left-f.seen
		}
	}
}

func (e *Estimator) mixHasAllOf(w *Window) bool {
	for function := range w.calls {
		if e.mix.calls[function] == nil {
			return false
		}
	}
	return true
}

// AddCount takes a count of the clock, and appends estimates for the time since the last reading.
// It reports whether the job's pace has changed so much that its mix of calls may have too.
func (e *Estimator) AddCount(out []trace.Estimate, c *Count) (_ []trace.Estimate, changed bool) {
	if _, counted := c.fees[e.clock]; !e.hasClock || !counted {
		return out, true
	}
	e.Stalled(c.Cost())
	once, before := undisturbed(c.Span, c.Cost()), e.functions[e.clock].rate
	ticks := c.ticks[e.clock]
	pace := once.times(ticks / e.mix.calls[e.clock].count)
	if ticks > 0 {
		e.pace = pace.likely * e.mix.Length()
	}
	out = e.read(out, c.End, func(function uint16) (*Window, rate) {
		if !slices.Contains(e.rare, function) {
			return e.mix, pace
		}
		w := e.functions[function].sample
		own := once.times(c.ticks[function] / w.calls[function].count)
		if w != e.mix {
			own.low = 0 // Its calls may have changed since.
		}
		return w, own
	})
	return out, ticks == 0 || before >= 0 && !e.functions[e.clock].steady
}

// read takes for each function a window with its kinds of calls, and the unprobed rate of something that this holds once.
func (e *Estimator) read(out []trace.Estimate, time int64, paceOf func(function uint16) (*Window, rate)) []trace.Estimate {
	readings := make(map[kind]reading, len(e.mix.kinds))
	for function := range e.functions {
		w, pace := paceOf(function)
		for k, t := range w.kinds {
			if k.function == function && pace.likely > 0 {
				readings[k] = reading{pace.times(t.count), t.bytes / t.count, t.duration * pace.likely / e.pace}
			}
		}
	}
	first := len(out)
	for function, f := range e.functions {
		if f.rate < 0 && f.since > e.mix.Start {
			continue // No window has had a look at it yet.
		}
		var now float64
		if w, pace := paceOf(function); w.calls[function] != nil {
			now = w.calls[function].count * pace.likely
		}
		agrees := f.rate >= 0 && now <= steadyRatio*f.rate && f.rate <= steadyRatio*now
		// Where a steady stream has thinned out, its old rate still bounds it.
		faded := now == 0 && (f.steady || f.faded)
		bounded := agrees && now > 0 || f.steady && now < f.rate || faded || f.rate < 0 && now > 0
		for k, r := range e.last {
			if faded && k.function == function {
				readings[k] = reading{rate: rate{high: r.high}, bytes: r.bytes}
			}
		}
		before := e.last
		if f.rate < 0 {
			// No reading starts the first stretch, in which removing the probes also holds up the job.
			before = withoutFloor(readings)
		}
		out = e.between(out, function, time, before, readings, bounded)
		f.since, f.covered, f.rate, f.steady, f.faded = time, 0, now, agrees && now > 0, faded
		if f.steady {
			f.agreed++
		}
	}
	e.last = readings
	slices.SortFunc(out[first:], compareEstimates)
	return out
}

// An Ending is why a function is no longer sampled.
type Ending int

// The endings.
const (
	Calmed Ending = iota
	Exited
	Detached
)

// End appends estimates for the time since a function's last reading, and forgets it.
// It may have stopped being called at any time since; if the process has exited, it has.
func (e *Estimator) End(out []trace.Estimate, function uint16, until int64, why Ending) []trace.Estimate {
	f, after := e.functions[function], map[kind]reading{}
	if why != Exited {
		after = withoutFloor(e.last)
	}
	// A job that has calmed down has phases, and a short one can hide thousands of calls between two readings.
	bounded := why != Calmed && (f.steady || f.faded) && f.agreed >= steadyReadings
	first := len(out)
	out = e.between(out, function, max(f.since, until), e.last, after, bounded)
	slices.SortFunc(out[first:], compareEstimates)
	delete(e.functions, function)
	e.hasClock = e.hasClock && e.clock != function
	e.rare = slices.DeleteFunc(e.rare, func(other uint16) bool { return other == function })
	for k := range e.last {
		if k.function == function {
			delete(e.last, k)
		}
	}
	return out
}

// withoutFloor stands in for the readings at an end of a gap that has none.
func withoutFloor(readings map[kind]reading) map[kind]reading {
	copied := make(map[kind]reading, len(readings))
	for k, r := range readings {
		r.low = 0
		copied[k] = r
	}
	return copied
}

// between takes each rate to change evenly over a gap, and to stay near its values at the two ends.
func (e *Estimator) between(out []trace.Estimate, function uint16, until int64, before, after map[kind]reading, bounded bool) []trace.Estimate {
	f, first := e.functions[function], len(out)
	length := max(float64(until-f.since)-f.covered, 0)
	add := func(k kind) {
		a, b := before[k], after[k]
		count := (a.likely + b.likely) / 2 * length
		estimate := trace.Estimate{
			Event: k.like, Since: f.since, Count: int64(math.Round(count)),
			Low: int64(min(a.low, b.low) / margin * length), High: trace.Unknown,
		}
		if high := max(a.high, b.high) * margin * length; bounded && high < math.MaxInt64/2 {
			estimate.High = int64(math.Ceil(high))
		}
		if estimate.End = until; count > 0 {
			estimate.Bytes += int64(math.Round((a.bytes*a.likely + b.bytes*b.likely) / (a.likely + b.likely)))
			estimate.Duration = int64((a.busy + b.busy) / 2 * length / count)
		} else {
			estimate.Bytes += int64(math.Round(a.bytes))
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
			Process: e.process, Op: f.op,
			Peer: trace.None, Tag: trace.None, Device: trace.None, PeerDevice: trace.None,
		}})
	}
	return out
}

func compareEstimates(a, b trace.Estimate) int {
	return cmp.Or(cmp.Compare(a.Op, b.Op), cmp.Compare(a.Site, b.Site), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Role, b.Role),
		cmp.Compare(a.Peer, b.Peer), cmp.Compare(a.Bytes, b.Bytes))
}
