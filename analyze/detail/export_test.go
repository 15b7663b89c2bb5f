package detail

import (
	"context"

	"github.com/dmbpf/dmbpf/analyze"
)

// Report gives the report behind the figures, and the selection that it is of.
func (x *Index) Report(ctx context.Context, selection analyze.Selection) (report *analyze.Report, of analyze.Selection, err error) {
	err = x.snapshot().countInSteps(ctx, selection, func(c *count, _ bool) error {
		report, of = c.summary.Report(), selection
		of.From, of.To = c.ends()
		return nil
	})
	return report, of, err
}

// Rows counts what the index holds.
func (x *Index) Rows() (totals, events, others int) {
	for _, s := range x.outline.slices {
		totals += len(s.sums) + len(s.alone)
	}
	for _, p := range x.book.pages {
		others += countRows(&p.fine) + countRows(&p.coarse)
	}
	return totals, len(x.recent.runs) * runLength, others
}
