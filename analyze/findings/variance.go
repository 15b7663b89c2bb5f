package findings

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/dmbpf/dmbpf/internal/keyed"
)

const (
	shortestPaced = 100 * microsecond
	// maxLikenesses of a thread are followed, and each is known after leastSamples.
	maxLikenesses = 1024
	leastSamples  = 8
	// A window holds at least windowTime and windowStretches, and a period periodWindows slow ones in a row.
	windowTime      = 200 * millisecond
	windowStretches = 4
	periodWindows   = 3
	// maxPeriods of a process are kept: the costliest.
	maxPeriods = 8
)

// A likeness is what stretches that should take the same time have in common.
type likeness struct {
	from, to place
	// bytes is what the second call moves, to three binary digits.
	bytes int64
}

// A habitual holds the stretches of one likeness: those of the open window, and those that were not slow.
type habitual struct {
	likeness
	window, usual delays
}

// A pace follows how long a thread's stretches take, a window at a time.
type pace struct {
	habituals map[likeness]*habitual
	touched   []*habitual
	// The open window began at start, with the process's strain at strain.
	start, stretches int64
	strain           strain
	slow             period
}

// A period is a run of windows in which like stretches took at least half as long again as usual.
type period struct {
	process          *process
	start, end       int64
	windows          int
	actual, expected int64
	strain           strain
	// worst is the likeness that lost most in one window.
	worst     likeness
	worstLoss int64
}

func (p period) excess() int64 { return p.actual - p.expected }

func (t *thread) addPaced(s interval, to place, bytes int64) {
	p := &t.pace
	if p.habituals == nil {
		p.habituals, p.start, p.strain = map[likeness]*habitual{}, s.start, t.process.strain
	}
	dropped := max(bits.Len64(uint64(max(bytes, 0)))-3, 0)
	key := likeness{t.previous, to, bytes >> dropped << dropped}
	if p.habituals[key] == nil && len(p.habituals) == maxLikenesses {
		return
	}
	h := keyed.Entry(p.habituals, key)
	if h.window.count == 0 {
		h.likeness, p.touched = key, append(p.touched, h)
	}
	h.window = delays{h.window.count + 1, h.window.total + s.end - s.start}
	if p.stretches++; p.stretches >= windowStretches && s.end-p.start >= windowTime {
		p.closeWindow(t.process, s.end)
	}
}

func (p *pace) closeWindow(owner *process, end int64) {
	longer := p.slow
	for _, h := range p.touched {
		if h.usual.count >= leastSamples {
			expected := h.usual.total / h.usual.count * h.window.count
			longer.actual, longer.expected = longer.actual+h.window.total, longer.expected+expected
			if h.window.total-expected > longer.worstLoss {
				longer.worst, longer.worstLoss = h.likeness, h.window.total-expected
			}
		}
	}
	excess := longer.excess() - p.slow.excess()
	isSlow := 2*excess >= longer.expected-p.slow.expected && excess >= 2*(end-p.start)/leastShare
	if isSlow {
		longer.process, longer.start, longer.end = owner, cmp.Or(longer.start, p.start), end
		longer.windows, longer.strain = longer.windows+1, longer.strain.plus(owner.strain.plus(p.strain, -1), 1)
		p.slow = longer
	} else {
		owner.periods, p.slow = keep(owner.periods, p.slow), period{}
	}
	for _, h := range p.touched {
		if !isSlow || h.usual.count < leastSamples {
			h.usual = delays{h.usual.count + h.window.count, h.usual.total + h.window.total}
		}
		h.window = delays{}
	}
	p.touched, p.start, p.stretches, p.strain = p.touched[:0], end, 0, owner.strain
}

func keep(periods []period, p period) []period {
	if p.windows < periodWindows {
		return periods
	}
	periods = append(periods, p)
	slices.SortStableFunc(periods, func(a, b period) int { return cmp.Compare(b.excess(), a.excess()) })
	return periods[:min(len(periods), maxPeriods)]
}

// variance has a finding for each time in which some ranks were slow.
func (d *Detector) variance(callers []*process) (found []Finding) {
	var periods []period
	for _, p := range callers {
		own := slices.Clone(p.periods)
		for _, t := range p.threads {
			own = keep(own, t.pace.slow)
		}
		periods = append(periods, slices.DeleteFunc(own, func(slow period) bool {
			// In a job of days, a slow ten minutes is worth knowing of.
			return slow.excess() < min(threshold(p.last-p.first), 60*second) || d.blind(p, slow.start, slow.end)
		})...)
	}
	slices.SortStableFunc(periods, func(a, b period) int { return cmp.Compare(a.start, b.start) })
	for len(periods) > 0 {
		n, end := 0, periods[0].end
		var processes []*process
		for ; n < len(periods) && periods[n].start < end; n++ {
			processes, end = append(processes, periods[n].process), max(end, periods[n].end)
		}
		worst := slices.MaxFunc(periods[:n], func(a, b period) int { return cmp.Compare(a.excess(), b.excess()) })
		f := Finding{
			Kind: Variance, Seconds: seconds(worst.excess()), Witness: worst.process.ID, Ranks: ranksOf(processes...),
			Op: d.name(worst.worst.to.op), Site: worst.worst.to.site, From: periods[0].start, To: end,
			Text: fmt.Sprintf("for %s, %s took up to %.1f times as long as before from %s to %s", duration(end-periods[0].start),
				names(processes...), float64(worst.actual)/float64(worst.expected), d.name(worst.worst.from.op), d.name(worst.worst.to.op)),
			Evidence: []string{fmt.Sprintf("on %s, stretches between the same calls with the same bytes took %s in place of %s",
				names(worst.process), duration(worst.actual), duration(worst.expected))},
			Advice: "Look at what else the node did in that time, and whether the work per step grew.",
		}
		if len(f.Ranks) <= 1 {
			f.Culprit = worst.process.ID
		}
		worst.strain.explain(&f, worst.excess())
		found, periods = append(found, f), periods[n:]
	}
	return found
}
