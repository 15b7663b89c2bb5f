package calls

import (
	"slices"
	"time"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/trace"
)

// settling is how long the old probes of a process may take to go.
const settling = int64(5 * time.Millisecond)

// A governor samples the hot functions of processes that are over budget. It
// really removes their probes, since one that returns early still pays the trap,
// and puts them back for short windows that all those processes share.
type governor struct {
	*Tracer
	nextWindow int64
	// countsLeft is how many windows only count a clock before the next sees all calls.
	countsLeft int
	turn       int
	// owed is the part of the pauses that has been put off.
	owed int64
	// worked is the tracer's CPU time at the last opening.
	worked int64
	// lingering is true while functions that were just shed still have their exit probes.
	lingering bool
}

// govern runs after each drain.
func (g *governor) govern() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	sampling := false
	for _, p := range g.processes {
		if p.sampler == nil {
			continue
		}
		if shed := p.sampler.charge(probes.Now()); len(shed) > 0 {
			g.shed(p, shed)
		}
		sampling = sampling || len(p.sampler.sampled) > 0
	}
	if !sampling {
		g.nextWindow, g.owed = forEver, 0
	}
}

// reportGaps adds the gaps that are still open to the history, which must have them before the events beside them.
func (g *governor) reportGaps() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	now := probes.Now()
	for _, p := range g.processes {
		if p.sampler == nil {
			continue
		}
		for _, function := range p.sampler.sampled {
			if now-p.sampler.meters[function].reported >= straggle*9/10 {
				g.reportGap(p, function, now)
			}
		}
	}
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
		s.meters[function].off.End, s.exposed = forEver, s.exposed || g.functions[function].Nests
		g.outageOf(p, function).Begin(g.functions[function].Row)
	}
	g.keepExits(p)
	g.reshape(p, functions)
	now := probes.Now()
	for _, function := range functions {
		m := s.meters[function]
		m.off.Start, m.reported = now, now
		s.estimator.Begin(function, g.functions[function].op, now)
	}
	s.sampled = append(s.sampled, functions...)
	g.nextWindow, g.countsLeft = now+settling, 0
}

// keepExits lets the calls that are under way be seen to end, until the next window closes.
// Otherwise the kernel could take a thread's next call for a part of its last.
func (g *governor) keepExits(p *process) {
	for _, library := range p.probed {
		g.attach(&library.windowed, slices.DeleteFunc(library.probes(p.sampler.isSampled, 0), probe.isEntry))
	}
	g.lingering = true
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
	s.meters[function].off.End, p.layers[t.functions[function].api].restored = now, now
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
			g.attach(&library.steady, library.probes(func(placed *placement) bool { return !s.isSampled(placed) }, 0))
		}
	}
}

func (t *Tracer) attach(a *attachment, wanted []probe) {
	if err := a.set(wanted); err != nil && !gone(err) {
		t.out.Losses = append(t.out.Losses, trace.Loss{Time: probes.Now(), Cause: "probes could not be placed: " + err.Error(), Count: 1})
	}
}
