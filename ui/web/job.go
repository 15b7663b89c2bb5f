package web

import (
	"context"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/detail"
	"github.com/dmbpf/dmbpf/trace"
)

// A Job is one history to show. Whoever has the history feeds the index.
type Job struct {
	Title, Host string
	// Recordings are the folders in which `dmbpf report` would find the same history, if any.
	Recordings []string
	Index      *detail.Index
	// Findings gives those of the whole history. It may wait until they are known.
	Findings func(context.Context) ([]analyze.Finding, error)
	// Fetch, if set, gets the single events that the index has only as sums.
	Fetch func(ctx context.Context, from, to int64) ([]trace.Event, error)
}

type status struct {
	Title      string   `json:"title"`
	Host       string   `json:"host"`
	Recordings []string `json:"recordings,omitempty"`
	Categories []string `json:"categories"`
	detail.Extent
	// Stale names the nodes that are overdue.
	Stale []string `json:"stale,omitempty"`
	// IsEnsemble is set for a comparison, which has other views.
	IsEnsemble bool `json:"ensemble,omitempty"`
}

// Views gives the views of one job.
func (j Job) Views() Views {
	views := Views{
		"status": once(func(context.Context, struct{}) (status, error) {
			return status{j.Title, j.Host, j.Recordings, detail.CategoryNames[:], j.Index.Extent(), j.Index.Stale(), false}, nil
		}),
		"findings": once(func(ctx context.Context, _ struct{}) ([]analyze.Finding, error) { return j.Findings(ctx) }),
		"figures":  NewView(j.Index.Figures),
		"timeline": NewView(j.Index.Timeline),
		"minimap":  NewView(j.Index.Timeline),
		"event":    once(j.Index.Event),
		"steps":    once(j.Index.Steps),
		"paths":    NewView(j.Index.Paths),
	}
	if j.Fetch != nil {
		remote := detail.Remote{Index: j.Index, Fetch: j.Fetch}
		views["figures"], views["timeline"], views["event"] = NewView(remote.Figures), NewView(remote.Timeline), once(remote.Event)
		views["steps"], views["paths"] = once(remote.Steps), NewView(remote.Paths)
	}
	return views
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
