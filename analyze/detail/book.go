package detail

import (
	"net/netip"
	"slices"

	"github.com/dmbpf/dmbpf/trace"
)

// A page holds a stretch of the rows other than events: samples, traffic, gaps, losses and estimates.
type page struct {
	// The rows end from firstEnd to end, and none starts before start.
	start, firstEnd, end int64
	rows                 int
	// fine has the rows, unless they were dropped, and coarse has one for all of each series.
	fine, coarse trace.Batch
}

func (p *page) hasFine() bool { return countRows(&p.fine) == p.rows }

func countRows(b *trace.Batch) int {
	return len(b.Samples) + len(b.Traffic) + len(b.Gaps) + len(b.Losses) + len(b.Estimates)
}

// copyRows appends the rows that keep accepts.
func copyRows(to, from *trace.Batch, keep func(start, end int64) bool) {
	to.Samples = appendIf(to.Samples, from.Samples, func(r *trace.Sample) bool { return keep(r.Start, r.End) })
	to.Traffic = appendIf(to.Traffic, from.Traffic, func(r *trace.Traffic) bool { return keep(r.Start, r.End) })
	to.Gaps = appendIf(to.Gaps, from.Gaps, func(r *trace.Gap) bool { return keep(r.Start, r.End) })
	to.Losses = appendIf(to.Losses, from.Losses, func(r *trace.Loss) bool { return keep(r.Time, r.Time) })
	to.Estimates = appendIf(to.Estimates, from.Estimates, func(r *trace.Estimate) bool { return keep(r.Since, r.End) })
}

func appendIf[T any](to, from []T, keep func(*T) bool) []T {
	for i := range from {
		if keep(&from[i]) {
			to = append(to, from[i])
		}
	}
	return to
}

const (
	minPageRows = 1 << 11
	// A page has rowsPerSeries rows for each of its coarse ones.
	rowsPerSeries = 16
	// maxPageFlows bounds memory under a server with endless clients. Further flows lose their addresses.
	maxPageFlows = 1 << 14
)

// A book is the pages of a history.
type book struct {
	pages []page
	// open is still being filled, and has no coarse rows.
	open     page
	additive map[trace.MeterID]bool
}

func (b *book) add(batch *trace.Batch, limit int) {
	for _, meter := range batch.Meters {
		b.additive[meter.ID] = meter.Additive
	}
	p := &b.open
	copyRows(&p.fine, batch, func(start, end int64) bool {
		if p.rows == 0 {
			p.start, p.firstEnd = start, end
		}
		p.start, p.firstEnd, p.end, p.rows = min(p.start, start), min(p.firstEnd, end), max(p.end, end), p.rows+1
		return true
	})
	if n := len(b.pages); p.rows < minPageRows || n > 0 && p.rows < rowsPerSeries*countRows(&b.pages[n-1].coarse) {
		return
	}
	p.coarse = b.condense(&p.fine)
	b.pages, b.open = append(b.pages, b.open), page{}

	fine, coarse := 0, 0
	for i := range slices.Backward(b.pages) {
		p := &b.pages[i]
		if fine, coarse = fine+p.rows, coarse+countRows(&p.coarse); fine > limit {
			p.fine = trace.Batch{}
		}
	}
	if coarse > limit/8 {
		b.pages = thin(b.pages, func(p *page) int64 { return int64(p.rows) }, b.join)
	}
}

func (b *book) join(x, y *page) page {
	joined := page{start: min(x.start, y.start), firstEnd: min(x.firstEnd, y.firstEnd), end: max(x.end, y.end), rows: x.rows + y.rows}
	for _, p := range []*page{x, y} {
		copyRows(&joined.coarse, &p.coarse, always.holds)
		if x.hasFine() && y.hasFine() {
			copyRows(&joined.fine, &p.fine, always.holds)
		}
	}
	joined.coarse = b.condense(&joined.coarse)
	return joined
}

// fold adds up the rows that have one key, in the place of the first.
func fold[T any, K comparable](rows []T, key func(row *T, keys int) K, add func(sum, row *T)) (sums []T) {
	places := map[K]int{}
	for _, row := range rows {
		k := key(&row, len(places))
		if at, ok := places[k]; ok {
			add(&sums[at], &row)
		} else {
			places[k], sums = len(sums), append(sums, row)
		}
	}
	return sums
}

