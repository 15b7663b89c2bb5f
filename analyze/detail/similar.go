package detail

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

// A StepLane is a row of [Steps]: one process, or some similar ranks.
type StepLane struct {
	Group
	Selected bool `json:"selected"`
	// Cluster is set in the first lane of a cluster that can be folded, to its lowest rank.
	Cluster *int32 `json:"cluster,omitempty"`
}

// Up to fewRanks, each has a lane of its own.
const fewRanks = 10

// clusters gives those of the whole history, so that lanes hold still under a zoom.
func (s *snapshot) clusters(ctx context.Context) ([]analyze.Cluster, error) {
	if known := s.index.similar.Load(); known != nil {
		return *known, nil
	}
	c, err := s.plan(s.rangeOf(analyze.Selection{}), never).count(ctx, analyze.Selection{})
	if err != nil {
		return nil, err
	}
	r := c.summary.Report()
	if r.FindClusters(); s.finished {
		s.index.similar.Store(new(r.Clusters))
	}
	return r.Clusters, nil
}

// foldSimilar gives each cluster a lane, and each member of an unfolded one. Selected ranks leave a cluster that
// also has others. Where that makes more than about most lanes, neighbours share one.
func (l *lens) foldSimilar(processes map[trace.ProcessID]bool, clusters []analyze.Cluster, unfolded []int32, most int) ([]StepLane, map[trace.ProcessID]int32) {
	type set struct {
		processes []trace.ProcessID
		cluster   *int32
		isFolded  bool
	}
	clusterOf := map[rankID]int{}
	for i, cluster := range clusters {
		for _, rank := range cluster.Ranks {
			if len(processes) > fewRanks {
				clusterOf[rankID{cluster.World, rank}] = i
			}
		}
	}
	// The processes of no cluster come last.
	members := make([][]trace.ProcessID, len(clusters)+1)
	for _, id := range slices.SortedFunc(maps.Keys(processes), l.compareProcesses) {
		at := len(clusters)
		if m := l.members[id]; m.Rank != nil {
			if found, ok := clusterOf[rankID{m.World, *m.Rank}]; ok {
				at = found
			}
		}
		members[at] = append(members[at], id)
	}
	var sets []set
	for i, all := range members {
		if i == len(clusters) || len(all) < 2 {
			sets = append(sets, set{processes: all})
			continue
		}
		label := &clusters[i].Ranks[0]
		others := slices.DeleteFunc(slices.Clone(all), func(id trace.ProcessID) bool { return l.members[id].Selected })
		isFolded := !slices.Contains(unfolded, *label)
		if len(others) == 0 || !isFolded && len(all) <= most {
			sets = append(sets, set{all, label, isFolded})
			continue
		}
		selected := slices.DeleteFunc(all, func(id trace.ProcessID) bool { return !l.members[id].Selected })
		sets = append(sets, set{processes: selected}, set{others, label, isFolded})
	}
	// Each set that is not folded gets an even share of the lanes, and the small ones leave theirs to the rest.
	var open []int
	for _, s := range sets {
		if s.isFolded {
			most--
		} else {
			open = append(open, len(s.processes))
		}
	}
	slices.Sort(open)
	for len(open) > 1 && open[0]*len(open) <= most {
		most, open = most-open[0], open[1:]
	}
	share := max(most/len(open), 1)

	y, lanes := &layout{byProcess: map[trace.ProcessID]int32{}}, []StepLane{}
	for _, s := range sets {
		size := (len(s.processes) + share - 1) / share
		if s.isFolded {
			size = len(s.processes)
		}
		for some := range slices.Chunk(s.processes, max(size, 1)) {
			y.addLane(l, some)
			lane := &y.lanes[len(y.lanes)-1]
			lanes, s.cluster = append(lanes, StepLane{lane.Group, lane.Selected, s.cluster}), nil
		}
	}
	return lanes, y.byProcess
}

func (l *lens) compareProcesses(a, b trace.ProcessID) int {
	return cmp.Or(l.members[a].Compare(l.members[b].Who), cmp.Compare(a, b))
}
