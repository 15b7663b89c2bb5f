package detail

import (
	"context"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/sankey"
)

// A PathQuery asks for the call paths of a selection.
type PathQuery struct {
	Selection analyze.Selection `json:"selection"`
	sankey.Options
}

// Paths answers for the same range as [Index.Figures], once or with a draft first.
func (x *Index) Paths(ctx context.Context, query PathQuery, out func(d *sankey.Diagram, isDraft bool) error) error {
	return x.snapshot().countInSteps(ctx, query.Selection, func(c *count, isDraft bool) error {
		return out(sankey.New(query.Options, c.summary.CallTree(analyze.ByFunction)), isDraft)
	})
}
