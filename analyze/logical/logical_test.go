package logical

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/dmbpf/dmbpf/internal/synthetic"
	"github.com/dmbpf/dmbpf/trace"
)

func row(rank int, role trace.Role, match uint64, start, end int64) trace.Event {
	return trace.Event{End: end, Duration: end - start, Process: trace.ProcessID(rank), Role: role, Match: match}
}

func TestStepsOnPaper(t *testing.T) {
	// Ranks 0 and 2 send to 1 and 3. Rank 0 works 20 longer, rank 1 dawdles 5 more, and all meet in a barrier.
	operations := Lay([]trace.Event{
		row(2, trace.Send, 2, 10, 11), row(3, trace.Receive, 2, 10, 12),
		row(0, trace.Send, 1, 30, 31), row(1, trace.Receive, 1, 10, 37),
		row(0, trace.Collective, 3, 31, 40), row(1, trace.Collective, 3, 37, 40),
		row(2, trace.Collective, 3, 11, 40), row(3, trace.Collective, 3, 12, 70),
	})
	var got []string
	for _, o := range operations {
		got = append(got, fmt.Sprintf("rank %d step %d: work %d/%d, call %d/%d", o.Process, o.Step, o.WorkLateness, o.WorkDifferential, o.Lateness, o.Differential))
	}
	want := []string{
		"rank 2 step 0: work 0/0, call 0/0", "rank 3 step 1: work 0/0, call 0/0",
		"rank 0 step 0: work 20/20, call 20/0", "rank 1 step 1: work 0/0, call 25/5",
		"rank 0 step 2: work 20/0, call 0/0", "rank 1 step 2: work 26/1, call 0/0",
		"rank 2 step 2: work 0/0, call 0/0", "rank 3 step 2: work 1/1, call 30/4",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestABroadcastOvertakenByAMessage(t *testing.T) {
	operations := Lay([]trace.Event{
		row(0, trace.Collective, 1, 0, 1), row(0, trace.Send, 2, 2, 3), row(1, trace.Receive, 2, 0, 4), row(1, trace.Collective, 1, 5, 6),
	})
	var steps []int
	for _, o := range operations {
		steps = append(steps, o.Step)
	}
	if !slices.Equal(steps, []int{0, 1, 2, 0}) {
		t.Errorf("got %v", steps)
	}
}

func TestStepsRespectOrderAndShowWhereADelayWasBorn(t *testing.T) {
	var events []trace.Event
	err := synthetic.Job{Ranks: 27, Events: 20000, SlowRank: 5, Delay: 20 * time.Millisecond}.Play(trace.SinkFunc(func(batch *trace.Batch) error {
		events = append(events, batch.Events...)
		return nil
	}))
	if err != nil {
		t.Fatal(err)
	}
	last, first := map[trace.ProcessID]int{}, map[uint64]Operation{}
	born := map[trace.ProcessID]int64{}
	for _, o := range Lay(events) {
		partner, matched := first[o.Match]
		if step, ok := last[o.Process]; ok && o.Step <= step ||
			matched && o.Role == trace.Collective && o.Step != partner.Step || matched && o.Role == trace.Receive && o.Step <= partner.Step {
			t.Fatalf("%+v is out of order", o)
		}
		last[o.Process], first[o.Match] = o.Step, o
		born[o.Process] += o.WorkDifferential + o.Differential
	}
	slow := trace.NewProcessID(1005, 1)
	for process, delay := range born {
		if process != slow && 5*delay > born[slow] {
			t.Errorf("pid %d bore %d ns, and the slow rank %d", process.PID(), delay, born[slow])
		}
	}
}
