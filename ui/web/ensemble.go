package web

import (
	"context"
	"strings"

	"github.com/dmbpf/dmbpf/analyze/compare"
	"github.com/dmbpf/dmbpf/analyze/detail"
)

// Ensemble gives the views of a comparison.
func Ensemble(e *compare.Ensemble) Views {
	title := strings.Join(e.Baseline, ", ") + " vs " + strings.Join(e.Candidate, ", ")
	return Views{
		"status": plain(func(struct{}) status {
			return status{Title: title, Extent: detail.Extent{Finished: true}, IsEnsemble: true}
		}),
		"ensemble":    plain(func(struct{}) *compare.Overview { return e.Overview() }),
		"rows":        plain(e.List),
		"differences": plain(func(q struct{ Measure string }) *compare.Matrix { return e.Matrix(q.Measure) }),
		"flows":       plain(e.Diagram),
	}
}

// plain makes a view of a function that cannot fail.
func plain[Query, Answer any](answer func(Query) Answer) View {
	return once(func(_ context.Context, query Query) (Answer, error) { return answer(query), nil })
}
