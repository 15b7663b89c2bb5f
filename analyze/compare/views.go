package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/aclements/go-moremath/stats"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/detail"
	"github.com/dmbpf/dmbpf/analyze/findings"
	"github.com/dmbpf/dmbpf/analyze/sankey"
)

// A Boxed is a row with a box plot of each side.
type Boxed struct {
	Row
	// Boxes has, for the baseline and the candidate, the least value, the three quartiles and the greatest.
	Boxes [2][5]float64 `json:"boxes"`
}

func boxed(row Row) Boxed {
	b := Boxed{Row: row}
	for side, values := range [][]float64{row.Baseline.Values, row.Candidate.Values} {
		for i := range b.Boxes[side] {
			b.Boxes[side][i] = stats.Sample{Xs: values}.Quantile(float64(i) / 4)
		}
	}
	return b
}

// judged compares a figure that is no row of the comparison by the same rules. Add gives one run its parts of it.
func (e *Ensemble) judged(k key, chance float64, add func(r *run, index int)) Boxed {
	runs := make([]*run, len(e.runs))
	for i := range runs {
		runs[i] = emptyRun(e.runs[i].Report)
		add(runs[i], i)
	}
	row := e.rowOf(runs, k)
	row.Verdict = row.judge(k, e.tolerance, chance)
	return boxed(row)
}

// An Overview is the runs one by one.
type Overview struct {
	Runs []Member `json:"runs"`
	// Verdicts counts the rows of each.
	Verdicts map[Verdict]int `json:"verdicts"`
	// Distances holds, for each measure and any two runs, the share of it in which their calls differ:
	// the differences of all functions, over the sum of the greater of each.
	Distances map[string][][]float64 `json:"distances"`
}

// A Member is one run's totals.
type Member struct {
	Name        string  `json:"name"`
	IsCandidate bool    `json:"candidate"`
	Processes   int     `json:"processes"`
	Length      float64 `json:"length"`
	detail.Amount
}

// Overview describes the runs, those of the baseline first.
func (e *Ensemble) Overview() *Overview {
	o := &Overview{Verdicts: map[Verdict]int{Changed: 0, Unconfirmed: 0, Same: 0}, Distances: map[string][][]float64{}}
	for i, r := range e.runs {
		o.Runs = append(o.Runs, Member{r.Name, i >= len(e.Baseline), len(r.Report.Ranks), r.Report.Seconds, detail.AmountOf(r.Report.Total)})
	}
	calls := map[string][][]float64{}
	for _, row := range e.Rows {
		if o.Verdicts[row.Verdict]++; row.Scope == OfCall {
			calls[row.Measure] = append(calls[row.Measure], slices.Concat(row.Baseline.Values, row.Candidate.Values))
		}
	}
	for _, measure := range []string{Count, Bytes, Seconds} {
		for a := range e.runs {
			distances := make([]float64, len(e.runs))
			for b := range distances {
				var apart, greater float64
				for _, values := range calls[measure] {
					apart, greater = apart+math.Abs(values[a]-values[b]), greater+max(values[a], values[b])
				}
				distances[b] = apart / cmp.Or(greater, 1)
			}
			o.Distances[measure] = append(o.Distances[measure], distances)
		}
	}
	return o
}

// A RowQuery picks rows. A field that is empty picks all.
type RowQuery struct {
	Scope   string   `json:"scope"`
	Measure string   `json:"measure"`
	Ops     []string `json:"ops"`
	// From and To keep the pairs between these ranks.
	From []int32 `json:"senders"`
	To   []int32 `json:"receivers"`
}

// A RowList is the first rows that a query picks, and how many it picks in all.
type RowList struct {
	Rows  []Boxed `json:"rows"`
	Total int     `json:"total"`
}

const maxListedRows = 512

func isAmong[T comparable](some []T, one T) bool { return len(some) == 0 || slices.Contains(some, one) }

// List gives rows in the comparison's order.
func (e *Ensemble) List(q RowQuery) *RowList {
	list := &RowList{Rows: []Boxed{}}
	for i := range e.Rows {
		r := &e.Rows[i]
		if cmp.Or(q.Scope, r.Scope) != r.Scope || cmp.Or(q.Measure, r.Measure) != r.Measure || !isAmong(q.Ops, r.Op) ||
			r.Route != nil && (!isAmong(q.From, r.Route.From) || !isAmong(q.To, r.Route.To)) {
			continue
		}
		if list.Total++; list.Total <= maxListedRows {
			list.Rows = append(list.Rows, boxed(*r))
		}
	}
	return list
}

