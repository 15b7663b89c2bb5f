package correlate

import (
	"runtime"
	"slices"
	"testing"

	"github.com/dmbpf/dmbpf/trace"
)

// row makes a call of rank 0 or 1 towards the other. Rows with the same truth belong together.
func row(role trace.Role, rank int32, start, end int64, truth uint64, changes ...func(*trace.Event)) trace.Event {
	e := trace.Event{
		Role: role, Process: processID(rank), Thread: rank, Peer: 1 - rank, Comm: 1, Bytes: 8, Device: trace.None,
		Posted: start, End: end, Duration: end - start, Stream: truth,
	}
	for _, change := range changes {
		change(&e)
	}
	return e
}

func send(start, end int64, truth uint64, changes ...func(*trace.Event)) trace.Event {
	return row(trace.Send, 0, start, end, truth, changes...)
}

func receive(start, end int64, truth uint64, changes ...func(*trace.Event)) trace.Event {
	return row(trace.Receive, 1, start, end, truth, changes...)
}

func flagged(flags trace.Flags) func(*trace.Event) { return func(e *trace.Event) { e.Flags |= flags } }

func unknownSize(e *trace.Event) { e.Bytes = trace.Unknown }

func TestCases(t *testing.T) {
	const hour = 3600e9
	otherThread := func(e *trace.Event) { e.Thread = 9 }
	secondGPU := func(e *trace.Event) { e.Device = 1 }
	gap := func(op trace.OpID) *trace.Batch {
		head := catalog(2, true)
		head.Ops = []trace.Op{{ID: 1, API: "mpi"}, {ID: 2, API: "cuda"}}
		head.Gaps = []trace.Gap{{Process: processID(1), Op: op, Start: 3, End: 4}}
		return head
	}
	apart := catalog(2, true)
	apart.Processes[1].World++
	for _, c := range []struct {
		name            string
		head            *trace.Batch
		events          []trace.Event
		right, inferred int
	}{
		{"a send that returns long after its receive", catalog(2, true), []trace.Event{receive(1, 3, 1), {End: hour / 2}, {End: hour / 2}, send(2, hour, 1)}, 1, 0},
		{"two jobs", apart, []trace.Event{send(1, 2, 1), receive(3, 4, 2)}, 0, 0},
		{"a refused send", catalog(2, true), []trace.Event{send(1, 2, 1, flagged(trace.Failed)), send(3, 4, 2), receive(5, 6, 2)}, 1, 0},
		{
			"a truncated receive", catalog(2, true),
			[]trace.Event{send(1, 2, 1), receive(3, 4, 9, flagged(trace.Failed)), send(5, 6, 2), receive(7, 8, 2)}, 1, 1,
		},
		{
			"two threads that send at once", catalog(2, true),
			[]trace.Event{send(2, 3, 2), send(1, 4, 1, otherThread), receive(5, 6, 1), receive(7, 8, 2), send(9, 10, 3), receive(11, 12, 3)}, 1, 0,
		},
		{"a freed receive", catalog(2, true), []trace.Event{
			send(1, 2, 1), row(trace.PostReceive, 1, 3, 4, 0), row(trace.Complete, 1, 3, 5, 0, unknownSize), send(6, 7, 2), receive(8, 9, 2),
		}, 1, 1},
		{"persistent collectives", catalog(2, true), []trace.Event{
			row(trace.Collective, 0, 1, 2, 1, flagged(trace.Part)), row(trace.Collective, 1, 3, 4, 1, flagged(trace.Part)),
		}, 1, 1},
		{"two threads that take turns", catalog(2, true), []trace.Event{send(1, 2, 1), send(3, 4, 2, otherThread), receive(5, 6, 1), receive(7, 8, 2)}, 2, 0},
		{
			"an NCCL receive that is enqueued before its send", catalog(2, true),
			[]trace.Event{receive(1, 2, 1, flagged(trace.Async)), send(3, 4, 1, flagged(trace.Async))}, 1, 0,
		},
		{
			"one process with two GPUs in a communicator", catalog(1, true),
			[]trace.Event{row(trace.Collective, 0, 1, 2, 1), row(trace.Collective, 0, 3, 4, 1, secondGPU)}, 1, 0,
		},
		{"attached after a send", catalog(2, false), []trace.Event{receive(1, 2, 1), send(3, 4, 2), receive(5, 6, 2)}, 1, 1},
		{
			"attached during a receive", catalog(2, false),
			[]trace.Event{send(1, 2, 1), send(3, 4, 2), receive(5, 6, 2), send(7, 8, 3), receive(9, 10, 3)}, 2, 2,
		},
		{"a gap between send and receive", gap(1), []trace.Event{receive(1, 2, 9, func(e *trace.Event) { e.Tag = 5 }), send(1, 2, 1), receive(5, 6, 1)}, 0, 0},
		{"a gap in CUDA calls", gap(2), []trace.Event{send(1, 2, 1), receive(5, 6, 1)}, 1, 0},
	} {
		s := scoreOf(match(t, c.head, c.events), trace.Send, trace.Receive, trace.Collective)
		if s.right != c.right || s.inferred != c.inferred || s.wrong+s.wrongInferred > 0 {
			t.Errorf("%s: got %+v, want %d right and %d inferred", c.name, s, c.right, c.inferred)
		}
	}
}

