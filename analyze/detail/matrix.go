package detail

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

// A Matrix holds what went from each of some ends to each other.
type Matrix struct {
	Ends  []End  `json:"ends"`
	Cells []Cell `json:"cells"`
}

// An End is some ranks, a GPU or the host.
type End struct {
	Group
	Place
	// Device is a GPU's ordinal within its process.
	Device *int8 `json:"device,omitempty"`
}

// A Cell joins two ends, by their places in Ends.
type Cell struct {
	From int `json:"from"`
	To   int `json:"to"`
	Amount
}

// Past these many ends, neighbouring ranks share one.
const (
	maxMatrixEnds = 64
	maxChordEnds  = 32
)

// talkers lists the ranks to show: all that fit, or else the selected ones, with the peers of either.
func (c *count) talkers(most int) []rankID {
	ranks := c.ranks(false)
	if len(ranks) > most {
		ranks = c.ranks(true)
	}
	peers := map[rankID]bool{}
	for _, pair := range c.Pairs {
		peers[rankID{pair.World, pair.To}] = true
	}
	return sortRanks(slices.AppendSeq(ranks, maps.Keys(peers)))
}

func (c *count) pairMatrix() Matrix {
	return c.matrixOf(foldRanks(c.talkers(maxMatrixEnds), maxMatrixEnds, worldOf), nil)
}

// chord brings the ranks of each node, socket and GPU together.
func (c *count) chord(places map[rankID]Place) Matrix {
	ranks := c.talkers(maxChordEnds)
	slices.SortStableFunc(ranks, func(a, b rankID) int {
		x, y := places[a], places[b]
		return cmp.Or(cmp.Compare(y.Node, x.Node), cmp.Compare(x.Socket, y.Socket), cmp.Compare(x.GPU, y.GPU))
	})
	type kind struct {
		Place
		world int
	}
	return c.matrixOf(foldRanks(ranks, maxChordEnds, func(r rankID) kind { return kind{places[r], r.world} }), places)
}

func (c *count) matrixOf(runs [][]rankID, places map[rankID]Place) Matrix {
	ends := map[rankID]int{}
	for i, run := range runs {
		for _, r := range run {
			ends[r] = i
		}
	}
	return Matrix{
		Ends: convert(runs, func(run *[]rankID) End { return End{Group: groupOf(*run), Place: places[(*run)[0]]} }),
		Cells: sumCells(convert(c.Pairs, func(p *analyze.Pair) Cell {
			return Cell{ends[rankID{p.World, p.From}], ends[rankID{p.World, p.To}], AmountOf(p.Tally())}
		})),
	}
}

func sumCells(cells []Cell) []Cell {
	return append([]Cell{}, fold(cells,
		func(c *Cell, _ int) [2]int { return [2]int{c.From, c.To} },
		func(sum, c *Cell) { sum.Amount = sum.plus(c.Amount) })...)
}

// deviceMatrix has the host first, then the GPUs, then an end for what could not be observed.
func (c *count) deviceMatrix() Matrix {
	const host, unknown = -1, 1 << 8
	endOf := func(device *int8) int {
		if device == nil {
			return unknown
		}
		return int(*device)
	}
	var cells []Cell
	var used []int
	for _, g := range c.GPU {
		cell := Cell{host, host, AmountOf(g.Tally)}
		switch g.Direction {
		case trace.HostToDevice.String():
			cell.To = endOf(g.Device)
		case trace.DeviceToHost.String():
			cell.From = endOf(g.Device)
		case trace.DeviceToDevice.String():
			cell.From, cell.To = endOf(g.SourceDevice), endOf(g.Device)
		case trace.Copy.String():
			cell.From, cell.To = unknown, unknown
		case trace.Fill.String():
			continue
		}
		cells, used = append(cells, cell), append(used, cell.From, cell.To)
	}
	slices.Sort(used)
	used = slices.Compact(used)
	for i, cell := range cells {
		cells[i].From, cells[i].To = slices.Index(used, cell.From), slices.Index(used, cell.To)
	}
	return Matrix{Cells: sumCells(cells), Ends: convert(used, func(end *int) End {
		switch *end {
		case host:
			return End{Group: Group{Label: "host"}}
		case unknown:
			return End{Group: Group{Label: "unknown"}}
		}
		return End{Group: Group{Label: fmt.Sprint("GPU ", *end)}, Device: new(int8(*end))}
	})}
}
