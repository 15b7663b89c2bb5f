package calls

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/probes/budget"
	"github.com/dmbpf/dmbpf/trace"
)

const (
	// A full window aims to see beats calls of the clock function, within these lengths.
	beats            = 14
	minFull, maxFull = 500 * time.Microsecond, 4 * time.Millisecond
	// A clock window aims to cost the job clockCost, within these lengths.
	clockCost          = float64(300 * time.Microsecond)
	minClock, maxClock = 500 * time.Microsecond, 8 * time.Millisecond
	minPause           = int64(40 * time.Millisecond)
	// gapPeriod is how often a gap that is still open is added to the history: before the events beside it are.
	gapPeriod = straggle - int64(pollPeriod)/2
)

// A governor samples the hot functions of processes that are over budget. It
// really removes their probes, since one that returns early still pays the trap,
// and puts them back for short windows that all those processes share.
type governor struct {
	*Tracer
	nextWindow int64
	// reshaped is true until the probes that were removed last can no longer fire.
	reshaped bool
}

// govern runs after each drain, and reports whether a window is due.
func (g *governor) govern() (windowDue bool) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.reshaped {
		g.setEdge(bpf.CallsEdgeEDGE_RESHAPED, probes.Now())
		g.reshaped = false
	}
	sampling := false
	for _, p := range g.processes {
		if p.sampler == nil {
			continue
		}
		if shed := p.sampler.charge(probes.Now()); len(shed) > 0 {
			g.shed(p, shed)
		}
		for _, function := range p.sampler.sampled {
			if now := probes.Now(); now-p.sampler.meters[function].reported >= gapPeriod {
				g.reportGap(p, function, now)
			}
			sampling = true
		}
	}
	return sampling && probes.Now() >= g.nextWindow
}

func (t *Tracer) setEdge(edge bpf.CallsEdge, time int64) {
	_ = t.maps.Edges.Put(uint32(edge), time) // An array has room for each of its keys.
}

func (t *Tracer) reportGap(p *process, function uint16, until int64) {
	m, f := p.sampler.meters[function], &t.functions[function]
	if until > m.reported {
		t.out.Gaps = append(t.out.Gaps, trace.Gap{Process: p.id, Op: f.op, Start: m.reported, End: until, Cause: trace.Sampled})
		m.reported = until
	}
	p.layers[f.api].decoder.Interrupted(f.Row, until)
}

func (g *governor) shed(p *process, functions []uint16) {
	s := p.sampler
	for _, function := range functions {
		s.meters[function].off.End = forEver
		g.outageOf(p, function).Begin(g.functions[function].Row)
	}
	g.reshape(p, functions)
	now := probes.Now()
	for _, function := range functions {
		m := s.meters[function]
		m.off.Start, m.reported = now, now
		s.estimator.Begin(function, g.functions[function].op, now)
	}
	s.sampled = append(s.sampled, functions...)
	g.nextWindow = min(g.nextWindow, now+minPause)
}

func (g *governor) restore(p *process, functions []uint16) {
	for _, function := range functions {
		p.sampler.meters[function].off.End = 0
	}
	g.reshape(p, functions)
	now := probes.Now()
	for _, function := range functions {
		g.endSampling(p, function, now, false)
	}
}

func (t *Tracer) endSampling(p *process, function uint16, now int64, exited bool) {
	s := p.sampler
	s.meters[function].off.End = now
	t.outageOf(p, function).End(t.functions[function].Row, now)
	t.reportGap(p, function, now)
	t.out.Estimates = s.estimator.End(t.out.Estimates, function, now, exited)
	s.sampled = slices.DeleteFunc(s.sampled, func(other uint16) bool { return other == function })
}

// reshape leaves in place the probes of the functions that are not sampled, after the given ones have changed sides.
func (g *governor) reshape(p *process, changed []uint16) {
	s := p.sampler
	for _, library := range p.probed {
		if slices.ContainsFunc(library.placements, func(placed placement) bool { return slices.Contains(changed, placed.entry.Value) }) {
			g.attach(p, &library.steady, library.probes(func(placed *placement) bool { return !s.isSampled(placed) }, 0))
		}
	}
	g.reshaped = true
}

func (t *Tracer) attach(p *process, a *attachment, wanted []probe) {
	if err := a.set(wanted); err != nil && !gone(err) {
		t.out.Losses = append(t.out.Losses, trace.Loss{Time: probes.Now(), Cause: "probes could not be placed: " + err.Error(), Count: 1})
	}
}

