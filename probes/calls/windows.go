package calls

import (
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/probes/budget"
)

const (
	// windowLength is that of a window of all calls, and twice that while no function in it is regular.
	windowLength = 1500 * time.Microsecond
	// longestOpening is for kernels without uprobe_multi.
	longestOpening = 30 * time.Millisecond
	// leadIn lets a rank that the tracer displaced get back to work before anything counts.
	leadIn = 150 * time.Microsecond
	// A count of the clock aims to cost the job countCost, within these lengths.
	countCost          = float64(300 * time.Microsecond)
	minCount, maxCount = 500 * time.Microsecond, 8 * time.Millisecond
	// The pace of a job changes faster than its mix of calls, and costs less to see.
	countsPerWindow = 4
	minPause        = int64(20 * time.Millisecond)
	// A pause is at most backOff times the time since the last shedding.
	backOff = 3
	// An opening in which the tracer worked for more than this share is repeated, once.
	mostOwnWork = 0.2
)

// An opening is one time that sampled functions were probed.
type opening struct {
	budget.Span
	processes []*process
	// toggling is how long placing and removing the probes took.
	toggling float64
	// lingering is how long probes outlast it, where each is a perf event. The job is slowed then, but goes on.
	lingering float64
	// disturbed is true where the tracer's other work ran meanwhile, and may have taken a rank's CPU.
	disturbed bool
}

// sample probes sampled functions for a moment. The caller then drains the ring and calls evaluate.
// It holds the mutex throughout, for at most longestOpening.
func (g *governor) sample() *opening {
	if removals.Load() > 0 { // A reading now would take the slowed job's pace for its own.
		g.nextWindow = probes.Now() + settling
		return nil
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	var all, clocked []*process
	for _, p := range g.processes {
		if p.sampler == nil || len(p.sampler.sampled) == 0 {
			continue
		}
		all = append(all, p)
		// Where ranks wait for each other's ticks, nobody can tell how long those took. So they take turns.
		if hasClock(p) && (!p.sampler.crowded || g.hasTurn(p)) {
			clocked = append(clocked, p)
		}
	}
	if g.countsLeft > 0 {
		return g.countClocks(clocked)
	}
	return g.seeAll(all)
}

func hasClock(p *process) bool { return p.sampler.estimator.HasClock() }

func (g *governor) hasTurn(p *process) bool {
	rank := g.out.Registry.Process(p.id).Rank
	return rank < 0 || (int(rank)+g.turn)%2 == 0
}

func (g *governor) seeAll(processes []*process) *opening {
	length := windowLength
	if !slices.ContainsFunc(processes, hasClock) {
		length *= 2
	}
	o := g.open(processes, length, 0, func(p *process, placed *placement) bool { return p.sampler.isSampled(placed) })
	for _, p := range processes {
		p.sampler.window = budget.NewWindow(o.Span)
		for _, function := range p.sampler.sampled {
			g.reportGap(p, function, o.Start)
			m := p.sampler.meters[function]
			m.window, m.reported = o.Span, o.End
		}
	}
	return o
}

func (g *governor) countClocks(processes []*process) *opening {
	length, fees := maxCount, map[*process]map[uint16]float64{}
	for _, p := range processes {
		functions, unprobed := p.sampler.estimator.ToCount()
		fees[p] = map[uint16]float64{}
		for _, function := range functions {
			fees[p][function] = g.fees.ofTick(p.sampler.meters[function].placed)
		}
		length = min(length, time.Duration(countCost/(fees[p][functions[0]]*unprobed)))
	}
	o := g.open(processes, max(length, minCount), probeTick, func(p *process, placed *placement) bool {
		_, counted := fees[p][placed.entry.Value]
		return counted
	})
	for _, p := range processes {
		p.sampler.count = budget.NewCount(o.Span, fees[p])
	}
	return o
}

func (g *governor) open(processes []*process, length time.Duration, flags uint8, chosen func(*process, *placement) bool) *opening {
	o, began := &opening{processes: processes}, probes.Now()
	if len(processes) == 0 {
		return o
	}
	// Where probes take long to remove the job pays for that anyway, and the rare readings had better be good.
	length = max(length, min(time.Duration(g.fees.removal), longestOpening))
	for _, p := range processes {
		for _, library := range p.probed {
			wanted := library.probes(func(placed *placement) bool { return chosen(p, placed) }, flags|probeWindowed)
			g.noteUnplaced(library.windowed.set(wanted))
			o.lingering += g.fees.removal * float64(len(wanted))
		}
	}
	// Removing a probe is the same work as placing it, though done in the background.
	o.toggling = 2*float64(probes.Now()-began) + float64(leadIn)
	o.Start = probes.Now() + int64(leadIn)
	g.setEdge(bpf.CallsEdgeEDGE_WINDOW, o.Start)
	worked := ownTime()
	sleepUntil(o.Start + int64(length))
	o.End = probes.Now()
	o.disturbed = float64(ownTime()-worked) > mostOwnWork*o.Length() && !g.repeating
	g.setEdge(bpf.CallsEdgeEDGE_WINDOW, math.MaxInt64)
	for _, p := range processes {
		for _, library := range p.probed {
			library.windowed.clear()
		}
	}
	return o
}

// sleepUntil does without Go's timers and the slack that the tracer's threads have.
func sleepUntil(deadline int64) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	slack, _ := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0)
	for probes.Now() < deadline { // Only a signal ends it early.
		_ = unix.ClockNanosleep(unix.CLOCK_MONOTONIC, unix.TIMER_ABSTIME, new(unix.NsecToTimespec(deadline)), nil)
	}
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0)
}

