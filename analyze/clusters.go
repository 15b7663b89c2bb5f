package analyze

import (
	"maps"
	"math"
	"slices"

	"github.com/dmbpf/dmbpf/analyze/findings"
)

// A Cluster is a set of ranks that behave alike. Its lowest rank is its label,
// so labels hold still as a history grows.
type Cluster struct {
	World int     `json:"world,omitempty"`
	Ranks []int32 `json:"ranks"`
	// Share is the mean of their shares of time in calls, and Op the function that takes most of the first one's.
	Share float64 `json:"share"`
	Op    string  `json:"op"`
}

const (
	// Ranks are alike if they divide their time among functions in the same way but for
	// alikeTime of it, and their calls and bytes of each function but for alikeVolume.
	alikeTime   = 0.15
	alikeVolume = 0.25
	// Past maxClusters a rank joins the nearest, however far.
	maxClusters = 16
)

// A behaviour holds a rank's figures by function.
type behaviour map[Function]figures

type figures struct{ share, count, bytes float64 }

// distance is below 1 between ranks that are alike.
func (b behaviour) distance(other behaviour) float64 {
	var apart, both figures
	add := func(x, y figures) {
		apart = figures{apart.share + math.Abs(x.share-y.share), apart.count + math.Abs(x.count-y.count), apart.bytes + math.Abs(x.bytes-y.bytes)}
		both = figures{0, both.count + max(x.count, y.count), both.bytes + max(x.bytes, y.bytes)}
	}
	for f, own := range b {
		add(own, other[f])
	}
	for f, theirs := range other {
		if _, shared := b[f]; !shared {
			add(figures{}, theirs)
		}
	}
	return max(apart.share/alikeTime, apart.count/max(both.count, 1)/alikeVolume, apart.bytes/max(both.bytes, 1)/alikeVolume)
}

func (b behaviour) busiest() (op string) {
	most := 0.0
	for _, f := range slices.SortedFunc(maps.Keys(b), Function.compare) {
		if b[f].share > most {
			op, most = f.Op, b[f].share
		}
	}
	return op
}

// clusterTable reads the calls and ranks that other tables have reported.
type clusterTable struct{}

func (clusterTable) report(_ *view, r *Report) { r.FindClusters() }

// FindClusters fills in the clusters, which a report made of totals lacks.
func (r *Report) FindClusters() {
	type identity struct {
		world, pid int
		rank       int32
	}
	calls := map[identity][]*Call{}
	for i, call := range r.Calls {
		if call.Rank != nil {
			key := identity{call.World, call.PID, *call.Rank}
			calls[key] = append(calls[key], &r.Calls[i])
		}
	}
	r.Clusters = []Cluster{}
	var leaders []behaviour
	for _, rank := range r.Ranks {
		if rank.Rank == nil || rank.TracedSeconds == 0 {
			continue
		}
		own := behaviour{}
		for _, call := range calls[identity{rank.World, rank.PID, *rank.Rank}] {
			f := figures{call.Seconds / rank.TracedSeconds, float64(call.Count), float64(call.Bytes)}
			if findings.Polls(call.Op) {
				f.count = 0
			}
			own[call.Function] = f
		}
		if n := len(r.Clusters); n > 0 && r.Clusters[n-1].World != rank.World {
			leaders = nil
		}
		nearest, least := 0, math.Inf(1)
		for i, leader := range leaders {
			if d := own.distance(leader); d < least {
				nearest, least = i, d
			}
		}
		if least >= 1 && len(leaders) < maxClusters {
			nearest, leaders = len(leaders), append(leaders, own)
			r.Clusters = append(r.Clusters, Cluster{World: rank.World, Op: own.busiest()})
		}
		c := &r.Clusters[len(r.Clusters)-len(leaders)+nearest]
		c.Ranks = append(c.Ranks, *rank.Rank)
		c.Share += (rank.Share - c.Share) / float64(len(c.Ranks))
	}
}
