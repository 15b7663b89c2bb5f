package analyze

import (
	"cmp"
	"math"
)

const reportFormat = 1

// A Report is what `dmbpf report --json` prints. docs/report.md defines each number.
type Report struct {
	Format int `json:"format"`
	// Exact is false when any call was not counted exactly, or anything may be missing.
	Exact      bool  `json:"exact"`
	LostEvents int64 `json:"lost_events"`
	// Seconds is the length of the history, or of its selected part.
	Seconds float64 `json:"seconds"`
	// Processes counts those traced, whether or not they made a call.
	Processes int `json:"processes"`
	// Total is the sum of Ranks.
	Total Tally `json:"total"`

	Calls []Call `json:"calls"`
	Pairs []Pair `json:"pairs"`
	// Unpaired holds the sends that no row of Pairs could take.
	Unpaired Tally     `json:"unpaired"`
	Flows    []Flow    `json:"flows"`
	Findings []Finding `json:"findings"`

	Ranks       []Rank         `json:"ranks"`
	Waits       []Waits        `json:"waits"`
	Clusters    []Cluster      `json:"clusters"`
	Ops         []OpTotal      `json:"ops"`
	Movement    []Movement     `json:"movement"`
	Collectives []Collective   `json:"collectives"`
	GPU         []GPUTotal     `json:"gpu"`
	Regions     []Region       `json:"regions"`
	Sites       []Site         `json:"sites"`
	Paths       CallTree       `json:"paths"`
	Modules     CallTree       `json:"modules"`
	SocketCalls []SocketCall   `json:"socket_calls"`
	Hardware    []Meter        `json:"hardware"`
	Energy      []RegionEnergy `json:"energy"`
	Topology    Topology       `json:"topology"`
	Losses      []Loss         `json:"losses"`
	Gaps        []Gap          `json:"gaps"`
	// Nodes is left out for the history of a single node.
	Nodes []Node `json:"nodes,omitempty"`
}

// Who names a process in a row.
type Who struct {
	// World numbers the parallel jobs from 1. It is 0 in a history of only one.
	World int `json:"world,omitempty"`
	// Rank is nil for a process that has none.
	Rank *int32 `json:"rank"`
	PID  int    `json:"pid"`
}

// Compare orders processes by job and rank, and puts those without a rank last.
func (w Who) Compare(other Who) int {
	position := func(w Who) int64 {
		if w.Rank == nil {
			return math.MaxInt64
		}
		return int64(w.World)<<32 + int64(*w.Rank)
	}
	return cmp.Or(cmp.Compare(position(w), position(other)), cmp.Compare(w.PID, other.PID))
}

// A Function names a traced function in a row.
type Function struct {
	API string `json:"api"`
	Op  string `json:"op"`
}

func (f Function) compare(other Function) int {
	return cmp.Or(cmp.Compare(f.API, other.API), cmp.Compare(f.Op, other.Op))
}

func seconds(nanoseconds int64) float64 { return float64(nanoseconds) / 1e9 }
