package analyze_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/cluster"
	"github.com/dmbpf/dmbpf/internal/synthetic"
	"github.com/dmbpf/dmbpf/trace"
)

var jobWithStraggler = synthetic.Job{Ranks: 8, Events: 16000, SlowRank: 5, Delay: 20 * time.Millisecond}

func recordJob(t *testing.T, job synthetic.Job) *cluster.Job {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "job")
	if err := job.Record(dir); err != nil {
		t.Fatal(err)
	}
	recording, err := cluster.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = recording.Close() })
	return recording
}

func TestFindingsFollowTheSelection(t *testing.T) {
	recording := recordJob(t, jobWithStraggler)
	for name, test := range map[string]struct {
		selection analyze.Selection
		want      string
	}{
		"all":               {analyze.Selection{}, "[straggler 5 Grid::exchange_halos() 0-2 s]"},
		"the second half":   {analyze.Selection{From: secondNs}, "[straggler 5 Grid::exchange_halos() 1-2 s]"},
		"the first half":    {analyze.Selection{To: secondNs}, "[straggler 5 Grid::exchange_halos() 0-1 s]"},
		"a rank that waits": {analyze.Selection{Ranks: []int32{2}}, "[straggler 5 Grid::exchange_halos() 0-2 s]"},
		"another function":  {analyze.Selection{Ops: []string{"MPI_Irecv"}}, "[]"},
	} {
		summary, err := analyze.Read(recording, test.selection)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, f := range summary.Report().Findings {
			got = append(got, fmt.Sprintf("%s %d %s %.0f-%.0f s", f.Kind, *f.Rank, f.CallSite.Caller, f.FromSeconds, f.ToSeconds))
		}
		if fmt.Sprint(got) != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestFindingsAreTheSameLiveAndRecorded(t *testing.T) {
	live := analyze.NewSummary()
	live.CountFrom(synthetic.Start)
	recorded, err := analyze.Read(recordJob(t, jobWithStraggler), analyze.Selection{})
	if err != nil || jobWithStraggler.Play(live) != nil {
		t.Fatal(err)
	}
	for _, r := range []*analyze.Report{live.Report(), recorded.Report()} {
		wantJSON(t, r.Findings, toJSON(t, live.Report().Findings))
		wantJSON(t, r.Waits, toJSON(t, live.Report().Waits))
		// The slow rank's neighbours wait for its halos, and the others in the sum.
		if len(r.Clusters) != 3 || fmt.Sprint(r.Clusters[0].Ranks, r.Clusters[1].Ranks, r.Clusters[2].Ranks) != "[0 2] [1 3 4 6 7] [5]" {
			t.Errorf("clusters: %+v", r.Clusters)
		}
	}
}

func TestARunningCallCountsAsTimeInCalls(t *testing.T) {
	id := trace.NewProcessID(100, 1)
	summary := analyze.NewSummary()
	_ = summary.Add(&trace.Batch{
		Until: 11 * secondNs, Ops: testOps, Processes: []trace.Process{{ID: id, Start: secondNs}},
		Events:    []trace.Event{{End: 3 * secondNs, Duration: secondNs, Process: id, Thread: 100, Op: opWait}},
		Standings: []trace.Standing{{Time: 10 * secondNs, Since: 4 * secondNs, Process: id, Thread: 100, Op: opWait}},
	})
	if rank := summary.Report().Ranks[0]; rank.Seconds != 7 || rank.Share != 0.7 || rank.Count != 1 {
		t.Errorf("got %+v", rank)
	}
}

func toJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