// A cycle is one clock window and one full window.
type cycle struct {
	processes []*process
	// toggling is how long placing and removing the probes took.
	toggling float64
}

// sample opens the windows. The caller then drains the ring and calls evaluate.
func (g *governor) sample() *cycle {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	c := &cycle{}
	clocks := map[*process]*placement{}
	clockLength, fullLength := maxClock, minFull
	for _, p := range g.processes {
		s := p.sampler
		if s == nil || len(s.sampled) == 0 {
			continue
		}
		c.processes = append(c.processes, p)
		clock, rate, ok := s.bestClock()
		if !ok {
			s.window, fullLength = budget.NewWindow(0), max(fullLength, maxFull/2)
			continue
		}
		clocks[p] = s.meters[clock].placed
		fee := g.fees.ofTick(clocks[p])
		s.window = budget.NewWindow(fee)
		s.window.ClockFunction = clock
		clockLength = min(clockLength, time.Duration(clockCost/(fee*s.last.Unprobed(rate))))
		fullLength = max(fullLength, time.Duration(beats/rate))
	}
	if len(clocks) > 0 {
		span := g.open(c, max(clockLength, minClock), probeTick, func(p *process, placed *placement) bool { return clocks[p] == placed })
		for p := range clocks {
			p.sampler.window.Clock = span
		}
	}
	span := g.open(c, min(fullLength, maxFull), 0, func(p *process, placed *placement) bool { return p.sampler.isSampled(placed) })
	for _, p := range c.processes {
		p.sampler.window.Full = span
		for _, function := range p.sampler.sampled {
			g.reportGap(p, function, span.Start)
			m := p.sampler.meters[function]
			m.window, m.reported = span, span.End
		}
	}
	return c
}

func (s *sampler) bestClock() (function uint16, rate float64, ok bool) {
	if s.last == nil {
		return 0, 0, false
	}
	// A poll's rate follows the probes' cost, not the job's progress, so it can only be its own clock.
	sampled := func(function uint16) bool { return s.meters[function].isSampled() }
	if function, rate, ok = s.last.BestClock(func(f uint16) bool { return sampled(f) && !s.meters[f].placed.row.Polls }); ok {
		return function, rate, true
	}
	return s.last.BestClock(sampled)
}

// open probes the chosen functions for a while. It holds the mutex throughout, for a few milliseconds.
func (g *governor) open(c *cycle, length time.Duration, flags uint8, chosen func(*process, *placement) bool) budget.Span {
	began := probes.Now()
	for _, p := range c.processes {
		for _, library := range p.probed {
			wanted := library.probes(func(placed *placement) bool { return chosen(p, placed) }, flags|probeWindowed)
			g.attach(p, &library.windowed, wanted)
			c.toggling += g.fees.removal * float64(len(wanted))
		}
	}
	span := budget.Span{Start: probes.Now()}
	g.setEdge(bpf.CallsEdgeEDGE_WINDOW, span.Start)
	// Go's timers are too coarse for this. A signal only makes the window shorter.
	_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(length))), nil)
	span.End = probes.Now()
	g.setEdge(bpf.CallsEdgeEDGE_WINDOW, math.MaxInt64)
	for _, p := range c.processes {
		for _, library := range p.probed {
			library.windowed.clear()
		}
	}
	// Removing a probe is the same work as placing it, though done in the background.
	c.toggling += 2 * float64(span.Start-began)
	return span
}

// evaluate turns the windows of a cycle into estimates, and plans the next.
func (g *governor) evaluate(c *cycle) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	pause := minPause
	for _, p := range c.processes {
		s := p.sampler
		w := s.window
		if s.window, s.last = nil, w; len(s.sampled) == 0 {
			continue // It has exited.
		}
		g.out.Estimates = s.estimator.Add(g.out.Estimates, w)
		cost := c.toggling + w.Cost()
		s.account.Pay(cost)
		pause = max(pause, s.account.Pause(cost))
		loads := make([]budget.Load, len(s.sampled))
		for i, function := range s.sampled {
			loads[i] = budget.Load{Function: function, Share: w.Load(function)}
		}
		if restored := s.account.Review(probes.Now(), loads); len(restored) > 0 && p.ended == 0 {
			g.restore(p, restored)
		}
	}
	// A random pause keeps the windows from falling in step with the job.
	g.nextWindow = probes.Now() + int64(float64(pause)*(0.7+0.6*rand.Float64())) - int64(pollPeriod)/2
}
