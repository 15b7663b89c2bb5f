package clocks

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/dmbpf/dmbpf/trace"
)

const (
	// closeEnough is a proven doubt that no estimate is asked to improve on.
	closeEnough = float64(250 * time.Microsecond)
	// margin keeps rounding from putting a receive before its send.
	margin = 20
	// beyond is further from a history than any of its times.
	beyond = float64(48 * time.Hour)
)

// A Fit is what a survey found for one node.
type Fit struct {
	// Clock corrects the times that the survey was given.
	Clock *Clock
	// Node has its Drift, Proven and Doubts set.
	Node trace.Node
}

// A line is an offset that changes at a steady rate.
type line struct{ offset, slope float64 }

func (l line) at(time float64) float64 { return l.offset + l.slope*time }

// A band bounds each node's offset from the reference's, at each end of a window.
type band struct {
	low, high []float64
	// slack is how far the bounds had to be eased to agree with each other.
	slack float64
}

// Solve draws a line through what each node's offset can be, and bends the lines as little as it takes for
// every message to arrive after it was sent. Skew is 0 unless no such bend exists, and then is what remains.
func (s *Survey) Solve() (fits []Fit, skew int64) {
	s.closeCollectives()
	s.closeRhythms()
	reference := s.reference()
	proven := s.band(reference, s.proven)
	best := proven
	if proven.widest() > 2*closeEnough && len(s.likely) > 0 {
		// Estimates that contradict the proofs must not loosen them.
		if likely := s.band(reference, s.proven, s.likely); likely.slack <= proven.slack+closeEnough {
			best = likely
		}
	}
	lines := make([]line, s.nodes)
	for node := range lines {
		lines[node] = s.fitLine(s.of(node, best.low), s.of(node, best.high))
	}
	bends, slack := s.bend(lines)
	active := s.active()
	for node, l := range lines {
		fit := Fit{Clock: &Clock{}, Node: trace.Node{Drift: -l.slope / (1 + l.slope), Proven: true}}
		doubts := make([]float64, s.windows+1)
		for k, bend := range s.of(node, bends) {
			at, knotTime := s.unknown(node, k), s.knotTime(k)
			if k == 0 {
				s.extend(fit.Clock, l, knotTime-beyond, bend)
			}
			if s.extend(fit.Clock, l, knotTime, bend); k == s.windows {
				s.extend(fit.Clock, l, knotTime+beyond, bend)
			}
			offset := l.at(knotTime) + bend - s.of(reference, bends)[k]
			doubts[k] = best.doubt(at, offset) + slack
			fit.Node.Proven = fit.Node.Proven && proven.doubt(at, offset) <= doubts[k]+1
		}
		for w := range s.windows {
			if doubt := max(doubts[w], doubts[w+1]); active[s.unknown(node, w)] && !math.IsInf(doubt, 1) {
				fit.Node.Doubts = append(fit.Node.Doubts, trace.Doubt{Since: s.start + int64(l.at(s.knotTime(w))+s.knotTime(w)), Nanoseconds: int64(doubt)})
			}
		}
		fits = append(fits, fit)
	}
	return fits, int64(slack)
}

// extend adds the knot at which the line leads to the given time.
func (s *Survey) extend(c *Clock, l line, time, bend float64) {
	own := (time - l.offset) / (1 + l.slope)
	c.Extend(s.start+int64(own), int64(math.Round(l.at(own)+bend)))
}

func (s *Survey) unknown(node, knot int) int { return node*(s.windows+1) + knot }
func (s *Survey) knotTime(knot int) float64  { return float64(int64(knot) * s.window) }

func (s *Survey) of(node int, x []float64) []float64 {
	return x[s.unknown(node, 0):s.unknown(node+1, 0)]
}

// active marks the windows in which each node dealt with another.
func (s *Survey) active() []bool {
	active := make([]bool, s.unknown(s.nodes, 0))
	for _, bounds := range []map[link]*hull{s.proven, s.likely} {
		for l := range bounds {
			active[s.unknown(l.from, l.window)], active[s.unknown(l.to, l.window)] = true, true
		}
	}
	return active
}

// reference is the first node that dealt with another.
func (s *Survey) reference() int { return max(slices.Index(s.active(), true), 0) / (s.windows + 1) }

