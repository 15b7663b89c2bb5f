package export

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/ui/term"
)

const (
	chartBars   = 12
	matrixCells = 32
)

type barChart struct {
	Title string
	Bars  []bar
}

type bar struct {
	Label, Figure string
	Percent       float64
	Exact         bool
}

func functionBars(r *analyze.Report) barChart {
	chart := barChart{Title: "Time by function"}
	for _, op := range r.Ops[:min(len(r.Ops), chartBars)] {
		_, _, time := term.Figures(op.Tally)
		chart.Bars = append(chart.Bars, bar{op.Op, time, 100 * op.Seconds / cmp.Or(r.Ops[0].Seconds, 1), op.OfSeconds() == analyze.Exactly})
	}
	return chart
}

// rankBars shows both ends of a long list: those that wait most, and those that are waited for.
func rankBars(r *analyze.Report) barChart {
	chart, ranks := barChart{Title: "Share of time in calls"}, slices.Clone(r.Ranks)
	if len(ranks) > chartBars {
		slices.SortStableFunc(ranks, func(a, b analyze.Rank) int { return cmp.Compare(b.Share, a.Share) })
		chart.Title, ranks = chart.Title+", most and least", slices.Delete(ranks, chartBars/2, len(ranks)-chartBars/2)
	}
	for _, rank := range ranks {
		name, share := term.Share(rank)
		chart.Bars = append(chart.Bars, bar{name, share, 100 * rank.Share, rank.OfSeconds() == analyze.Exactly})
	}
	return chart
}

// A matrix holds the bytes between blocks of ranks, the senders in rows.
type matrix struct {
	Title, Most string
	// Side counts the rows, and the columns.
	Side, LastRank int
	Cells          []matrixCell
}

type matrixCell struct {
	Row, Column int
	Label       string
	Shade       float64
	Exact       bool
}

// matrixOf draws the first job that has pairs.
func matrixOf(r *analyze.Report) *matrix {
	if len(r.Pairs) == 0 {
		return nil
	}
	m, world := &matrix{Title: "Bytes between ranks"}, r.Pairs[0].World
	if world != 0 {
		m.Title += fmt.Sprint(" of job ", world)
	}
	pairs := slices.DeleteFunc(slices.Clone(r.Pairs), func(p analyze.Pair) bool { return p.World != world })
	for _, p := range pairs {
		m.LastRank = max(m.LastRank, int(p.From), int(p.To))
	}
	block := m.LastRank/matrixCells + 1
	m.Side = m.LastRank/block + 1
	sums := make([]analyze.Tally, m.Side*m.Side)
	for _, p := range pairs {
		sum := &sums[int(p.From)/block*m.Side+int(p.To)/block]
		sum.Count, sum.Bytes = sum.Count+p.Messages, sum.Bytes+p.Bytes
		if p.OfBytes() > sum.OfBytes() {
			sum.Accuracy = p.Accuracy
		}
	}
	most := slices.MaxFunc(sums, func(a, b analyze.Tally) int { return cmp.Compare(a.Bytes, b.Bytes) })
	_, m.Most, _ = term.Figures(most)
	ranks := func(place int) string {
		if block == 1 {
			return fmt.Sprint(place)
		}
		return fmt.Sprintf("%d–%d", place*block, min(place*block+block-1, m.LastRank))
	}
	for i, sum := range sums {
		if sum.Count == 0 {
			continue
		}
		const faintest = 0.15
		_, bytes, _ := term.Figures(sum)
		shade := faintest + (1-faintest)*float64(sum.Bytes)/float64(max(most.Bytes, 1))
		m.Cells = append(m.Cells, matrixCell{
			Row: i / m.Side, Column: i % m.Side, Label: fmt.Sprintf("%s → %s: %s", ranks(i/m.Side), ranks(i%m.Side), bytes),
			Shade: math.Round(100*shade) / 100, Exact: sum.OfBytes() == analyze.Exactly,
		})
	}
	return m
}
