package detail_test

import (
	"context"
	"testing"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/detail"
	"github.com/dmbpf/dmbpf/internal/synthetic"
	"github.com/dmbpf/dmbpf/trace"
)

func TestFetchedEventsKeepWhatIsKnownToBeMissing(t *testing.T) {
	send := trace.Event{Process: processID(0), Op: 1, Role: trace.Send, Peer: 1, End: origin + 110, Duration: 10}
	for cause, missing := range map[string]*trace.Batch{
		"gaps":   {Gaps: []trace.Gap{{Process: processID(0), Op: 1, Start: origin + 150, End: origin + 170, Cause: trace.Sampled}}},
		"losses": {Losses: []trace.Loss{{Time: origin + 900, Count: 1}}},
	} {
		remote := detail.Remote{
			Index: detail.New(origin, "", detail.Limits{}),
			Fetch: func(context.Context, int64, int64) ([]trace.Event, error) { return []trace.Event{send}, nil },
		}
		missing.Until = origin + 999
		play(t, append(messyHistory(0), missing), remote.Index)
		remote.AddSums(origin, origin+1000, []trace.Sum{{Last: send, Count: 1, Duration: 10}})

		got, err := remote.Steps(t.Context(), during(0, 500))
		if must(t, err); got.Refusal == nil || got.Refusal.Cause != cause {
			t.Errorf("%s: the steps are %+v", cause, got)
		}
		must(t, remote.Figures(t.Context(), analyze.Selection{To: 500}, func(f *detail.Figures, _ bool) error {
			want(t, cause, []any{f.Total.Count, f.Exact}, "[1 false]")
			return nil
		}))
	}
}

func TestFiguresAreNotExactWhileANodeIsStale(t *testing.T) {
	index := detail.New(synthetic.Start, "", detail.Limits{})
	must(t, synthetic.Job{Ranks: 2, Events: 100}.Play(index))
	for _, stale := range []bool{false, true} {
		index.SetNodes([]trace.Node{{Name: "a", Stale: stale}})
		must(t, index.Figures(t.Context(), analyze.Selection{}, func(f *detail.Figures, _ bool) error {
			if f.Exact == stale {
				t.Errorf("stale and exact are both %v", stale)
			}
			return nil
		}))
	}
}
