package analyze

import "github.com/dmbpf/dmbpf/trace"

// Running totals a job's history by function alone, so its memory does not grow with the job's processes.
type Running struct {
	Functions map[RunningKey]*RunningTotal
	// SentBytes, ReceivedBytes and Retransmits are those of its sockets.
	SentBytes, ReceivedBytes, Retransmits int64
	// Certainty is that of the sums over all functions.
	Certainty Certainty
}

// A RunningKey keeps what was seen apart from what was estimated.
type RunningKey struct {
	Op        trace.OpID
	Role      trace.Role
	Estimated bool
}

// A RunningTotal counts calls, their time, and the bytes of transfers.
type RunningTotal struct{ Calls, Nanoseconds, Bytes int64 }

// Add implements [trace.Sink]. It never fails.
func (t *Running) Add(batch *trace.Batch) error {
	for i := range batch.Events {
		t.add(&batch.Events[i], 1, false)
	}
	for i := range batch.Estimates {
		t.add(&batch.Estimates[i].Event, batch.Estimates[i].Count, true)
		t.Certainty = About
	}
	for _, traffic := range batch.Traffic {
		t.SentBytes += traffic.SentBytes
		t.ReceivedBytes += traffic.ReceivedBytes
		t.Retransmits += max(traffic.Retransmits, 0)
	}
	if len(batch.Gaps)+len(batch.Losses) > 0 {
		t.lacksSome()
	}
	return nil
}

func (t *Running) lacksSome() {
	if t.Certainty != About {
		t.Certainty = AtLeast
	}
}

func (t *Running) add(e *trace.Event, count int64, estimated bool) {
	key := RunningKey{e.Op, e.Role, estimated}
	total := t.Functions[key]
	if total == nil {
		if total = new(RunningTotal); t.Functions == nil {
			t.Functions = map[RunningKey]*RunningTotal{}
		}
		t.Functions[key] = total
	}
	var r row
	r.set(e, 0)
	total.Calls += count * r.call.count
	total.Nanoseconds += count * r.call.nanoseconds
	if r.transfer {
		if total.Bytes += count * r.call.bytes; r.call.unknownBytes > 0 {
			t.lacksSome()
		}
	}
}

// Sum gives all calls, and the bytes of all transfers with each message counted at its sender.
func (t *Running) Sum() (calls, bytes int64) {
	for key, total := range t.Functions {
		if calls += total.Calls; key.Role != trace.Receive {
			bytes += total.Bytes
		}
	}
	return calls, bytes
}
