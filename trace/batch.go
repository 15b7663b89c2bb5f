package trace

import "math"

// A Batch is the next piece of a history. Sources emit batches, the correlator
// merges them, a recording stores and replays them, and every view is a [Sink].
//
// An entry of the catalog (Ops to Links) comes in the batch that first refers
// to it, or in an earlier one.
type Batch struct {
	// Until promises that no later batch has an event, traffic or sample that
	// ends before it, other than [Late] ones.
	Until int64

	Ops        []Op
	Sites      []Site
	Paths      []Path
	Regions    []Region
	Comms      []Comm
	Processes  []Process
	Meters     []Meter
	Components []Component
	Links      []Link

	Events    []Event
	Traffic   []Traffic
	Samples   []Sample
	Losses    []Loss
	Gaps      []Gap
	Estimates []Estimate

	Standings []Standing

	// outline is filled only between a recording and its files.
	outline Outline
}

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	*b = Batch{
		Until: b.Until, outline: Outline{b.outline.Classes[:0], b.outline.Totals[:0]},
		Ops: b.Ops[:0], Sites: b.Sites[:0], Paths: b.Paths[:0], Regions: b.Regions[:0], Comms: b.Comms[:0],
		Processes: b.Processes[:0], Meters: b.Meters[:0], Components: b.Components[:0], Links: b.Links[:0],
		Events: b.Events[:0], Traffic: b.Traffic[:0], Samples: b.Samples[:0], Losses: b.Losses[:0], Gaps: b.Gaps[:0],
		Estimates: b.Estimates[:0],
		Standings: b.Standings[:0],
	}
}

// A Sink consumes a history. It must not change the batch, or keep it after Add returns.
type Sink interface {
	Add(batch *Batch) error
}

// A Loss counts events that happened and are not in the history.
type Loss struct {
	// Time is when the loss was noticed.
	Time int64
	// Cause is a short phrase, such as "ring buffer full".
	Cause string
	Count int64
}

// A Gap is a stretch in which a process's calls were not probed. Nothing may
// take it for idleness, and no message is matched across it.
type Gap struct {
	Process ProcessID
	// Op is the function that was not probed, or 0 for all of them.
	Op         OpID
	Start, End int64
	Cause      string
}

// Sampled is the cause of a [Gap] that kept a job within its budget. Estimates stand for its calls.
const Sampled = "sampled"

// An Estimate stands for events of one kind that fell into [Sampled] gaps.
type Estimate struct {
	// Event is one of them, with their mean Bytes and Duration. It ends where the gaps do,
	// and has neither Posted nor Match.
	Event
	// Since is where the gaps begin.
	Since int64
	// Count is how many there likely were. High is Unknown where no bound is known.
	Count, Low, High int64
}

// Cut leaves of an estimate its share of a part of its time. All of its events, or none, may lie there.
func (e *Estimate) Cut(since, end int64) {
	if share := float64(end-since) / float64(e.End-e.Since); share < 1 {
		e.Since, e.End, e.Count, e.Low = since, end, int64(math.Round(share*float64(e.Count))), 0
	}
}
