package findings

import (
	"math"

	"github.com/dmbpf/dmbpf/trace"
)

// SetNodes describes the nodes of a joined history. The detector keeps the list, and does not change it.
func (d *Detector) SetNodes(nodes []trace.Node) { d.nodes = nodes }

// doubt is how far two threads' times may be off against each other at a moment. No shorter wait between them counts.
func (d *Detector) doubt(a, b *thread, time int64) int64 {
	one, other := a.owner.Node(), b.owner.Node()
	if one == other {
		return 0
	}
	const unbounded = math.MaxInt64 / 4
	var doubt int64
	for _, node := range [...]int{one, other} {
		if node >= len(d.nodes) || len(d.nodes[node].Doubts) == 0 {
			return unbounded
		}
		doubt += d.nodes[node].DoubtAt(time)
	}
	return doubt
}

// isSilent reports whether nothing is known any more of the node that a process ran on.
func (d *Detector) isSilent(p *process) bool {
	node := p.ID.Node()
	return node < len(d.nodes) && p.End == 0 && d.now-d.nodes[node].End > staleAfter/2
}
