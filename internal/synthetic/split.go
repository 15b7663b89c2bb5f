package synthetic

import (
	"fmt"
	"time"

	"github.com/dmbpf/dmbpf/trace"
)

// A Node is one of several that a job is spread over, with a clock of its own.
type Node struct {
	// Uptime is added to its monotonic clock. Its wall clock is Ahead of the truth at the Start, and both gain Drift.
	Uptime, Ahead time.Duration
	Drift         float64
	// Attached says that its tracer came after the job had begun.
	Attached bool
}

// Info describes the node's recording.
func (n Node) Info(number int) trace.Info {
	return trace.Info{Host: fmt.Sprintf("node%03d", number), Mode: "run", Start: n.Time(Start), WallStart: time.Unix(1e9, int64(n.Ahead)).UTC()}
}

// Time gives what the node's clock reads at a time. It keeps the values that stand for none.
func (n Node) Time(truth int64) int64 {
	if truth <= 0 {
		return truth
	}
	return truth + int64(n.Uptime) + int64(n.Drift*float64(truth-Start))
}

// Event gives an event as the node would see it.
func (n Node) Event(e trace.Event) trace.Event {
	e.End, e.Duration, e.Posted, e.Match = n.Time(e.End), n.Time(e.End)-n.Time(e.Start()), n.Time(e.Posted), 0
	return e
}

// Split returns a sink that deals a job's ranks out to nodes in blocks, and gives each node the same hardware.
func Split(ranks int, nodes []Node, sinks []trace.Sink) trace.Sink {
	return &splitter{ranks, nodes, sinks, make([]trace.Batch, len(nodes)), map[trace.MeterID]trace.ProcessID{}}
}

type splitter struct {
	ranks   int
	nodes   []Node
	sinks   []trace.Sink
	batches []trace.Batch
	owners  map[trace.MeterID]trace.ProcessID
}

func (s *splitter) nodeOf(id trace.ProcessID) int {
	return (id.PID() - firstPID) * len(s.nodes) / s.ranks
}

// readers gives the nodes that have a meter: its process's, or else all.
func (s *splitter) readers(meter trace.MeterID) (first, end int) {
	if owner := s.owners[meter]; owner != 0 {
		return s.nodeOf(owner), s.nodeOf(owner) + 1
	}
	return 0, len(s.nodes)
}

func (s *splitter) Add(in *trace.Batch) error {
	for i, n := range s.nodes {
		s.batches[i] = trace.Batch{
			Until: n.Time(in.Until), Ops: in.Ops, Sites: in.Sites, Paths: in.Paths, Regions: in.Regions, Comms: in.Comms,
			Components: in.Components, Links: in.Links, Events: s.batches[i].Events[:0],
		}
	}
	for _, meter := range in.Meters {
		s.owners[meter.ID] = meter.Process
		for i, end := s.readers(meter.ID); i < end; i++ {
			s.batches[i].Meters = append(s.batches[i].Meters, meter)
		}
	}
	for _, sample := range in.Samples {
		for i, end := s.readers(sample.Meter); i < end; i++ {
			own := sample
			own.Start, own.End = s.nodes[i].Time(sample.Start), s.nodes[i].Time(sample.End)
			s.batches[i].Samples = append(s.batches[i].Samples, own)
		}
	}
	for _, p := range in.Processes {
		i := s.nodeOf(p.ID)
		p.Start, p.End, p.FromBirth = s.nodes[i].Time(p.Start), s.nodes[i].Time(p.End), !s.nodes[i].Attached
		s.batches[i].Processes = append(s.batches[i].Processes, p)
	}
	for _, e := range in.Events {
		i := s.nodeOf(e.Process)
		s.batches[i].Events = append(s.batches[i].Events, s.nodes[i].Event(e))
	}
	for i, sink := range s.sinks {
		if err := sink.Add(&s.batches[i]); err != nil {
			return err
		}
	}
	return nil
}
