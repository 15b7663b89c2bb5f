package calls

import (
	"slices"
	"time"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/probes/budget"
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
	// owed is the part of the pauses that has been put off, since the last shedding at shedAt.
	owed, shedAt int64
	// worked is the tracer's CPU time at the last opening.
	worked int64
	// repeating is true where the next opening takes the place of one that was disturbed.
	repeating bool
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
	s, began := p.sampler, probes.Now()
	for _, function := range functions {
		m, f := s.meters[function], &g.functions[function]
		m.off, m.reported, s.exposed = budget.Span{Start: began, End: forEver}, began, s.exposed || f.Nests
		g.outageOf(p, function).Begin(f.Row)
		s.estimator.Begin(function, f.op, began)
	}
	s.sampled = append(s.sampled, functions...)
	g.reshape(p, functions, forEver)
	// Removing the old probes is the same work as placing the new ones, though done in the background.
	work := 2 * (probes.Now() - began)
	s.estimator.Stalled(float64(work))
	g.nextWindow, g.countsLeft, g.owed, g.shedAt = began+work+settling, 0, 0, began
}

func (g *governor) restore(p *process, functions []uint16) {
	for _, function := range functions {
		p.sampler.meters[function].off.End = 0
	}
	g.reshape(p, functions, probes.Now())
	now := probes.Now()
	for _, function := range functions {
		g.endSampling(p, function, now, budget.Calmed)
	}
}

func (t *Tracer) endSampling(p *process, function uint16, now int64, why budget.Ending) {
	s := p.sampler
	s.meters[function].off.End, p.layers[t.functions[function].api].restored = now, now
	t.outageOf(p, function).End(t.functions[function].Row, now)
	t.reportGap(p, function, now)
	t.out.Estimates = s.estimator.End(t.out.Estimates, function, now, why)
	s.sampled = slices.DeleteFunc(s.sampled, func(other uint16) bool { return other == function })
}

// reshape leaves in place the probes of the functions that are not sampled, after the given ones have changed sides.
// The kernel is told first until when those were sampled, or it could take a thread's next call for a part of its last.
func (g *governor) reshape(p *process, changed []uint16, sampledUntil int64) {
	for _, function := range changed {
		if err := g.maps.Outages.Put(outageKey(p, function), sampledUntil); err != nil {
			g.out.Losses = append(g.out.Losses, trace.Loss{Time: probes.Now(), Cause: lossCauses[bpf.CallsLossLOSS_MAP_FULL], Count: 1})
		}
	}
	for _, library := range p.probed {
		for _, seldom := range []bool{false, true} {
			isChanged := func(placed placement) bool {
				return placed.isSeldom() == seldom && slices.Contains(changed, placed.entry.Value)
			}
			if slices.ContainsFunc(library.placements, isChanged) {
				g.noteUnplaced(library.placeExact(p, seldom))
			}
		}
	}
}

func outageKey(p *process, function uint16) bpf.CallsOutageKey {
	return bpf.CallsOutageKey{Process: uint64(p.id), Function: uint64(function)}
}

// endAllSampling is for a process that has been released.
func (t *Tracer) endAllSampling(p *process) {
	for len(p.sampler.sampled) > 0 {
		t.endSampling(p, p.sampler.sampled[0], p.ended, p.ending)
	}
	for function, m := range p.sampler.meters {
		if m.off.Start != 0 {
			_ = t.maps.Outages.Delete(outageKey(p, function)) // It is absent only if there was no room for it.
		}
	}
}

func (t *Tracer) noteUnplaced(err error) {
	if err != nil && !gone(err) {
		t.out.Losses = append(t.out.Losses, trace.Loss{Time: probes.Now(), Cause: "probes could not be placed: " + err.Error(), Count: 1})
	}
}