// A Diagram is the call paths of all runs, with a comparison for each node and link.
type Diagram struct {
	*sankey.Diagram
	NodeRows []Boxed `json:"node_rows"`
	LinkRows []Boxed `json:"link_rows"`
}

func measureOf(name string) string {
	if name == Count || name == Seconds {
		return name
	}
	return Bytes
}

// Diagram is empty unless every run has call paths.
func (e *Ensemble) Diagram(options sankey.Options) *Diagram {
	trees, guessed := make([]analyze.CallTree, len(e.runs)), len(guessedOps(e.runs)) > 0
	if havePaths(e.runs) {
		for i, r := range e.runs {
			trees[i] = r.Report.Paths
		}
	}
	d := &Diagram{Diagram: sankey.New(options, trees...), NodeRows: []Boxed{}, LinkRows: []Boxed{}}
	// What passes through any but a traced function's node may hold polls, and is then as noisy as they are.
	var poll string
	if at := slices.IndexFunc(e.Rows, func(r Row) bool { return r.Scope == OfCall && findings.Polls(r.Op) }); at >= 0 {
		poll = e.Rows[at].Op
	}
	judge := func(op string, isGuessed bool, flow sankey.Flow) Boxed {
		k := key{op: cmp.Or(op, poll), measure: measureOf(options.Measure), isGuessed: isGuessed}
		return e.judged(k, e.chance, func(r *run, index int) {
			for _, at := range flow.Parts[index] {
				r.addTally(k, trees[index][at].Tally)
			}
		})
	}
	for _, node := range d.Nodes {
		if node.IsCall() {
			d.NodeRows = append(d.NodeRows, judge(node.Name, false, node.Flow))
		} else {
			d.NodeRows = append(d.NodeRows, judge("", guessed, node.Flow))
		}
	}
	for _, link := range d.Links {
		d.LinkRows = append(d.LinkRows, judge("", guessed, link.Flow))
	}
	return d
}

// A Matrix compares what went from each of some ranks to each other.
type Matrix struct {
	Ends  []detail.Group `json:"ends"`
	Cells []Cell         `json:"cells"`
}

// A Cell joins two ends, by their places in Ends.
type Cell struct {
	From int `json:"from"`
	To   int `json:"to"`
	Boxed
}

// Past maxEnds, neighbouring ranks share an end.
const maxEnds = 64

// Matrix gives the messages, bytes or senders' time of all APIs and jobs together.
func (e *Ensemble) Matrix(measure string) *Matrix {
	var ranks []int32
	for _, r := range e.runs {
		for _, pair := range r.Report.Pairs {
			ranks = append(ranks, pair.From, pair.To)
		}
	}
	slices.Sort(ranks)
	ranks = slices.Compact(ranks)
	m, ends := &Matrix{Ends: []detail.Group{}, Cells: []Cell{}}, map[int32]int{}
	for some := range slices.Chunk(ranks, max((len(ranks)+maxEnds-1)/maxEnds, 1)) {
		for _, rank := range some {
			ends[rank] = len(m.Ends)
		}
		end := detail.Group{Label: fmt.Sprint(some[0]), Ranks: some}
		if len(some) > 1 {
			end.Label += fmt.Sprint("–", some[len(some)-1])
		}
		m.Ends = append(m.Ends, end)
	}
	// pairs holds, for each cell, those of each run.
	pairs, used := make([][][]*analyze.Pair, len(m.Ends)*len(m.Ends)), 0
	for index, r := range e.runs {
		for i := range r.Report.Pairs {
			pair := &r.Report.Pairs[i]
			cell := &pairs[ends[pair.From]*len(m.Ends)+ends[pair.To]]
			if *cell == nil {
				*cell, used = make([][]*analyze.Pair, len(e.runs)), used+1
			}
			(*cell)[index] = append((*cell)[index], pair)
		}
	}
	k := key{scope: OfPair, measure: measureOf(measure)}
	for at, cell := range pairs {
		if cell == nil {
			continue
		}
		row := e.judged(k, falseAlarms/float64(used), func(r *run, index int) {
			for _, p := range cell[index] {
				r.addTally(k, p.Tally())
			}
		})
		row.Route = nil
		m.Cells = append(m.Cells, Cell{at / len(m.Ends), at % len(m.Ends), row})
	}
	return m
}
