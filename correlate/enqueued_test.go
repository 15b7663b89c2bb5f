package correlate

import (
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/dmbpf/dmbpf/trace"
)

// streamCollectives has two ranks enqueue collectives, and wait for them where waits says so.
func streamCollectives(count int, pause func() int64, waits func(collective int) bool) (events []trace.Event) {
	var now [2]int64
	var pending [2][]trace.Event
	for i := range count {
		var posted int64
		for rank := range now {
			now[rank] += pause()
			posted = max(posted, now[rank])
			e := row(trace.Collective, int32(rank), now[rank], now[rank]+1, uint64(i+1), flagged(trace.Async|trace.Synchronizing))
			e.Device, now[rank] = int8(rank), e.End
			events, pending[rank] = append(events, e), append(pending[rank], e)
		}
		for rank := range now {
			if waits(i) {
				now[rank] = posted + 1 + pause()
				for _, e := range pending[rank] {
					e.Role, e.Flags, e.End, e.Duration = trace.Complete, trace.Part, now[rank], 0
					events = append(events, e)
				}
				pending[rank] = nil
			}
		}
	}
	slices.SortStableFunc(events, func(a, b trace.Event) int { return cmp.Compare(a.End, b.End) })
	return events
}

func TestEnqueuedCollectivesAlignAfterALateAttach(t *testing.T) {
	events := streamCollectives(30, func() int64 { return 5 }, func(i int) bool { return i%3 == 2 })
	s := scoreOf(match(t, catalog(2, false), events[1:]), trace.Collective)
	if s.right != 29 || s.wrong+s.wrongInferred > 0 {
		t.Errorf("got %+v, want all 29 that both ranks were seen in", s)
	}
}

func TestEnqueuedCollectivesNeverAlignWrongly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		events := streamCollectives(20,
			func() int64 { return rapid.Int64Range(1, 100).Draw(t, "pause") },
			func(int) bool { return rapid.Bool().Draw(t, "waits") })
		events = events[rapid.IntRange(0, 10).Draw(t, "missed"):]
		if s := scoreOf(match(t, catalog(2, false), events), trace.Collective); s.wrong+s.wrongInferred > 0 {
			t.Fatalf("got %+v", s)
		}
	})
}
