package findings

import (
	"maps"
	"slices"
	"strings"

	"github.com/dmbpf/dmbpf/trace"
)

const (
	// A call counts as stuck after stuckAfter, and one that began before the trace after two looks at it.
	stuckAfter = 2 * second
	twoLooks   = 900 * millisecond
	// A rank that has slept for asleepAfter while others wait for it is not going to come.
	asleepAfter = 5 * second
)

// A node is a rank in the graph of who waits for whom.
type node struct {
	*process
	// rows are set if it stands in a call that needs other ranks, and known is for how long.
	rows  []trace.Standing
	known interval
	// calling is the function that it stands in, whether or not that needs others.
	calling trace.OpID
	// needs are the ranks that it waits for. With anyOne, each of them alone can release it.
	needs  []int32
	anyOne bool
	// behind is set if it waits on the GPU for an NCCL collective.
	behind *enqueued
	// stuck is set if nothing will move it.
	stuck bool
}

// A waitGraph holds the traced ranks of one job.
type waitGraph struct {
	*Detector
	nodes map[int32]*node
	// world is every rank that is known to exist.
	world []int32
}

func (d *Detector) newWaitGraph(j *job) *waitGraph {
	g := &waitGraph{Detector: d, nodes: map[int32]*node{}}
	size := int32(0)
	for rank, p := range j.ranks() {
		if size = max(size, rank+1); d.isSilent(p) {
			continue
		}
		n := &node{process: p}
		if t := d.standingThread(p); t != nil {
			n.known, _ = d.stands(t)
			n.rows, n.calling = t.standing.rows, t.standing.rows[0].Op
		}
		g.nodes[rank] = n
	}
	for id := range j.comms {
		if row := d.comms[id]; len(row.Members) > 0 {
			size = max(size, slices.Max(row.Members)+1)
		}
	}
	for rank := range min(size, int32(len(g.nodes))+maxCollectives) {
		g.world = append(g.world, rank)
	}
	for _, n := range g.nodes {
		if n.rows != nil {
			g.link(n)
		}
	}
	for _, n := range g.nodes {
		if n.rows != nil && n.needs == nil && !g.gathers(n) {
			n.rows = nil
		}
	}
	return g
}

func (g *waitGraph) habit(n *node) habit { return g.functions[n.calling].habit }

// gathers reports whether a rank stands in a collective.
func (g *waitGraph) gathers(n *node) bool {
	h := g.habit(n)
	return n.rows[0].Role == trace.Collective || h == forCommunicator || h == finalizes || h == forEveryone || h == forRoot || h == rootForEveryone
}

func (g *waitGraph) members(id trace.CommID) []int32 {
	if members := g.comms[id].Members; len(members) > 0 {
		return members
	}
	return g.world
}

// link finds the ranks that a standing rank needs.
func (g *waitGraph) link(n *node) {
	f := g.functions[n.calling]
	if !f.communicates || f.nccl {
		g.linkGPU(n)
		return
	}
	need := func(ranks ...int32) {
		n.needs = append(n.needs, slices.DeleteFunc(slices.Clone(ranks), func(rank int32) bool { return rank == n.Rank && len(ranks) > 1 })...)
	}
	for _, row := range n.rows {
		exchanges := row.Role == trace.Send || row.Role == trace.Receive || row.Role == trace.PostReceive || f.habit == probes
		switch {
		case row.Role == trace.Collective || g.gathers(n):
			for _, rank := range g.members(row.Comm) {
				if other := g.nodes[rank]; other == nil || !g.together(n, other, row.Comm) {
					need(rank)
				}
			}
			// Any rank that is elsewhere may be no member at all.
			n.anyOne = n.anyOne || len(g.comms[row.Comm].Members) == 0 && f.habit != finalizes
		case exchanges && row.Peer >= 0:
			if !g.underWay(n, row) {
				need(row.Peer)
			}
		case exchanges && row.Peer != trace.None, f.habit == completes && row.Role == trace.Call:
			need(g.members(row.Comm)...)
			n.anyOne = true
		}
	}
	n.anyOne = n.anyOne || strings.HasSuffix(f.name, "any") || strings.HasSuffix(f.name, "some")
	slices.Sort(n.needs)
	n.needs = slices.Compact(n.needs)
}

