package detail

import (
	"context"
	"math"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

// promptEvents is how many stored events are decoded for figures before a draft is rather sent first.
const promptEvents = 1 << 16

// A count is the report of a selection, with what the outline adds to it.
type count struct {
	*lens
	// Report is nil until someone who needs it asks the summary.
	*analyze.Report
	window interval
	// sums is indexed by class, and has the events that returned in the window.
	sums      []sum
	estimates []trace.Estimate
	// roughRows is set where samples or traffic at an end of the window were known only in sum.
	roughRows bool
}

// widen moves the ends of a window out to those of the slices that they cut.
func (s *snapshot) widen(window interval) interval {
	for _, one := range s.slices {
		if window.touches(one.start, one.end) {
			window = interval{min(window.from, one.start), max(window.to, one.end+1)}
		}
	}
	return window
}

// countInSteps counts a selection. If the events at the ends of its range take
// long to read, or are gone, it first counts the range widened to whole slices.
func (s *snapshot) countInSteps(ctx context.Context, selection analyze.Selection, out func(c *count, isDraft bool) error) error {
	window := s.rangeOf(selection)
	exact := s.plan(window, func(one *slice) bool { return !window.holds(one.start, one.end) })
	toDecode, ok, err := exact.locate()
	if err != nil {
		return err
	}
	plans := []*scan{s.plan(s.widen(window), never), exact}
	if !ok {
		plans = plans[:1]
	} else if toDecode <= promptEvents {
		plans = plans[1:]
	}
	for i, p := range plans {
		c, err := p.count(ctx, selection)
		if err == nil {
			err = out(c, i < len(plans)-1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *scan) count(ctx context.Context, selection analyze.Selection) (*count, error) {
	c := &count{lens: p.through(selection, p.window), window: p.window, sums: make([]sum, len(p.classes))}
	var crossing []call
	err := p.visit(ctx,
		func(s *slice) {
			for i := range s.sums {
				c.sums[s.sums[i].class].add(&s.sums[i])
			}
		},
		func(one *call) {
			if p.window.holds(one.start(), one.end) {
				c.sums[one.class].add(new(one.sum()))
			} else {
				crossing = append(crossing, *one)
			}
		})
	if err != nil {
		return nil, err
	}
	c.addSums()
	c.addCrossing(crossing)
	complete, err := p.readPages(p.window,
		func(page *page) bool {
			return !p.window.holds(page.start, page.end) || len(page.coarse.Estimates) > 0 && page.hasFine()
		},
		func(_ *page, rows *trace.Batch) {
			c.add(rows)
			c.estimates = append(c.estimates, rows.Estimates...)
		})
	c.roughRows = !complete
	return c, err
}

func (c *count) addSums() {
	totals := make([]trace.Total, 0, len(c.sums))
	for class, s := range c.sums {
		if s.count > 0 {
			totals = append(totals, trace.Total{Class: trace.ClassID(class), Count: s.count, Bytes: s.bytes, Duration: s.duration})
		}
	}
	c.summary.AddTotals(c.classes, totals)
}

// addCrossing counts the calls that an end of the window cuts, for which the summary has rules of its own.
func (c *count) addCrossing(calls []call) {
	var batch trace.Batch
	for _, one := range calls {
		e := c.classes[one.class].Event()
		e.End, e.Duration = one.end, one.duration
		if e.Bytes != trace.Unknown {
			e.Bytes = one.bytes
		}
		batch.Events = append(batch.Events, e)
		if one.end < c.window.to {
			c.sums[one.class].add(new(one.sum()))
		}
	}
	c.add(&batch)
}

// ends gives the window as a selection has it.
func (c *count) ends() (from, to int64) {
	if c.window.to != math.MaxInt64 {
		to = c.relative(c.window.to)
	}
	return max(c.relative(c.window.from), 0), to
}
