package trace

import (
	"sort"
	"strings"
)

// A Node is one tracer's part in a history that joins several. Its times are on the joined clock.
type Node struct {
	// Name is the host's. A second tracer on a host has "#2" after it.
	Name string
	// Start and End bound what has been heard from it.
	Start, End int64
	// Finished is set once its tracer has ended in order, and Stale while a live one is overdue.
	Finished, Stale bool

	// Ahead is how far its wall clock was ahead of the joined clock at its Start, and Drift how fast it gains.
	Ahead int64
	Drift float64
	// Proven says that Doubts are bounds. Otherwise they are estimates.
	Proven bool
	// Doubts are in time order. It has none if nothing ties its clock to the others.
	Doubts []Doubt
}

// A Doubt is how far a node's times may be off, from Since until the next one.
type Doubt struct{ Since, Nanoseconds int64 }

// DoubtAt gives how far the node's times may be off at a moment, or Unknown.
func (n *Node) DoubtAt(time int64) int64 {
	if len(n.Doubts) == 0 {
		return Unknown
	}
	after := sort.Search(len(n.Doubts), func(i int) bool { return n.Doubts[i].Since > time })
	return n.Doubts[max(after-1, 0)].Nanoseconds
}

// In a joined history a process's ID has its top bit set, and its node in place of the high bits of its start time.
const (
	joinedBit = 1 << 63
	nodeShift = 46
	// MaxNodes is the most nodes that a history joins.
	MaxNodes = joinedBit >> nodeShift
)

// OnNode gives the ID that a process has in a joined history, in which nodes are numbered from 0. It keeps 0 as none.
func (id ProcessID) OnNode(node int) ProcessID {
	if id == 0 {
		return 0
	}
	return joinedBit | ProcessID(node)<<nodeShift | id&(1<<nodeShift-1)
}

// Node numbers the process's node. It is 0 in the history of a single node.
func (id ProcessID) Node() int {
	if id&joinedBit == 0 {
		return 0
	}
	return int(id &^ joinedBit >> nodeShift)
}

// OnHost gives the ID that a component has in a joined history. It keeps the empty one as none.
func OnHost(host, component string) string {
	if component == "" {
		return ""
	}
	return host + ":" + component
}

// Host is the name of the node's host.
func (n *Node) Host() string {
	host, _, _ := strings.Cut(n.Name, "#")
	return host
}

// Holds reports whether a component of a joined history is on the node's host.
func (n *Node) Holds(component string) bool {
	rest, found := strings.CutPrefix(component, n.Host())
	return found && strings.HasPrefix(rest, ":")
}

// A Sum stands for like events of a node that does not send each one.
type Sum struct {
	// Last is the last of them.
	Last Event
	// Bytes leaves out those that are unknown, and Duration adds up [Event.OwnTime].
	Count, Bytes, Duration int64
}
