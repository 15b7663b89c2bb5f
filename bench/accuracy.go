package main

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

var details = flag.Bool("details", false, "also list the error of every row that is not exact")

// accuracyTables compare runs with their true figures, row by row of the report's calls.
type accuracyTables struct{ summary, rows table }

func newAccuracyTables() *accuracyTables {
	return &accuracyTables{
		table{title: "Estimates against the truth", columns: []string{
			"workload", "tool", "exact runs", "worst count error", "worst bytes error",
			"runs within all bounds", "rows without an upper bound",
		}},
		table{title: "Rows that are not exact", columns: []string{
			"workload", "tool", "run", "row", "true count", "count error", "bounds", "bytes error",
		}},
	}
}

func (a *accuracyTables) print() {
	a.summary.print()
	if *details {
		a.rows.print()
	}
}

func callRows(report *analyze.Report) map[string]analyze.Tally {
	rows := map[string]analyze.Tally{}
	for _, call := range report.Calls {
		if call.Rank != nil {
			rows[fmt.Sprintf("%s on rank %d", call.Op, *call.Rank)] = call.Tally
		}
	}
	return rows
}

var countedLine = regexp.MustCompile(`(?m)^counted (\d+) (MPI_\w+ on rank \d+)$`)

func countedCalls(printed []byte) map[string]int64 {
	counted := map[string]int64{}
	for _, line := range countedLine.FindAllSubmatch(printed, -1) {
		counted[string(line[2])], _ = strconv.ParseInt(string(line[1]), 10, 64)
	}
	return counted
}

// steadyRows are those on which all exact runs agree. Others, such as counts of polls, have no one truth.
func steadyRows(exactRuns []trial) map[string]analyze.Tally {
	steady := map[string]analyze.Tally{}
	for i, run := range exactRuns {
		rows := callRows(run.report)
		if i == 0 {
			steady = rows
		}
		maps.DeleteFunc(steady, func(name string, first analyze.Tally) bool {
			return !rows[name].Exact || rows[name].Count != first.Count || rows[name].Bytes != first.Bytes
		})
	}
	return steady
}

// truthsOf takes the run's own counts where there are any. Bytes are unknown unless the exact runs made as many calls.
func truthsOf(run trial, steady map[string]analyze.Tally) map[string]analyze.Tally {
	truths := maps.Clone(steady)
	for name, count := range run.counted {
		if truths[name].Count != count {
			truths[name] = analyze.Tally{Count: count, Bytes: trace.Unknown}
		}
	}
	return truths
}

// A worst is the largest relative error so far, and the row that had it.
type worst struct {
	err float64
	row string
}

func (w *worst) note(row string, got, truth int64) float64 {
	if truth == trace.Unknown {
		return math.NaN()
	}
	err := float64(got-truth) / float64(max(truth, 1))
	if math.Abs(err) > math.Abs(w.err) {
		*w = worst{err, row}
	}
	return err
}

func (w worst) String() string {
	if w.err == 0 {
		return "none"
	}
	return percent(w.err) + ", " + w.row
}

func percent(ratio float64) string {
	if math.IsNaN(ratio) {
		return "unknown"
	}
	return fmt.Sprintf("%+.1f%%", 100*ratio)
}

func (a *accuracyTables) add(workload, tool string, runs, exactRuns []trial) {
	if runs[0].report == nil {
		return
	}
	steady := steadyRows(exactRuns)
	var counts, bytes worst
	var exactReports, held, compared, unbounded int
	for i, run := range runs {
		rows, truths, allHeld := callRows(run.report), truthsOf(run, steady), true
		compared += len(truths)
		for _, name := range slices.Sorted(maps.Keys(truths)) {
			got, truth := rows[name], truths[name]
			countError, bytesError := counts.note(name, got.Count, truth.Count), bytes.note(name, got.Bytes, truth.Bytes)
			holds := boundsHold(got, truth)
			allHeld = allHeld && holds
			if got.Bounds != nil && got.CountHigh == nil {
				unbounded++
			}
			if !got.Exact || !holds {
				a.rows.add(workload, tool, fmt.Sprint(i+1), name, fmt.Sprint(truth.Count), percent(countError),
					boundsCell(got, holds), percent(bytesError))
			}
		}
		if run.report.Exact {
			exactReports++
		}
		if allHeld {
			held++
		}
	}
	outOf := func(n, all int) string { return fmt.Sprintf("%d of %d", n, all) }
	a.summary.add(workload, tool, outOf(exactReports, len(runs)),
		counts.String(), bytes.String(), outOf(held, len(runs)), outOf(unbounded, compared))
}

// boundsHold takes a row without bounds, be it exact or missing, at its word.
func boundsHold(got, truth analyze.Tally) bool {
	if got.Bounds == nil {
		return got.Count == truth.Count && (got.Bytes == truth.Bytes || truth.Bytes == trace.Unknown)
	}
	within := func(value int64, low, high *int64) bool {
		return value == trace.Unknown || (low == nil || *low <= value) && (high == nil || value <= *high)
	}
	return within(truth.Count, &got.CountLow, got.CountHigh) && within(truth.Bytes, got.BytesLow, got.BytesHigh)
}

func boundsCell(got analyze.Tally, holds bool) string {
	cell := "none"
	if got.Bounds != nil {
		cell = fmt.Sprint("from ", got.CountLow)
		if got.CountHigh != nil {
			cell += fmt.Sprint(" to ", *got.CountHigh)
		}
	}
	if !holds {
		cell += ", broken"
	}
	return cell
}
