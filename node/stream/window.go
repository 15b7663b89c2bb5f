package stream

import (
	"math"
	"slices"
	"time"

	"github.com/dmbpf/dmbpf/trace"
)

// estimateWait is how long past its end a history waits for the estimates of its last gaps.
const estimateWait = int64(2 * time.Second)

// A window cuts a stretch of time out of a history that began earlier and goes on.
type window struct {
	from, to, until int64
	// open holds each process's sampled gaps that no estimate has covered yet.
	open map[trace.ProcessID]map[trace.OpID]trace.Gap
}

func newWindow(from int64) window {
	return window{from: from, to: math.MaxInt64, open: map[trace.ProcessID]map[trace.OpID]trace.Gap{}}
}

// EndAt leaves out the rows after a time.
func (w *window) EndAt(time int64) { w.to = min(w.to, time) }

// Done reports whether all rows up to the end have come.
func (w *window) Done() bool {
	return w.until >= w.to && (len(w.open) == 0 || w.until-w.to >= estimateWait)
}

func (w *window) outside(time int64) bool { return time < w.from || time > w.to }

func (w *window) clip(b *trace.Batch) {
	w.until, b.Until = b.Until, min(max(b.Until, w.from), w.to)
	b.Events = slices.DeleteFunc(b.Events, func(e trace.Event) bool { return w.outside(e.End) })
	b.Traffic = slices.DeleteFunc(b.Traffic, func(t trace.Traffic) bool { return t.End < w.from || t.Start > w.to })
	b.Samples = slices.DeleteFunc(b.Samples, func(s trace.Sample) bool { return s.Start < w.from || s.End > w.to })
	b.Standings = slices.DeleteFunc(b.Standings, func(s trace.Standing) bool { return w.outside(s.Time) })
	b.Losses = slices.DeleteFunc(b.Losses, func(l trace.Loss) bool { return l.Time < w.from })
	b.Processes = slices.DeleteFunc(b.Processes, func(p trace.Process) bool { return p.Start > w.to || p.End != 0 && p.End < w.from })
	for i := range b.Processes {
		p := &b.Processes[i]
		if p.Start < w.from {
			p.Start, p.FromBirth = w.from, false
		}
		if p.End > w.to {
			p.End = 0
		}
	}
	b.Gaps = slices.DeleteFunc(b.Gaps, func(g trace.Gap) bool { return g.End < w.from || g.Start > w.to })
	for i := range b.Gaps {
		w.clipGap(&b.Gaps[i])
	}
	b.Estimates = slices.DeleteFunc(b.Estimates, func(e trace.Estimate) bool { return e.End <= w.from || e.Since >= w.to })
	for i := range b.Estimates {
		w.clipEstimate(&b.Estimates[i])
	}
}

func (w *window) clipGap(gap *trace.Gap) {
	if gap.Start, gap.End = max(gap.Start, w.from), min(gap.End, w.to); gap.Cause != trace.Sampled {
		return
	}
	if w.open[gap.Process] == nil {
		w.open[gap.Process] = map[trace.OpID]trace.Gap{}
	}
	open := *gap
	if earlier, ok := w.open[gap.Process][gap.Op]; ok {
		open.Start = earlier.Start
	}
	w.open[gap.Process][gap.Op] = open
}

func (w *window) clipEstimate(e *trace.Estimate) {
	end := min(e.End, w.to)
	e.Cut(max(e.Since, w.from), end)
	// All of a process's sampled functions are estimated together.
	open := w.open[e.Process]
	for op, gap := range open {
		if gap.Start = max(gap.Start, end); gap.Start < gap.End {
			open[op] = gap
		} else {
			delete(open, op)
		}
	}
	if len(open) == 0 {
		delete(w.open, e.Process)
	}
}

// unestimated returns the stretches that were sampled, and for which no estimate came in time.
func (w *window) unestimated() (gaps []trace.Gap) {
	for _, open := range w.open {
		for _, gap := range open {
			gap.Cause = "the trace ended before its estimate"
			gaps = append(gaps, gap)
		}
	}
	return gaps
}
