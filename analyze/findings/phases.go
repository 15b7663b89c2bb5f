package findings

import (
	"fmt"
	"math"
	"slices"

	"github.com/aclements/go-moremath/stats"

	"github.com/dmbpf/dmbpf/internal/units"
)

const (
	// A phase has at least phaseBins. Its rate differs from its neighbour's
	// by a factor of phaseFactor, and by phaseErrors standard errors.
	phaseBins   = 8
	phaseFactor = 1.75
	phaseErrors = 8
	// phaseDepth is how often the history is split, so there are at most three changes.
	phaseDepth = 2
)

// A course is the rates of the bins that were wholly seen, for each second.
type course struct {
	starts       []int64
	count, bytes []float64
}

func (d *Detector) courseOf(j *job) (c course) {
	bins, start := j.rates.total(j.first, j.last)
	width := int64(1) << j.rates.bits
	// Bins narrower than a step of the job would show each step as a phase.
	for len(bins) >= 2*phaseBins && 4*len(slices.DeleteFunc(slices.Clone(bins), func(b bin) bool { return b.count == 0 })) < 3*len(bins) {
		bins, width = halve(bins[:len(bins)&^1], 0), 2*width
	}
	for i, b := range bins {
		if from := start + int64(i)*width; !b.hidden && !d.losses.touch(from, from+width) {
			c.starts = append(c.starts, from)
			c.count, c.bytes = append(c.count, float64(b.count)/seconds(width)), append(c.bytes, float64(b.bytes)/seconds(width))
		}
	}
	return c
}

// splits gives the places from from to to at which the rates change, in order.
func (c *course) splits(from, to, depth int) []int {
	best, most := 0, 0.0
	for _, rates := range [][]float64{c.count[from:to], c.bytes[from:to]} {
		if at, errors := bestSplit(rates); errors >= phaseErrors && errors > most {
			best, most = from+at, errors
		}
	}
	if best == 0 || depth == 0 {
		return nil
	}
	return slices.Concat(c.splits(from, best, depth-1), []int{best}, c.splits(best, to, depth-1))
}

// bestSplit finds the two means that fit the values best, and says by how many standard errors they differ.
func bestSplit(values []float64) (at int, errors float64) {
	n, mean := len(values), stats.Mean(values)
	var lead, most float64
	for i := 1; i < n; i++ {
		lead += values[i-1] - mean
		if gain := lead * lead / float64(i*(n-i)); gain > most && min(i, n-i) >= phaseBins {
			at, most = i, gain
		}
	}
	if at == 0 {
		return 0, 0
	}
	before, after := stats.Mean(values[:at]), stats.Mean(values[at:])
	if min(before, after) == 0 || max(before, after) < phaseFactor*min(before, after) {
		return 0, 0
	}
	return at, math.Abs(after-before) / math.Sqrt(stats.Variance(values[:at])/float64(at)+stats.Variance(values[at:])/float64(n-at))
}

func (d *Detector) phaseChanges(j *job, callers []*process) (found []Finding) {
	if len(callers) == 0 || j.first == 0 {
		return nil
	}
	c := d.courseOf(j)
	edges := slices.Concat([]int{0}, c.splits(0, len(c.starts), phaseDepth), []int{len(c.starts)})
	c.starts = append(c.starts, j.last)
	for i := 1; i < len(edges)-1; i++ {
		from, at, to := edges[i-1], edges[i], edges[i+1]
		count := [2]float64{stats.Mean(c.count[from:at]), stats.Mean(c.count[at:to])}
		bytes := [2]float64{stats.Mean(c.bytes[from:at]), stats.Mean(c.bytes[at:to])}
		// The job has lost time only as far as both rates fell.
		kept := count[1] / count[0]
		if bytes[0] > 0 {
			kept = max(kept, bytes[1]/bytes[0])
		}
		found = append(found, Finding{
			Kind: PhaseChange, Seconds: seconds(c.starts[to]-c.starts[at]) * max(1-kept, 0),
			Witness: callers[0].ID, Ranks: ranksOf(callers...), From: c.starts[at], To: c.starts[to],
			Text: fmt.Sprintf("the job went from %s to %s transfers a second, and from %s/s to %s/s",
				units.Compact(count[0]), units.Compact(count[1]), units.Size(bytes[0]), units.Size(bytes[1])),
			Evidence: []string{fmt.Sprintf("the old rates held for %s, and the new ones for %s",
				duration(c.starts[at]-c.starts[from]), duration(c.starts[to]-c.starts[at]))},
			Advice: "If the program has no such phase, compare the two sides with `dmbpf report --to` and `--from`.",
		})
	}
	return found
}
