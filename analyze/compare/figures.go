package compare

import (
	"cmp"
	"fmt"
	"math"
	"path"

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
	// Op is set for a call or a site, and Route for a pair.
	Op      string         `json:"op,omitempty"`
	Route   *analyze.Route `json:"pair,omitempty"`
	Measure string         `json:"measure"`
}

// key is a [Subject] that maps can hold.
type key struct {
	scope, name, op, measure string
	route                    analyze.Route
}

// A figure is one run's value, with the bounds that hold the truth.
type figure struct{ value, low, high float64 }

func (f figure) plus(other figure) figure {
	return figure{f.value + other.value, f.low + other.low, f.high + other.high}
}

// A run holds the figures of one report.
type run struct {
	figures map[key]figure
	// absent is the figure of what it has no row for.
	absent figure
}

func (r *run) figure(k key) figure {
	if f, ok := r.figures[k]; ok {
		return f
	}
	return r.absent
}

func newRun(report *analyze.Report) *run {
	r := &run{figures: map[key]figure{}}
	if report.LostEvents > 0 || len(report.Gaps) > 0 {
		r.absent.high = math.Inf(1)
	}
	r.figures[key{scope: OfRun, name: "whole run", measure: Seconds}] = figure{report.Seconds, report.Seconds, report.Seconds}
	for _, op := range report.Ops {
		r.addTally(key{scope: OfCall, name: op.Op, op: op.Op}, op.Tally)
	}
	for _, region := range report.Regions {
		r.addTally(key{scope: OfRegion, name: region.Name}, region.Tally)
	}
	for _, site := range report.Sites {
		// A function's name outlasts a new build, and an offset does not.
		caller := cmp.Or(site.Caller, fmt.Sprintf("%s+%#x", path.Base(site.File), site.Offset))
		r.addTally(key{scope: OfSite, name: site.Op + " in " + caller, op: site.Op}, site.Tally)
	}
	for _, pair := range report.Pairs {
		k := key{scope: OfPair, name: fmt.Sprintf("%s %d → %d", pair.API, pair.From, pair.To), route: pair.Route}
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
	if k.scope == OfPair {
		s.Route = &k.route
	}
	return s
}
