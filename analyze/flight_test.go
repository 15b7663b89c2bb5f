package analyze

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/dmbpf/dmbpf/trace"
)

func TestFlightIsTheTimeThatAnyTransferCovers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var c flightCounter
		covered, end := map[int64]bool{}, int64(100)
		transfers := rapid.IntRange(1, 3*maxStretches).Draw(t, "transfers")
		for range transfers {
			end += rapid.Int64Range(0, 20).Draw(t, "pause")
			start := end - rapid.Int64Range(1, 100).Draw(t, "length")
			for c.add(1, start, end); start < end; start++ {
				covered[start] = true
			}
		}
		if want := int64(len(covered)); c.nanoseconds < want || transfers <= maxStretches && c.nanoseconds != want {
			t.Fatalf("%d ns, want %d", c.nanoseconds, want)
		}
	})
}

func TestAnAsynchronousCopyHasNoSpeedUntilItIsSeenToFinish(t *testing.T) {
	const second = 1e9
	s := NewSummary()
	add := func(e trace.Event) *Flight {
		e.Process, e.Op, e.Posted, e.Peer = 1, 1, second, trace.None
		_ = s.Add(&trace.Batch{Events: []trace.Event{e}})
		return s.Report().GPU[0].Finished
	}
	if got := add(trace.Event{End: second + 10, Duration: 10, Bytes: 600, Role: trace.HostToDevice, Flags: trace.Async}); got != nil {
		t.Errorf("before the synchronisation: %+v", got)
	}
	got := add(trace.Event{End: 3 * second, Duration: 10, Role: trace.Complete, Flags: trace.Part})
	if want := (Flight{Count: 1, Bytes: 600, MaxSeconds: 2, MinBytesPerSecond: 300}); got == nil || *got != want {
		t.Errorf("after it: %+v, want %+v", got, want)
	}
}