func TestOnlyACertainMatchFillsBytes(t *testing.T) {
	for fromBirth, want := range map[bool]int64{true: 8, false: trace.Unknown} {
		events := []trace.Event{receive(1, 3, 1, unknownSize), send(2, 4, 1)}
		if got := match(t, catalog(2, fromBirth), events); got[0].Bytes != want || got[0].Match == 0 {
			t.Errorf("from birth %v: got %+v, want %d bytes", fromBirth, got[0], want)
		}
	}
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryIsBounded(t *testing.T) {
	const rows = 400_000
	for name, c := range map[string]struct {
		change func(e *trace.Event)
		limit  int64
		// exact is whether a message afterwards is still matched for certain.
		exact bool
	}{
		"an untraced peer":            {func(e *trace.Event) { e.Peer, e.Tag = 5, int32(e.End) }, 32 << 20, true},
		"a peer that never receives":  {func(e *trace.Event) { e.Tag = 1 }, 16 << 20, true},
		"tags that nobody receives":   {func(e *trace.Event) { e.Tag = int32(e.End) }, 2 * maxBytes, false},
		"posts that never complete":   {func(e *trace.Event) { e.Role = trace.PostReceive }, 16 << 20, false},
		"a communicator for each use": {func(e *trace.Event) { e.Role, e.Comm = trace.Collective, trace.CommID(e.End) }, 2 * maxBytes, false},
	} {
		before, peak := liveBytes(), int64(0)
		var last []trace.Event
		m := NewMatcher(sinkFunc(func(batch *trace.Batch) error { last = batch.Events; return nil }))
		check(t, m.Add(catalog(2, true)))
		var batch trace.Batch
		for now := int64(1); now <= rows; now++ {
			if batch.Events = append(batch.Events, send(now, now, 0, c.change)); now%1000 == 0 {
				batch.Until = now
				check(t, m.Add(&batch))
				batch.Reset()
			}
			if now%(rows/5) == 0 {
				peak = max(peak, liveBytes()-before)
			}
		}
		check(t, m.Add(&trace.Batch{Events: []trace.Event{send(rows+1, rows+2, 1), receive(rows+3, rows+4, 1)}}))
		check(t, m.Close())
		s := scoreOf(slices.Clone(last[len(last)-2:]), trace.Send, trace.Receive)
		if peak > c.limit || s.right != 1 || (s.inferred == 0) != c.exact {
			t.Errorf("%s: %d MB at the peak, and then %+v", name, peak>>20, s)
		}
	}
}

func TestARankLearntLateIsNotTakenForWhole(t *testing.T) {
	var got []trace.Event
	m := NewMatcher(sinkFunc(func(batch *trace.Batch) error { got = append(got, batch.Events...); return nil }))
	check(t, m.Add(&trace.Batch{Processes: catalog(1, true).Processes, Events: []trace.Event{send(1, 2, 1)}, Until: 2 * holdTime}))
	const later = 3 * holdTime
	check(t, m.Add(&trace.Batch{Processes: catalog(2, true).Processes, Events: []trace.Event{
		receive(later, later+1, 1), send(later+2, later+3, 2), receive(later+4, later+5, 2),
	}}))
	check(t, m.Close())
	if s := scoreOf(got, trace.Send, trace.Receive); s != (score{possible: 2, right: 1, inferred: 1}) {
		t.Errorf("got %+v", s)
	}
}
