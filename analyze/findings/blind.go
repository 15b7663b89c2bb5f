package findings

import (
	"slices"
	"sort"

	"github.com/dmbpf/dmbpf/trace"
)

const (
	// hindsight is the longest that a gap or a loss goes unreported.
	hindsight = second
	// maxIntervals are kept apart; past that the oldest are joined.
	maxIntervals = 256
)

// intervals are disjoint and in order.
type intervals []interval

type interval struct{ start, end int64 }

func (s *intervals) add(start, end int64) {
	first := sort.Search(len(*s), func(i int) bool { return (*s)[i].end >= start })
	last := first
	for ; last < len(*s) && (*s)[last].start <= end; last++ {
		start, end = min(start, (*s)[last].start), max(end, (*s)[last].end)
	}
	*s = slices.Replace(*s, first, last, interval{start, end})
	if len(*s) > maxIntervals {
		*s = slices.Replace(*s, 0, 2, interval{(*s)[0].start, (*s)[1].end})
	}
}

func (s intervals) touch(start, end int64) bool {
	i := sort.Search(len(s), func(i int) bool { return s[i].end > start })
	return i < len(s) && s[i].start < end
}

func (d *Detector) addMissing(batch *trace.Batch) {
	for _, loss := range batch.Losses {
		d.losses.add(loss.Time-hindsight, loss.Time)
	}
	for _, gap := range batch.Gaps {
		p := d.process(gap.Process)
		if gap.Op == 0 || d.function(gap.Op).communicates {
			p.gaps.add(gap.Start, gap.End)
		}
		p.blocking.addGap(gap, d.function(gap.Op))
		if start, end := max(gap.Start, d.from), min(gap.End, d.to); start < end {
			if p.unprobed == nil {
				p.unprobed = map[trace.OpID]int64{}
			}
			p.unprobed[gap.Op] += end - start
			p.job.rates.hide(gap.Op, start, end)
		}
	}
}

// blind reports whether a process may have communicated unseen between two times.
func (d *Detector) blind(p *process, start, end int64) bool {
	return p.gaps.touch(start, end) || d.losses.touch(start, end)
}
