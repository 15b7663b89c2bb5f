package detail

import (
	"slices"

	"github.com/dmbpf/dmbpf/analyze/findings"
	"github.com/dmbpf/dmbpf/trace"
)

// A watch follows the long calls that have not returned, as those of a job that hangs.
type watch struct {
	// detector is given no events, so it does not know which of its calls have returned.
	detector *findings.Detector
	last     map[thread]trace.Standing
	// returned holds the end of each class's last event.
	returned []int64
}

type thread struct {
	process trace.ProcessID
	id      int32
}

// A running is a call that has not returned, as far as it has been seen.
type running struct {
	findings.Running
	op   trace.OpID
	role trace.Role
}

func newWatch() watch {
	return watch{detector: findings.New(0, 0), last: map[thread]trace.Standing{}}
}

func (w *watch) add(batch *trace.Batch) {
	_ = w.detector.Add(&trace.Batch{Until: batch.Until, Processes: batch.Processes, Standings: batch.Standings}) // It never fails.
	for _, s := range batch.Standings {
		w.last[thread{s.Process, s.Thread}] = s
	}
}

func (w *watch) addReturn(class trace.ClassID, end int64) {
	if missing := int(class) + 1 - len(w.returned); missing > 0 {
		w.returned = append(w.returned, make([]int64, missing)...)
	}
	w.returned[class] = max(w.returned[class], end)
}

func (w *watch) running(classes []trace.Class) []running {
	candidates := w.detector.Running()
	if len(candidates) == 0 {
		return nil
	}
	returned := map[thread]int64{}
	for class, end := range w.returned {
		t := thread{classes[class].Process, classes[class].Thread}
		returned[t] = max(returned[t], end)
	}
	calls := convert(candidates, func(c *findings.Running) running {
		t := thread{c.Process, c.Thread}
		c.Start = max(c.Start, returned[t])
		return running{*c, w.last[t].Op, w.last[t].Role}
	})
	return slices.DeleteFunc(calls, func(c running) bool { return c.Start > c.End })
}

func (l *lens) categoryOfRunning(r *running) Category {
	if l.waits[r.op] {
		return Waiting
	}
	return categoryOf(r.role, false)
}
