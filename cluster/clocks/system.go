package clocks

import "slices"

// A system is a set of conditions of the form x[to] ≥ x[from] + least.
type system struct {
	// forward is indexed by from. Backward has the same conditions on −x, and so is indexed by to.
	forward, backward [][]edge
}

type edge struct {
	to    int
	least float64
}

func newSystem(unknowns int) *system {
	return &system{make([][]edge, unknowns), make([][]edge, unknowns)}
}

func (s *system) require(from, to int, least float64) {
	s.forward[from] = append(s.forward[from], edge{to, least})
	s.backward[to] = append(s.backward[to], edge{from, least})
}

// enclose gives the least solution that is at least floor, and the greatest that is at most −floor.
// It is not ok if there is none.
func (s *system) enclose(floor []float64) (least, greatest []float64, ok bool) {
	least, greatest = slices.Clone(floor), slices.Clone(floor)
	ok = raise(s.forward, least) && raise(s.backward, greatest)
	for i := range greatest {
		greatest[i] = -greatest[i]
	}
	return least, greatest, ok
}

// raise is Bellman and Ford's search for longest paths, with a queue. It fails on a cycle that would raise x without end.
func raise(edges [][]edge, x []float64) bool {
	const rounding = 0.01
	queue, queued, causes := make([]int, len(x)), make([]bool, len(x)), make([]int, len(x))
	for i := range x {
		queue[i], queued[i], causes[i] = i, true, -1
	}
	for steps := 1; len(queue) > 0; steps++ {
		from := queue[0]
		queue, queued[from] = queue[1:], false
		for _, e := range edges[from] {
			if x[from]+e.least > x[e.to]+rounding {
				if x[e.to], causes[e.to] = x[from]+e.least, from; !queued[e.to] {
					queue, queued[e.to] = append(queue, e.to), true
				}
			}
		}
		if steps%len(x) == 0 && hasCycle(causes) {
			return false
		}
	}
	return true
}

func hasCycle(next []int) bool {
	walks := make([]int, len(next))
	for start := range next {
		at := start
		for ; at >= 0 && walks[at] == 0; at = next[at] {
			walks[at] = start + 1
		}
		if at >= 0 && walks[at] == start+1 {
			return true
		}
	}
	return false
}
