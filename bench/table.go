package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/perf/benchmath"
)

// A table is printed as Markdown.
type table struct {
	title   string
	columns []string
	rows    [][]string
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

func (t *table) print() {
	if len(t.rows) == 0 {
		return
	}
	fmt.Printf("\n### %s\n\n", t.title)
	rule := slices.Repeat([]string{"---"}, len(t.columns))
	for _, row := range slices.Concat([][]string{t.columns, rule}, t.rows) {
		fmt.Printf("| %s |\n", strings.Join(row, " | "))
	}
}

func summarize(values []float64) benchmath.Summary {
	sample := benchmath.NewSample(slices.Clone(values), &benchmath.DefaultThresholds)
	return benchmath.AssumeNormal.Summary(sample, 0.95)
}

// median is the better guide where a job has two speeds, as by where the host puts a virtual machine's CPUs.
func median(values []float64) float64 {
	return benchmath.AssumeNothing.Summary(benchmath.NewSample(slices.Clone(values), &benchmath.DefaultThresholds), 0.95).Center
}

// meanCell shows a mean with its confidence interval.
func meanCell(values []float64) string {
	s := summarize(values)
	return fmt.Sprintf("%.2f (%.2f to %.2f)", s.Center, s.Lo, s.Hi)
}

// ratioCell shows a geometric mean with its confidence interval.
func ratioCell(ratios []float64) string {
	logs := make([]float64, len(ratios))
	for i, ratio := range ratios {
		logs[i] = math.Log(ratio)
	}
	s := summarize(logs)
	return fmt.Sprintf("%.3f (%.3f to %.3f)", math.Exp(s.Center), math.Exp(s.Lo), math.Exp(s.Hi))
}
