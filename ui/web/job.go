package web

import (
	"context"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/detail"
)

// A Job is one history to show. Whoever has the history feeds the index.
type Job struct {
	Title, Host string
	// Recording is the folder that `dmbpf report` would read, or empty.
	Recording string
	Index     *detail.Index
	// Findings gives those of the whole history. It may wait until they are known.
	Findings func(context.Context) ([]analyze.Finding, error)
}

type status struct {
	Title      string   `json:"title"`
	Host       string   `json:"host"`
	Recording  string   `json:"recording"`
	Categories []string `json:"categories"`
	detail.Extent
}

// Views gives the views of one job.
func (j Job) Views() Views {
	return Views{
		"status": once(func(context.Context, struct{}) (status, error) {
			return status{j.Title, j.Host, j.Recording, detail.CategoryNames[:], j.Index.Extent()}, nil
		}),
		"findings": once(func(ctx context.Context, _ struct{}) ([]analyze.Finding, error) { return j.Findings(ctx) }),
		"figures":  NewView(j.Index.Figures),
		"timeline": NewView(j.Index.Timeline),
		"minimap":  NewView(j.Index.Timeline),
		"event":    once(j.Index.Event),
	}
}

// once makes a view that has no drafts.
func once[Query, Answer any](answer func(context.Context, Query) (Answer, error)) View {
	return NewView(func(ctx context.Context, query Query, send func(Answer, bool) error) error {
		a, err := answer(ctx, query)
		if err != nil {
			return err
		}
		return send(a, false)
	})
}
