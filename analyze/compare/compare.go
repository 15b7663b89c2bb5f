// Package compare says what differs between runs, and whether by more than like runs do.
package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/aclements/go-moremath/stats"

	"github.com/dmbpf/dmbpf/analyze"
)

// A Run is the report on one recording.
type Run struct {
	Name   string
	Report *analyze.Report
}

// A Comparison is what `dmbpf compare --json` prints.
type Comparison struct {
	Format    int      `json:"format"`
	Baseline  []string `json:"baseline"`
	Candidate []string `json:"candidate"`
	// Changed is true if the verdict of any row is.
	Changed bool `json:"changed"`
	// Rows are ordered by verdict, and then by weight.
	Rows []Row `json:"rows"`
}

// A Verdict says what a difference amounts to.
type Verdict string

// The verdicts, from the gravest.
const (
	// Changed is beyond the tolerance, the bounds of any estimate, and the spread between runs.
	Changed Verdict = "changed"
	// Unconfirmed is beyond the tolerance, but the runs are too few or too inexact to tell.
	Unconfirmed Verdict = "unconfirmed"
	Same        Verdict = "same"
)

var verdicts = []Verdict{Changed, Unconfirmed, Same}

// A Row compares one figure.
type Row struct {
	Subject
	Baseline  Side `json:"baseline"`
	Candidate Side `json:"candidate"`
	// Change is the candidate's mean over the baseline's, less 1. It is nil where the baseline's is 0.
	Change  *float64 `json:"change"`
	Verdict Verdict  `json:"verdict"`
	// Weight is the difference as a share of the whole: of all bytes, of all calls, or of the ranks' time.
	Weight float64 `json:"weight"`
}

// A Side is one figure in each of some runs.
type Side struct {
	Values []float64 `json:"values"`
	Mean   float64   `json:"mean"`
	// Deviation is the standard one, and nil for a single run.
	Deviation *float64 `json:"deviation"`
	// Exact is false if any value is an estimate or a lower bound.
	Exact bool `json:"exact"`

	// low and high bound the true mean.
	low, high float64
}

const (
	// DefaultTolerance is the share by which a figure may differ and count as the same.
	DefaultTolerance = 0.05
	// A difference in a noisy figure must have noisyWeight, and one in any other steadyWeight.
	noisyWeight  = 0.02
	steadyWeight = 0.001
	// falseAlarms is the chance that like runs are found to differ, if their figures are spread normally.
	falseAlarms = 0.01
)

// An Ensemble is runs on two sides, with their comparison.
type Ensemble struct {
	*Comparison
	// runs has those of the baseline first.
	runs  []Run
	whole whole
	// chance is that of a false alarm in one figure.
	tolerance, chance float64
}

// NewEnsemble compares one or more candidate runs with one or more of a baseline.
func NewEnsemble(baseline, candidate []Run, tolerance float64) *Ensemble {
	c := &Comparison{Format: 1, Rows: []Row{}}
	for _, r := range baseline {
		c.Baseline = append(c.Baseline, r.Name)
	}
	for _, r := range candidate {
		c.Candidate = append(c.Candidate, r.Name)
	}
	e := &Ensemble{Comparison: c, runs: slices.Concat(baseline, candidate), tolerance: tolerance}
	e.whole = wholeOf(e.runs)
	runs, keys := newRuns(e.runs), map[key]bool{}
	for _, r := range runs {
		for k, f := range r.figures {
			if f.value != 0 {
				keys[k] = true
			}
		}
	}
	var ordered, paths []key
	for k := range keys {
		if k.scope == OfPath {
			paths = append(paths, k)
		} else {
			ordered = append(ordered, k)
		}
	}
	ordered = append(ordered, paths...)
	// Each figure that is large enough to matter, and that varies, is another chance of a false alarm.
	// A path is none if it repeats another's values, as a site's only path does.
	chances, seen := 0, map[string]bool{}
	for _, k := range ordered {
		row := e.rowOf(runs, k)
		if row.squares() > 0 && max(row.Baseline.Mean, row.Candidate.Mean)/e.whole.of(k) >= k.leastWeight() {
			values := fmt.Sprintf("%.9g", slices.Concat(row.Baseline.Values, row.Candidate.Values))
			if k.scope != OfPath || !seen[values] {
				chances++
			}
			seen[values] = true
		}
		c.Rows = append(c.Rows, row)
	}
	e.chance = falseAlarms / float64(max(chances, 1))
	for i, k := range ordered {
		c.Rows[i].Verdict = c.Rows[i].judge(k, tolerance, e.chance)
		c.Changed = c.Changed || c.Rows[i].Verdict == Changed
	}
	slices.SortFunc(c.Rows, func(a, b Row) int {
		return cmp.Or(slices.Index(verdicts, a.Verdict)-slices.Index(verdicts, b.Verdict), cmp.Compare(b.Weight, a.Weight),
			cmp.Compare(a.Scope, b.Scope), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Measure, b.Measure))
	})
	return e
}

