package analyze

import "github.com/dmbpf/dmbpf/trace"

// A guess is the estimated part of a [counter].
type guess struct {
	count, bytes interval
	// unbounded is set where some estimate has no upper bound.
	unbounded bool
}

type interval struct{ likely, low, high int64 }

func (i *interval) add(other interval) {
	*i = interval{i.likely + other.likely, i.low + other.low, i.high + other.high}
}

func (i interval) times(factor int64) interval {
	return interval{i.likely * factor, i.low * factor, i.high * factor}
}

// around returns the bounds of a total of which the interval's likely value is a part.
func (i interval) around(total int64) (low, high int64) {
	return total - i.likely + i.low, total - i.likely + i.high
}

// plus returns a new guess, so that counters can be copied. Either may be nil.
func (g *guess) plus(other *guess) *guess {
	sum := *other
	if g != nil {
		sum.count.add(g.count)
		sum.bytes.add(g.bytes)
		sum.unbounded = sum.unbounded || g.unbounded
	}
	return &sum
}

// cutEstimate leaves of an estimate its share of the range, and reports whether any of it is selected.
func (h *history) cutEstimate(e *trace.Estimate) bool {
	start, end := h.selection.clip(e.Since, e.End)
	if start == end || !h.matches(&e.Event) {
		return false
	}
	e.Cut(start, end)
	return true
}

// addEstimates gives each estimate to the tables as one row with the weight of many.
func (s *Summary) addEstimates(estimates []trace.Estimate) {
	h := &s.history
	for i := range estimates {
		e := estimates[i]
		if !h.cutEstimate(&e) {
			continue
		}
		h.extend(estimates[i].Since, estimates[i].End)
		events := interval{e.Count, e.Low, max(e.High, 0)}
		one := e.Event
		one.End = max(e.End, h.selection.From+one.Duration)
		r := &s.rows[0]
		r.set(&one, h.process(e.Process).index)
		single := r.call
		r.scale(&trace.Total{Count: events.likely, Bytes: events.likely * single.bytes, Duration: events.likely * single.nanoseconds})
		r.events = events
		r.call.guess = &guess{events.times(single.count), events.times(single.bytes), e.High == trace.Unknown}
		s.addRows(s.rows[:1])
	}
}

// bound adds the bounds of an estimated row, which may also lack unseen events that nothing estimates.
func (g *guess) bound(t *Tally, unseen int64) {
	t.Estimated = true
	countLow, countHigh := g.count.around(t.Count)
	bytesLow, bytesHigh := g.bytes.around(t.Bytes)
	t.Bounds = &Bounds{CountLow: countLow, BytesLow: &bytesLow}
	if g.unbounded || unseen == unbounded {
		return
	}
	t.CountHigh = new(countHigh + max(unseen, 0))
	if unseen <= 0 && t.UnknownBytes == 0 {
		t.BytesHigh = &bytesHigh
	}
}