// sortedLinks makes the result the same each time, to the nanosecond.
func sortedLinks(bounds map[link]*hull) []link {
	return slices.SortedFunc(maps.Keys(bounds), func(a, b link) int { return cmp.Or(a.window-b.window, a.from-b.from, a.to-b.to) })
}

// solve eases the conditions between nodes until they can all be met.
func (s *Survey) solve(floor []float64, conditions func(require func(l link, knot int, least float64))) band {
	for slack := 0.0; ; slack = max(2*slack, 1000) {
		system := newSystem(len(floor))
		for node := range s.nodes {
			for k := range s.windows {
				system.require(s.unknown(node, k), s.unknown(node, k+1), -MaxDrift*float64(s.window)-slack)
				system.require(s.unknown(node, k+1), s.unknown(node, k), -MaxDrift*float64(s.window)-slack)
			}
		}
		conditions(func(l link, knot int, least float64) {
			system.require(s.unknown(l.from, knot), s.unknown(l.to, knot), least-slack)
		})
		if low, high, ok := system.enclose(floor); ok {
			return band{low, high, slack}
		}
	}
}

// band carries each bound to the ends of its window, allowing for the most that clocks drift on the way.
func (s *Survey) band(reference int, all ...map[link]*hull) band {
	floor := slices.Repeat([]float64{math.Inf(-1)}, s.unknown(s.nodes, 0))
	clear(s.of(reference, floor))
	return s.solve(floor, func(require func(link, int, float64)) {
		for _, bounds := range all {
			for _, l := range sortedLinks(bounds) {
				for knot := l.window; knot <= l.window+1; knot++ {
					least := math.Inf(-1)
					for _, b := range bounds[l].bounds {
						least = max(least, b.least-MaxDrift*(math.Abs(b.time-s.knotTime(knot))+math.Abs(b.least)))
					}
					require(l, knot, least)
				}
			}
		}
	})
}

func (b band) widest() (width float64) {
	for i := range b.low {
		width = max(width, b.high[i]-b.low[i])
	}
	return width
}

func (b band) doubt(at int, offset float64) float64 {
	return max(math.Abs(offset-b.low[at]), math.Abs(b.high[at]-offset)) + b.slack
}

// fitLine assumes no drift unless the bounds demand some, and then trusts the narrowest most.
func (s *Survey) fitLine(low, high []float64) line {
	switch least, most := slices.Max(low), slices.Min(high); {
	case math.IsInf(most-least, 1):
		return line{offset: min(max(0, least), most)}
	case least <= most:
		return line{offset: (least + most) / 2}
	}
	weight := func(k int) float64 { return 1 / math.Pow(math.Abs(high[k]-low[k])+1000, 2) }
	var weights, meanTime, meanOffset, spread, covariance float64
	for k := range low {
		weights += weight(k)
		meanTime += (s.knotTime(k) - meanTime) * weight(k) / weights
		meanOffset += ((low[k]+high[k])/2 - meanOffset) * weight(k) / weights
	}
	for k := range low {
		since := s.knotTime(k) - meanTime
		spread, covariance = spread+weight(k)*since*since, covariance+weight(k)*since*((low[k]+high[k])/2-meanOffset)
	}
	slope := min(max(covariance/spread, -MaxDrift), MaxDrift)
	return line{meanOffset - slope*meanTime, slope}
}

// bend gives what must be added to the lines at each knot. A bound that holds at the knots around it holds between them.
// The mean of two solutions is one too, and it is 0 wherever the lines will do.
func (s *Survey) bend(lines []line) (bends []float64, slack float64) {
	bends = make([]float64, s.unknown(s.nodes, 0))
	b := s.solve(bends, func(require func(link, int, float64)) {
		for _, l := range sortedLinks(s.proven) {
			least, first, last := math.Inf(-1), s.windows, 0
			for _, b := range s.proven[l].bounds {
				sent := lines[l.from].at(b.time)
				least = max(least, b.least+sent-lines[l.to].at(b.time-b.least))
				first, last = min(first, s.windowOf(b.time+sent)), max(last, s.windowOf(b.time+sent))
			}
			for knot := first; knot <= last+1; knot++ {
				require(l, knot, least+margin+2*MaxDrift*math.Abs(least))
			}
		}
	})
	for i := range bends {
		bends[i] = (b.low[i] + b.high[i]) / 2
	}
	return bends, b.slack
}
