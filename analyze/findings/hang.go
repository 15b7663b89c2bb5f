package findings

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dmbpf/dmbpf/trace"
)

// mostGroups of ranks that stand alike are listed as evidence.
const mostGroups = 8

// hang has a hang if some ranks can never go on, and else a stall if some have long waited for one that is busy.
func (d *Detector) hang(j *job) []Finding {
	if j.surveyed == 0 {
		return nil
	}
	g := d.newWaitGraph(j)
	g.markStuck()
	waits := func(n *node) bool { return n.long() && g.habit(n) != finalizes }
	kind, waiters := Hang, g.sorted(func(n *node) bool { return waits(n) && n.stuck })
	if len(waiters) == 0 {
		kind, waiters = Stall, g.sorted(waits)
	}
	if len(waiters) == 0 {
		return nil
	}
	longest := slices.MinFunc(waiters, func(a, b *node) int { return cmp.Compare(a.known.start, b.known.start) })
	f := Finding{
		Kind: kind, Seconds: seconds(longest.known.end - longest.known.start), From: longest.known.start, To: longest.known.end,
		Witness: longest.ID,
	}
	most := g.groups(waiters)[0]
	f.Op, f.Site = g.name(g.placeOf(most[0]).op), g.placeOf(most[0]).site
	culprits := g.explain(&f, waiters, most)
	if len(culprits) > 0 {
		f.Culprit = culprits[0].ID
	}
	involved := g.sorted(func(n *node) bool { return slices.Contains(waiters, n) || slices.Contains(culprits, n) })
	f.Ranks, f.Evidence = ranksOf(processesOf(involved)...), g.evidence(involved)
	return []Finding{f}
}

func processesOf(nodes []*node) (processes []*process) {
	for _, n := range nodes {
		processes = append(processes, n.process)
	}
	return processes
}

// explain words a finding, and returns the ranks at the root of it. The greatest group of waiters is most.
func (g *waitGraph) explain(f *Finding, waiters, most []*node) (culprits []*node) {
	needed := map[int32]bool{}
	for _, n := range waiters {
		for _, rank := range n.needs {
			needed[rank] = true
		}
	}
	wait := subject(processesOf(most), "waits", "wait") + " in " + f.Op
	roots := g.sorted(func(n *node) bool {
		return needed[n.Rank] && !slices.Contains(waiters, n) && (n.stuck || f.Kind == Stall)
	})
	if len(roots) > 0 {
		roots = g.groups(roots)[0]
		f.Text = wait + ", while " + g.describe(roots)
		f.Advice = fmt.Sprintf("Find why it skipped the matching call, or where it is now: `gdb -p %d -batch -ex bt`.", roots[0].ID.PID())
		if roots[0].gone() {
			f.Advice = "Look in its output for why it ended early."
		}
		return roots
	}
	if f.Kind == Stall {
		f.Text = wait + ", and no traced rank is missing"
		f.Advice = "Trace the job's other nodes, and check the network."
		return nil
	}
	if cycle := g.cycle(); cycle != nil {
		var order []string
		for _, n := range append(cycle[:min(len(cycle), mostGroups):min(len(cycle), mostGroups)], cycle[0]) {
			order = append(order, strconv.Itoa(int(n.Rank)))
		}
		if len(cycle) > mostGroups {
			order = slices.Insert(order, mostGroups, "…")
		}
		f.Op, f.Site = g.name(g.placeOf(cycle[0]).op), g.placeOf(cycle[0]).site
		f.Text = fmt.Sprintf("deadlock: a cycle of waits in %s, %s", f.Op, strings.Join(order, " → "))
		f.Advice = "Check the peers and tags, and let one rank go first: use MPI_Sendrecv or nonblocking calls."
		return cycle
	}
	odd := slices.DeleteFunc(slices.Clone(waiters), func(n *node) bool { return slices.Contains(most, n) })
	if len(odd) == 0 || !g.gathers(most[0]) && most[0].behind == nil {
		f.Text = fmt.Sprintf("deadlock: %s wait for each other, in %s", names(processesOf(waiters)...), f.Op)
		f.Advice = "Check that each receive has a send with the same peer, tag and communicator."
		return nil
	}
	f.Text = fmt.Sprintf("mismatched calls: %s, but %s in %s", wait, subject(processesOf(odd), "is", "are"), g.name(g.placeOf(odd[0]).op))
	f.Advice = "Make every member of the communicator call the same collectives in the same order."
	if len(odd) >= len(most) {
		return nil // There is no telling which side is wrong.
	}
	return odd
}

// placeOf gives the call that a rank waits for the end of.
func (g *waitGraph) placeOf(n *node) place {
	if n.behind != nil {
		return n.behind.last
	}
	return place{n.rows[0].Site, n.calling}
}

// groups joins the ranks that stand alike, the greatest group first.
func (g *waitGraph) groups(nodes []*node) (groups [][]*node) {
	type likeness struct {
		op           trace.OpID
		comm         trace.CommID
		gone, sleeps bool
	}
	places := map[likeness]int{}
	for _, n := range nodes {
		key := likeness{op: n.calling, gone: n.gone(), sleeps: n.sleeps()}
		if n.rows != nil {
			key.comm = n.rows[0].Comm
		}
		if _, known := places[key]; !known {
			places[key], groups = len(groups), append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], n)
	}
	slices.SortStableFunc(groups, func(a, b []*node) int { return len(b) - len(a) })
	return groups
}

// describe says where a group of ranks is.
func (g *waitGraph) describe(group []*node) string {
	switch n, processes := group[0], processesOf(group); {
	case n.gone():
		return subject(processes, "has", "have") + " exited"
	case n.sleeps():
		return subject(processes, "sleeps", "sleep") + " outside any traced call"
	case n.calling == 0:
		return subject(processes, "is", "are") + " in no long call"
	default:
		return subject(processes, "is", "are") + " in " + g.name(n.calling)
	}
}

func (g *waitGraph) evidence(nodes []*node) (lines []string) {
	for _, group := range g.groups(nodes) {
		size := len(group)
		if group[0].rows != nil && !group[0].anyOne && !g.gathers(group[0]) && group[0].behind == nil {
			size = 1 // Each has a peer of its own.
		}
		for part := range slices.Chunk(group, size) {
			lines = append(lines, g.describe(part)+g.detail(part[0]))
		}
	}
	if len(lines) > mostGroups {
		return append(lines[:mostGroups], fmt.Sprintf("and %d more", len(lines)-mostGroups))
	}
	return lines
}

func (g *waitGraph) detail(n *node) (text string) {
	if n.rows == nil {
		return ""
	}
	row := n.rows[0]
	if name := g.comms[row.Comm].Name; name != "" {
		text += " on " + name
	}
	if row.Tag >= 0 && len(n.rows) == 1 && !g.gathers(n) {
		text += fmt.Sprintf(" with tag %d", row.Tag)
	}
	if text += " for "; row.Since == trace.Unknown {
		text += "at least "
	}
	text += duration(n.known.end - n.known.start)
	switch {
	case len(n.needs) == 0 || g.habit(n) == finalizes:
	case row.Peer == trace.Unknown && !g.gathers(n) && n.behind == nil:
		text += "; its peer is not known"
	case n.anyOne && !g.gathers(n):
		text += ", waiting for any of " + rankNames(n.needs)
	default:
		text += ", waiting for " + rankNames(n.needs)
	}
	if n.behind != nil {
		text += fmt.Sprintf(" to enqueue collective %d, %s", n.behind.count, g.name(n.behind.last.op))
	}
	return text
}
