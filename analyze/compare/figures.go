package compare

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/findings"
)

// The scopes of a [Row].
const (
	OfRun    = "run"
	OfCall   = "call"
	OfPair   = "pair"
	OfRegion = "region"
	OfSite   = "site"
	OfPath   = "path"
)

// The measures of a [Row].
const (
	Count   = "count"
	Bytes   = "bytes"
	Seconds = "seconds"
)

// A Subject is what a row measures.
type Subject struct {
	Scope string `json:"scope"`
	Name  string `json:"name"`
	// Op is set for a call, a site or a path, and Route for a pair.
	Op    string         `json:"op,omitempty"`
	Route *analyze.Route `json:"pair,omitempty"`
	// Path names the steps of a call path, from the outermost to Op.
	Path    []string `json:"path,omitempty"`
	Measure string   `json:"measure"`
}

// key is a [Subject] that maps can hold.
type key struct {
	scope, name, op, measure string
	route                    analyze.Route
	// isGuessed is set for a path that sampled stacks may have given calls of another, or taken some from.
	isGuessed bool
}

// stepMark parts the steps in the name of a path's key. No symbol can hold it.
const stepMark = "\x00"

// A figure is one run's value, with the bounds that hold the truth.
type figure struct{ value, low, high float64 }

func (f figure) plus(other figure) figure {
	return figure{f.value + other.value, f.low + other.low, f.high + other.high}
}

// A run holds the figures of one report.
type run struct {
	figures map[key]figure
	// hasMissed is set where it has lost events or gaps, and hasUnpaired where it has sends that are in no pair.
	hasMissed, hasUnpaired bool
	// siteless counts the calls of each function that have no site.
	siteless map[string]int64
}

// figure is 0 for what the run has no row for, and unbounded if that may have gone unseen.
func (r *run) figure(k key) figure {
	if f, ok := r.figures[k]; ok {
		return f
	}
	if r.hasMissed || k.scope == OfPair && r.hasUnpaired || k.scope == OfSite && r.siteless[k.op] > 0 {
		return figure{high: math.Inf(1)}
	}
	return figure{}
}

func emptyRun(report *analyze.Report) *run {
	return &run{
		figures: map[key]figure{}, siteless: map[string]int64{},
		hasMissed: report.LostEvents > 0 || len(report.Gaps) > 0, hasUnpaired: report.Unpaired.Count > 0,
	}
}

// havePaths reports whether every run that made a call has call paths.
func havePaths(runs []Run) bool {
	return !slices.ContainsFunc(runs, func(r Run) bool { return len(r.Report.Paths) == 0 && len(r.Report.Ops) > 0 })
}

func newRuns(all []Run) (runs []*run) {
	guessed := guessedOps(all)
	for _, one := range all {
		r := newRun(one.Report)
		if runs = append(runs, r); havePaths(all) {
			r.addPaths(one.Report.Paths, guessed)
		}
	}
	return runs
}

// guessedOps holds the traced functions of which any run has attributed calls.
func guessedOps(runs []Run) map[string]bool {
	guessed := map[string]bool{}
	for _, r := range runs {
		for _, node := range r.Report.Paths {
			if node.IsCall() && node.Attributed > 0 {
				guessed[node.Name] = true
			}
		}
	}
	return guessed
}

// addPaths matches paths by their names alone, which outlast a new build.
func (r *run) addPaths(tree analyze.CallTree, guessed map[string]bool) {
	names := make([]string, len(tree))
	for i, node := range tree {
		switch names[i] = node.Label(); {
		case node.Parent < 0:
		case node.Name == "" && node.Frame == tree[node.Parent].Frame:
			names[i] = names[node.Parent]
		default:
			names[i] = names[node.Parent] + stepMark + names[i]
		}
		if node.IsCall() {
			r.addTally(key{scope: OfPath, name: names[i], op: node.Name, isGuessed: guessed[node.Name]}, node.Tally)
		}
	}
}

func newRun(report *analyze.Report) *run {
	r := emptyRun(report)
	r.figures[key{scope: OfRun, name: "whole run", measure: Seconds}] = figure{report.Seconds, report.Seconds, report.Seconds}
	for _, op := range report.Ops {
		r.addTally(key{scope: OfCall, name: op.Op, op: op.Op}, op.Tally)
		r.siteless[op.Op] += op.Count
	}
	for _, region := range report.Regions {
		r.addTally(key{scope: OfRegion, name: region.Name}, region.Tally)
	}
	for _, site := range report.Sites {
		// A function's name outlasts a new build, and an offset does not.
		caller := cmp.Or(site.Caller, fmt.Sprintf("%s+%#x", path.Base(site.File), site.Offset))
		r.addTally(key{scope: OfSite, name: site.Op + " in " + caller, op: site.Op}, site.Tally)
		r.siteless[site.Op] -= site.Count
	}
	for _, pair := range report.Pairs {
		k := key{scope: OfPair, name: fmt.Sprintf("%s %d → %d", pair.API, pair.From, pair.To), route: pair.Route}
		if pair.World != 0 {
			k.name += fmt.Sprint(" in job ", pair.World)
		}
		r.addVolume(k, pair.Messages, pair.Bytes, pair.Accuracy)
	}
	return r
}

func (r *run) addTally(k key, t analyze.Tally) {
	r.addVolume(k, t.Count, t.Bytes, t.Accuracy)
	time := figure{t.Seconds, t.Seconds, t.Seconds}
	switch count := countOf(t.Count, t.Accuracy); {
	case t.OfSeconds() == analyze.AtLeast, t.OfSeconds() == analyze.About && count.value == 0:
		time.high = math.Inf(1)
	case t.OfSeconds() == analyze.About:
		// An estimated time is no surer than the count that it was scaled by.
		time.low, time.high = t.Seconds*count.low/count.value, max(t.Seconds, math.SmallestNonzeroFloat64)*(count.high/count.value)
	}
	r.add(k, Seconds, time)
}

func countOf(count int64, a analyze.Accuracy) figure {
	if a.Bounds == nil {
		return figure{float64(count), float64(count), float64(count)}
	}
	return figure{float64(count), float64(a.CountLow), bound(a.CountHigh, math.Inf(1))}
}

func (r *run) addVolume(k key, count, bytes int64, a analyze.Accuracy) {
	r.add(k, Count, countOf(count, a))
	size := figure{float64(bytes), float64(bytes), float64(bytes)}
	if a.OfBytes() != analyze.Exactly {
		size.low, size.high = bound(a.BytesLow, size.low), bound(a.BytesHigh, math.Inf(1))
	}
	r.add(k, Bytes, size)
}

func bound(known *int64, otherwise float64) float64 {
	if known == nil {
		return otherwise
	}
	return float64(*known)
}

func (r *run) add(k key, measure string, f figure) {
	k.measure = measure
	r.figures[k] = r.figures[k].plus(f)
}

// isNoisy reports whether a figure differs between like runs of a program that always does the same.
func (k key) isNoisy() bool {
	return k.measure == Seconds || k.measure == Count && findings.Polls(k.op)
}

func (k key) subject() Subject {
	s := Subject{Scope: k.scope, Name: k.name, Op: k.op, Measure: k.measure}
	switch k.scope {
	case OfPair:
		s.Route = &k.route
	case OfPath:
		s.Path = strings.Split(k.name, stepMark)
		s.Name = strings.Join(s.Path, " > ")
	}
	return s
}