// together reports whether another rank may stand in the same collective.
func (g *waitGraph) together(n, other *node, id trace.CommID) bool {
	return slices.ContainsFunc(other.rows, func(row trace.Standing) bool {
		return (row.Op == n.calling || row.Role == trace.Collective && (g.habit(n) == completes || g.habit(other) == completes)) &&
			(row.Comm == id || row.Comm == 0 || id == 0)
	})
}

// underWay reports whether the peer stands at the other end of the same message, which is then only long.
func (g *waitGraph) underWay(n *node, own trace.Standing) bool {
	peer := g.nodes[own.Peer]
	return peer != nil && slices.ContainsFunc(peer.rows, func(row trace.Standing) bool {
		return (row.Role == trace.Send) != (own.Role == trace.Send) && row.Role != trace.Collective && row.Role != trace.Call &&
			(row.Peer == n.Rank || row.Peer == trace.Any) && row.Comm == own.Comm && (row.Tag == own.Tag || row.Tag < 0 || own.Tag < 0)
	})
}

// linkGPU finds the ranks that have enqueued fewer NCCL collectives than one that waits for its GPU.
func (g *waitGraph) linkGPU(n *node) {
	whole := func(p *process) bool { return p.FromBirth && g.from <= p.Start && !g.blind(p, p.Start, g.now) }
	if !whole(n.process) {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(n.enqueued)) {
		for rank, other := range g.nodes {
			if theirs := other.enqueued[id]; theirs != nil && theirs.count < n.enqueued[id].count && whole(other.process) {
				n.needs, n.behind = append(n.needs, rank), n.enqueued[id]
			}
		}
	}
	slices.Sort(n.needs)
}

// long reports whether a rank has stood for long enough to be called stuck.
func (n *node) long() bool {
	return n.rows != nil && (n.known.end-n.known.start >= stuckAfter || n.rows[0].Since == trace.Unknown && n.known.end-n.known.start >= twoLooks)
}

// gone reports whether a rank had exited when the others were last seen waiting.
func (n *node) gone() bool {
	return n.calling == 0 && n.End != 0 && n.End < n.job.surveyed-twoLooks
}

// sleeps reports whether a rank has been asleep outside every call for long, or ever since the trace began.
func (n *node) sleeps() bool {
	start := max(n.asleep.start, n.last)
	slept := min(n.asleep.end, n.job.surveyed) - start
	return n.calling == 0 && len(n.gpus) == 0 && n.asleep.end >= min(n.sampled, n.job.surveyed) &&
		(slept >= asleepAfter || !n.FromBirth && n.last == 0 && start-n.Start < second && slept >= stuckAfter)
}

// markStuck takes every rank for stuck that may be, and then frees those that a free rank can release.
func (g *waitGraph) markStuck() {
	for _, n := range g.nodes {
		n.stuck = n.long() || n.gone() || n.sleeps()
	}
	isStuck := func(rank int32) bool { return g.nodes[rank] != nil && g.nodes[rank].stuck }
	isFree := func(rank int32) bool { return !isStuck(rank) }
	for changed := true; changed; {
		changed = false
		for _, n := range g.nodes {
			// A rank in MPI_Finalize is never going to send again.
			if n.stuck && n.rows != nil && g.habit(n) != finalizes &&
				(!slices.ContainsFunc(n.needs, isStuck) || n.anyOne && slices.ContainsFunc(n.needs, isFree)) {
				n.stuck, changed = false, true
			}
		}
	}
}

// sorted gives the nodes that meet a condition, by rank.
func (g *waitGraph) sorted(meets func(*node) bool) (nodes []*node) {
	for _, rank := range slices.Sorted(maps.Keys(g.nodes)) {
		if meets(g.nodes[rank]) {
			nodes = append(nodes, g.nodes[rank])
		}
	}
	return nodes
}

// cycle finds stuck ranks of which each waits for a message from or to the next.
func (g *waitGraph) cycle() []*node {
	exchanges := func(n *node) bool { return n != nil && n.stuck && n.rows != nil && !n.anyOne && !g.gathers(n) }
	visited := map[*node]bool{}
	for _, n := range g.sorted(exchanges) {
		var path []*node
		for n != nil && !visited[n] {
			visited[n], path = true, append(path, n)
			next := slices.IndexFunc(n.needs, func(rank int32) bool { return exchanges(g.nodes[rank]) })
			if n = nil; next >= 0 {
				n = g.nodes[path[len(path)-1].needs[next]]
			}
		}
		if at := slices.Index(path, n); at >= 0 {
			return path[at:]
		}
	}
	return nil
}