// lengthen makes an interval end with another, and last as long as both together.
func lengthen(start, end *int64, otherStart, otherEnd int64) {
	length := *end - *start + otherEnd - otherStart
	*end = max(*end, otherEnd)
	*start = *end - length
}

// condense keeps each series' total and the time that it covers.
func (b *book) condense(rows *trace.Batch) trace.Batch {
	return trace.Batch{
		Samples: fold(rows.Samples,
			func(s *trace.Sample, _ int) trace.MeterID { return s.Meter },
			func(sum, s *trace.Sample) {
				before, length := float64(sum.End-sum.Start), float64(s.End-s.Start)
				if b.additive[s.Meter] {
					sum.Value += s.Value
				} else if length > 0 {
					sum.Value = (sum.Value*before + s.Value*length) / (before + length)
				}
				lengthen(&sum.Start, &sum.End, s.Start, s.End)
				sum.AtLeast = sum.AtLeast || s.AtLeast
			}),
		Traffic: fold(rows.Traffic,
			func(t *trace.Traffic, flows int) trace.Traffic {
				if flows >= maxPageFlows {
					t.Local, t.Remote = netip.AddrPort{}, netip.AddrPort{}
				}
				return trace.Traffic{Process: t.Process, Protocol: t.Protocol, Local: t.Local, Remote: t.Remote, Namespace: t.Namespace, Within: t.Within}
			},
			func(sum, t *trace.Traffic) {
				sum.Start, sum.End, sum.Retransmits = min(sum.Start, t.Start), max(sum.End, t.End), sum.Retransmits+t.Retransmits
				sum.SentBytes, sum.ReceivedBytes = sum.SentBytes+t.SentBytes, sum.ReceivedBytes+t.ReceivedBytes
			}),
		Gaps: fold(rows.Gaps,
			func(g *trace.Gap, _ int) trace.Gap { return trace.Gap{Process: g.Process, Op: g.Op, Cause: g.Cause} },
			func(sum, g *trace.Gap) { lengthen(&sum.Start, &sum.End, g.Start, g.End) }),
		Losses: fold(rows.Losses,
			func(l *trace.Loss, _ int) string { return l.Cause },
			func(sum, l *trace.Loss) { sum.Time, sum.Count = max(sum.Time, l.Time), sum.Count+l.Count }),
		Estimates: foldEstimates(rows.Estimates),
	}
}

// rowsOf gives a page's rows, from the recording if need be. It gives nil where they cannot be had.
func (s *snapshot) rowsOf(p *page) (*trace.Batch, error) {
	if p.hasFine() {
		return &p.fine, nil
	}
	stored, err := s.index.archive.edition(p.end + 1)
	if stored == nil {
		return nil, err
	}
	var rows trace.Batch
	err = stored.ReplayWithoutEvents(p.firstEnd, p.end, trace.SinkFunc(func(batch *trace.Batch) error {
		copyRows(&rows, batch, func(_, end int64) bool { return end <= p.end })
		return nil
	}))
	// Rows that came late can make pages overlap, and then their ends do not tell them apart.
	if err != nil || countRows(&rows) != p.rows {
		return nil, err
	}
	return &rows, nil
}

// readPages hands out the pages that end in or after a window: fine for those of which isTooCoarse is true, as far as they can be had.
func (s *snapshot) readPages(window interval, isTooCoarse func(*page) bool, out func(p *page, rows *trace.Batch)) (complete bool, err error) {
	complete = true
	for i := range s.pages {
		p := &s.pages[i]
		if p.rows == 0 || p.end < window.from {
			continue
		}
		rows := &p.coarse
		if isOpen := i == len(s.pages)-1; isOpen || window.touches(p.start, p.end) && isTooCoarse(p) {
			if rows, err = s.rowsOf(p); err != nil {
				return false, err
			} else if rows == nil {
				rows, complete = &p.coarse, false
			}
		}
		out(p, rows)
	}
	return complete, nil
}
