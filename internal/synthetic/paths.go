package synthetic

import (
	"fmt"

	"github.com/dmbpf/dmbpf/trace"
)

const (
	// The program is module 0, and each library lies below those before it.
	modules         = 16
	moduleFunctions = 200
	// A stack has from shallowest to deepest frames.
	shallowest, deepest = 20, 60
)

// A frame is one step of a stack.
type frame struct {
	path   trace.PathID
	module int
}

// describePaths grows each stack out of an earlier one, and ends it in every traced function.
func (p *player) describePaths() {
	if p.Stacks == 0 {
		return
	}
	firstSite := trace.SiteID(len(functions))
	for i := range modules * moduleFunctions {
		site := trace.Site{ID: firstSite + trace.SiteID(i), File: "/opt/job/bin/job", Offset: 0x100000 + 0x80*uint64(i), Function: "main"}
		if module := i / moduleFunctions; module > 0 {
			site.File = fmt.Sprintf("/opt/job/lib/liblayer%d.so", module)
		}
		if i > 0 {
			site.Function = fmt.Sprintf("layer%d::routine%d()", i/moduleFunctions, i%moduleFunctions)
		}
		p.batch.Sites = append(p.batch.Sites, site)
	}
	stacks := [][]frame{{{path: p.addPath(0, firstSite)}}}
	for range p.Stacks {
		earlier := stacks[p.random.IntN(len(stacks))]
		depth := shallowest + p.random.IntN(deepest-shallowest+1)
		stack := append([]frame{}, earlier[:1+p.random.IntN(min(len(earlier), depth-1))]...)
		for len(stack) < depth {
			caller := stack[len(stack)-1]
			module := p.moduleCalledBy(caller.module)
			site := firstSite + trace.SiteID(module*moduleFunctions+1+p.random.IntN(moduleFunctions-1))
			stack = append(stack, frame{p.addPath(caller.path, site), module})
		}
		var leaves [len(functions)]trace.PathID
		for op := irecv; int(op) < len(functions); op++ {
			leaves[op] = p.addPath(stack[depth-1].path, trace.SiteID(op))
		}
		stacks, p.paths = append(stacks, stack), append(p.paths, leaves)
	}
}

// moduleCalledBy mostly stays in a module or goes a little down, and now and then calls back.
func (p *player) moduleCalledBy(module int) int {
	switch chance := p.random.IntN(100); {
	case chance < 75:
		return module
	case chance < 96:
		return min(module+1+p.random.IntN(3), modules-1)
	}
	return p.random.IntN(module + 1)
}

func (p *player) addPath(caller trace.PathID, site trace.SiteID) trace.PathID {
	id := trace.PathID(len(p.batch.Paths) + 1)
	p.batch.Paths = append(p.batch.Paths, trace.Path{ID: id, Caller: caller, Site: site, Observed: true})
	return id
}

// pathTo gives the path of a call in this step, or 0.
func (p *player) pathTo(op trace.OpID) trace.PathID {
	if p.Stacks == 0 {
		return 0
	}
	return p.paths[p.step%p.Stacks][op]
}
