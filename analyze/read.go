package analyze

import (
	"math"

	"github.com/dmbpf/dmbpf/trace"
)

// A Stored history is one recording, or those of many nodes, as cluster.Open gives them.
type Stored interface {
	Start() int64
	Nodes() []trace.Node
	ReplayRange(from, to int64, out trace.Sink) error
}

// Read totals a stored history. Here the selection's times count from its start.
// The observers are given each batch that is read.
func Read(history Stored, selection Selection, observers ...trace.Sink) (*Summary, error) {
	selection = selection.after(history.Start())
	summary := NewSummaryOf(selection)
	summary.CountFrom(history.Start())
	summary.SetNodes(history.Nodes())
	// A replay cannot stop at To: a later call may have begun before it, and a later loss may lie before it.
	return summary, history.ReplayRange(selection.From, math.MaxInt64, append(Sinks{summary}, observers...))
}

// Sinks hands each batch to several in turn.
type Sinks []trace.Sink

func (all Sinks) Add(batch *trace.Batch) error {
	for _, sink := range all {
		if err := sink.Add(batch); err != nil {
			return err
		}
	}
	return nil
}