// evaluate turns what an opening saw into estimates, and plans the next.
func (g *governor) evaluate(o *opening) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	pause, work := minPause, g.ownWork(o)
	if g.repeating = o.disturbed; !g.repeating {
		g.turn, g.countsLeft = g.turn+1, (g.countsLeft+countsPerWindow)%(countsPerWindow+1)
	}
	for _, p := range o.processes {
		s := p.sampler
		window, count := s.window, s.count
		if s.window, s.count = nil, nil; len(s.sampled) == 0 {
			continue // It has exited.
		}
		s.estimator.Stalled(o.toggling)
		cost := work + o.lingering
		switch {
		case o.disturbed && count != nil:
			cost += count.Cost()
		case o.disturbed:
			s.estimator.Stalled(window.Length())
			cost += window.Cost()
		case count != nil:
			var changed bool
			if g.out.Estimates, changed = s.estimator.AddCount(g.out.Estimates, count); changed {
				g.countsLeft = 0
			}
			cost, s.crowded = cost+count.Cost(), count.Cost() > count.Length()/4
		default:
			g.review(p, window)
			cost += window.Cost()
		}
		s.account.Pay(cost)
		pause = max(pause, s.account.Pause(cost))
	}
	if !g.repeating && len(o.processes) > 0 && !slices.ContainsFunc(o.processes, hasClock) {
		g.countsLeft = 0
	}
	g.plan(pause)
}

func ownTime() int64 {
	spent, _ := probes.CPUTime(os.Getpid()) // A process can always read its own clock.
	return spent
}

// ownWork is the tracer's CPU time since the last opening. With every core busy it holds up a
// rank, and with that one all. Work that is far more than an opening makes is not the windows' doing.
func (g *governor) ownWork(o *opening) float64 {
	before := g.worked
	g.worked = ownTime()
	return min(max(float64(g.worked-before), o.toggling), 4*o.toggling)
}

// plan spreads the openings evenly, though a window of all calls costs several counts.
// Chance keeps them from falling in step with the job.
func (g *governor) plan(pause int64) {
	g.owed += pause
	share := g.owed / int64(max(g.countsLeft, 1)+1)
	if g.countsLeft == countsPerWindow || g.repeating {
		share = min(share, minPause/2) // The first count should find the job doing what the window saw.
	}
	// The first readings see the burst that caused the shedding, and a long pause would stretch that over all of it.
	if HaveMultiLinks() {
		share = min(share, backOff*(probes.Now()-g.shedAt))
	}
	g.owed -= share
	g.nextWindow = probes.Now() + int64(float64(share)*(0.7+0.6*rand.Float64()))
}

func (g *governor) review(p *process, window *budget.Window) {
	s := p.sampler
	g.out.Estimates = s.estimator.AddWindow(g.out.Estimates, window, func(function uint16) bool { return g.functions[function].Polls })
	loads := make([]budget.Load, len(s.sampled))
	for i, function := range s.sampled {
		loads[i] = window.Load(function)
	}
	if restored := s.account.Review(probes.Now(), loads, window.Length()); len(restored) > 0 && p.ended == 0 {
		g.restore(p, restored)
	}
}
