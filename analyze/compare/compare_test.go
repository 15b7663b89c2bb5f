package compare

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dmbpf/dmbpf/analyze"
)

// runsOf makes a run of 10 s for each tally of one function.
func runsOf(op string, tallies ...analyze.Tally) (runs []Run) {
	for _, t := range tallies {
		runs = append(runs, Run{Report: &analyze.Report{
			Seconds: 10, Total: t, Ranks: []analyze.Rank{{TracedSeconds: 10}},
			Ops: []analyze.OpTotal{{Function: analyze.Function{Op: op}, Tally: t}},
		}})
	}
	return runs
}

func times(seconds ...float64) (tallies []analyze.Tally) {
	for _, s := range seconds {
		tallies = append(tallies, analyze.Tally{Count: 100, Seconds: s})
	}
	return tallies
}

func counts(counts ...int64) (tallies []analyze.Tally) {
	for _, count := range counts {
		tallies = append(tallies, analyze.Tally{Count: count})
	}
	return tallies
}

func between(count, low int64, high *int64) []analyze.Tally {
	return []analyze.Tally{{Count: count, Accuracy: analyze.Accuracy{Estimated: high != nil, Bounds: &analyze.Bounds{CountLow: low, CountHigh: high}}}}
}

func TestVerdicts(t *testing.T) {
	for name, test := range map[string]struct {
		op            string
		before, after []analyze.Tally
		want          Verdict
	}{
		"more calls":                       {"MPI_Send", counts(100), counts(110), Changed},
		"within the tolerance":             {"MPI_Send", counts(100), counts(104), Same},
		"a new function":                   {"MPI_Send", counts(0), counts(50), Changed},
		"counts that vary anyway":          {"MPI_Send", counts(80, 120, 100), counts(130), Same},
		"polls":                            {"MPI_Test", counts(100), counts(900), Unconfirmed},
		"time without a spread":            {"MPI_Send", times(1), times(3), Unconfirmed},
		"time within the spread":           {"MPI_Send", times(1, 2, 1.5), times(2.2, 1.4), Same},
		"time beyond the spread":           {"MPI_Send", times(1, 1.1, 0.9), times(2, 2.1, 1.9), Changed},
		"one run against several":          {"MPI_Send", times(1, 1.02, 0.98, 1), times(1.5), Changed},
		"too little time to matter":        {"MPI_Send", times(0.01, 0.011), times(0.1, 0.101), Same},
		"estimates whose bounds overlap":   {"MPI_Send", between(100, 70, new(int64(140))), between(150, 120, new(int64(200))), Unconfirmed},
		"estimates whose bounds are apart": {"MPI_Send", between(100, 70, new(int64(140))), between(250, 200, new(int64(300))), Changed},
		"fewer seen, and some missed":      {"MPI_Send", counts(100), between(50, 50, nil), Unconfirmed},
		"more seen, and some missed":       {"MPI_Send", counts(100), between(150, 150, nil), Changed},
	} {
		c := NewEnsemble(runsOf(test.op, test.before...), runsOf(test.op, test.after...), DefaultTolerance)
		if c.Rows[0].Verdict != test.want || c.Changed != (test.want == Changed) {
			t.Errorf("%s: got %+v", name, c.Rows[0])
		}
	}
}

func TestWhatWasNotPlacedIsNotTakenForGone(t *testing.T) {
	before, after := runsOf("MPI_Send", counts(100)...), runsOf("MPI_Send", counts(100)...)
	placed := before[0].Report
	placed.Pairs = []analyze.Pair{{Route: analyze.Route{To: 1}, Messages: 100}}
	placed.Sites = []analyze.Site{{Function: placed.Ops[0].Function, Tally: placed.Total}}
	after[0].Report.Unpaired.Count = 100
	var got []any
	for _, r := range NewEnsemble(before, after, DefaultTolerance).Rows {
		got = append(got, r.Scope, r.Verdict)
	}
	want(t, "verdicts", got, "[pair unconfirmed site unconfirmed call same run same]")
}

func TestEmptyRunsHaveAListOfRows(t *testing.T) {
	empty := []Run{{Report: &analyze.Report{}}}
	if rows := NewEnsemble(empty, empty, DefaultTolerance).Rows; rows == nil {
		t.Error("JSON would show null")
	}
}

func TestLikeRunsSeldomDiffer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	noisy := func() (runs []Run) {
		for range 3 {
			run := runsOf("", analyze.Tally{})[0]
			for _, op := range "abcdefghijklmnopqrst" {
				run.Report.Ops = append(run.Report.Ops, analyze.OpTotal{Function: analyze.Function{Op: string(op)}, Tally: times(1 + random.NormFloat64()/5)[0]})
			}
			runs = append(runs, run)
		}
		return runs
	}
	const trials = 500
	alarms := slices.DeleteFunc(make([]int, trials), func(int) bool { return !NewEnsemble(noisy(), noisy(), DefaultTolerance).Changed })
	if len(alarms) > 2*falseAlarms*trials {
		t.Errorf("%d false alarms in %d", len(alarms), trials)
	}
}
