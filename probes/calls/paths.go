package calls

import (
	"regexp"
	"slices"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/trace"
)

// maxPaths bounds the steps of all call paths of a history; calls along further ones have none.
const maxPaths = 1 << 20

// answer tells the kernel whether a context leads on to others.
func (t *Tracer) answer(key uint64, c *callContext) {
	var entry bpf.CallsContext
	_ = t.maps.Contexts.Lookup(key, &entry) // One that is missing starts afresh.
	entry.Split, entry.Answered = c.split, 1
	_ = t.maps.Contexts.Put(key, &entry) // The oldest makes room.
	c.answered = probes.Now()
}

// originAlong enters a chain's part in the application into the history.
func (t *Tracer) originAlong(p *process, c chain, observed bool) origin {
	hops := c.hops[c.site:]
	if c.whole {
		hops = t.withoutStartUp(p, hops)
	}
	if len(hops) == 0 {
		return origin{}
	}
	step := trace.Path{Cut: !c.whole}
	for i, h := range slices.Backward(hops) {
		// Only the outermost can be in code of no file, since unwinding ends there.
		if step.Site, step.Observed = t.siteAt(p, h.address), observed && i == 0; step.Site == 0 {
			continue
		}
		id, known := t.paths[step]
		if !known && len(t.paths) == maxPaths {
			return origin{site: t.siteAt(p, hops[0].address)}
		} else if !known {
			id = trace.PathID(len(t.paths) + 1)
			t.paths[step], step.ID = id, id
			t.out.Paths = append(t.out.Paths, step)
		}
		if i == 0 {
			return origin{step.Site, id}
		}
		step = trace.Path{Caller: id}
	}
	return origin{}
}

var cLibrary = regexp.MustCompile(`^lib(c|pthread)[-.]`)

// withoutStartUp leaves out the frames that every thread has before its first function.
func (t *Tracer) withoutStartUp(p *process, hops []hop) []hop {
	for outermost := true; len(hops) > 1; outermost = false {
		m, _ := t.codeAt(p, hops[len(hops)-1].address)
		if !outermost && (m.file == nil || !m.file.isLibc) {
			break
		}
		hops = hops[:len(hops)-1]
	}
	return hops
}