// rowOf leaves the verdict open.
func (e *Ensemble) rowOf(runs []*run, k key) Row {
	row := Row{Subject: k.subject(), Baseline: sideOf(runs[:len(e.Baseline)], k), Candidate: sideOf(runs[len(e.Baseline):], k)}
	row.Weight = math.Abs(row.Candidate.Mean-row.Baseline.Mean) / e.whole.of(k)
	if row.Baseline.Mean != 0 {
		row.Change = new(row.Candidate.Mean/row.Baseline.Mean - 1)
	}
	return row
}

// whole holds the greatest totals of any run.
type whole struct{ calls, bytes, seconds, rankSeconds float64 }

func wholeOf(runs []Run) (w whole) {
	for _, r := range runs {
		var rankSeconds float64
		for _, rank := range r.Report.Ranks {
			rankSeconds += rank.TracedSeconds
		}
		w = whole{
			max(w.calls, float64(r.Report.Total.Count)), max(w.bytes, float64(r.Report.Total.Bytes)),
			max(w.seconds, r.Report.Seconds), max(w.rankSeconds, rankSeconds),
		}
	}
	return w
}

func (w whole) of(k key) float64 {
	total := map[string]float64{Count: w.calls, Bytes: w.bytes, Seconds: w.rankSeconds}[k.measure]
	if k.scope == OfRun {
		total = w.seconds
	}
	return cmp.Or(total, 1)
}

func (k key) leastWeight() float64 {
	switch {
	case k.scope == OfPair:
		return 0 // In a large job, each pair is a tiny part of the whole.
	case k.isNoisy():
		return noisyWeight
	}
	return steadyWeight
}

func sideOf(runs []*run, k key) Side {
	s := Side{Exact: !k.isGuessed}
	for _, r := range runs {
		f := r.figure(k)
		s.Values, s.Exact = append(s.Values, f.value), s.Exact && f.low == f.high
		s.low, s.high = s.low+f.low/float64(len(runs)), s.high+f.high/float64(len(runs))
	}
	if s.Mean = stats.Mean(s.Values); len(runs) > 1 {
		s.Deviation = new(stats.StdDev(s.Values))
	}
	return s
}

// squares sums the squared distances of the runs from the mean of their side.
func (r *Row) squares() (sum float64) {
	for _, s := range []Side{r.Baseline, r.Candidate} {
		if s.Deviation != nil {
			sum += *s.Deviation * *s.Deviation * float64(len(s.Values)-1)
		}
	}
	return sum
}

// judge uses Student's t with a pooled variance, which a side of one run can share.
func (r *Row) judge(k key, tolerance, chance float64) Verdict {
	allowed := tolerance * r.Baseline.Mean
	difference := math.Abs(r.Candidate.Mean - r.Baseline.Mean)
	if difference <= allowed || r.Weight < k.leastWeight() {
		return Same
	}
	before, after := float64(len(r.Baseline.Values)), float64(len(r.Candidate.Values))
	freedom := before + after - 2
	if freedom > 0 && r.squares() > 0 {
		t := difference / math.Sqrt(r.squares()/freedom*(1/before+1/after))
		switch p := 2 * (stats.TDist{V: freedom}).CDF(-t); {
		case p > 5*falseAlarms:
			return Same
		case p > chance:
			return Unconfirmed
		}
	}
	if proven := max(r.Candidate.low-r.Baseline.high, r.Baseline.low-r.Candidate.high); proven <= allowed || freedom == 0 && k.isNoisy() {
		return Unconfirmed
	}
	// One run's sampled stacks may miss a light path by chance.
	if k.isGuessed && (freedom == 0 || min(before, after) == 1 && r.Weight < noisyWeight) {
		return Unconfirmed
	}
	return Changed
}
