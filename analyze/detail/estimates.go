package detail

import (
	"math"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

// An estimate is a [trace.Estimate] under a selection.
type estimate struct {
	*trace.Estimate
	analyze.Membership
	category Category
}

// selectEstimates gives those that are selected and reach into a window.
func (l *lens) selectEstimates(all []trace.Estimate, window interval) (selected []estimate) {
	if len(all) == 0 {
		return nil
	}
	var classes trace.Classes
	ids := convert(all, func(e *trace.Estimate) trace.ClassID { return classes.Of(&e.Event) })
	memberships, _ := l.summary.Memberships(classes.All)
	for i := range all {
		if e, m := &all[i], memberships[ids[i]]; m.Selected && e.Since < e.End && window.touches(e.Since, e.End) {
			selected = append(selected, estimate{e, m, categoryOf(e.Role, l.waits[e.Op])})
		}
	}
	return selected
}

// foldEstimates joins those of one class. Their means are rounded anew.
func foldEstimates(estimates []trace.Estimate) []trace.Estimate {
	return fold(estimates,
		func(e *trace.Estimate, _ int) trace.Class { return trace.ClassOf(&e.Event) },
		func(sum, e *trace.Estimate) {
			count := sum.Count + e.Count
			mean := func(a, b int64) int64 {
				return a + int64(math.Round(float64(b-a)*float64(e.Count)/float64(max(count, 1))))
			}
			sum.Bytes, sum.Duration = mean(sum.Bytes, e.Bytes), mean(sum.Duration, e.Duration)
			sum.Since, sum.End, sum.Count, sum.Low = min(sum.Since, e.Since), max(sum.End, e.End), count, sum.Low+e.Low
			if sum.High == trace.Unknown || e.High == trace.Unknown {
				sum.High = trace.Unknown
			} else {
				sum.High += e.High
			}
		})
}
