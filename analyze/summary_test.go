package analyze_test

import (
	"encoding/json"
	"math"
	"strings"
	"sync"
	"testing"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

const (
	opSend trace.OpID = iota + 1
	opIrecv
	opWait
	opAllreduce
	opNCCLSend
)

var (
	testOps = []trace.Op{
		{ID: opSend, API: "mpi", Name: "MPI_Send"}, {ID: opIrecv, API: "mpi", Name: "MPI_Irecv"},
		{ID: opWait, API: "mpi", Name: "MPI_Wait"}, {ID: opAllreduce, API: "mpi", Name: "MPI_Allreduce"},
		{ID: opNCCLSend, API: "nccl", Name: "ncclSend"},
	}
	testSites   = []trace.Site{{ID: 1, File: "job", Offset: 16, Function: "main"}, {ID: 2, File: "job", Offset: 32}}
	testRegions = []trace.Region{{ID: 1, Name: "solve"}, {ID: 2, Name: "output"}}
	testComms   = []trace.Comm{{ID: 1, API: "mpi", Name: "MPI_COMM_WORLD", Size: 2}, {ID: 2, API: "mpi", Size: 1}}

	first, second = trace.NewProcessID(100, 1), trace.NewProcessID(101, 1)
)

const secondNs = int64(1e9)

func reportOf(selection analyze.Selection, batches ...*trace.Batch) *analyze.Report {
	summary := analyze.NewSummaryOf(selection)
	for _, batch := range batches {
		_ = summary.Add(batch)
	}
	return summary.Report()
}

// twoRanks is traced from second 1 to second 11.
func twoRanks(events ...trace.Event) *trace.Batch {
	return &trace.Batch{
		Until: 11 * secondNs, Ops: testOps, Comms: testComms, Events: events,
		Processes: []trace.Process{{ID: first, Rank: 0, Start: secondNs}, {ID: second, Rank: 1, Start: secondNs}},
	}
}

func send(end, bytes int64) trace.Event {
	return trace.Event{End: end * secondNs, Duration: secondNs / 2, Process: first, Op: opSend, Role: trace.Send, Peer: 1, Bytes: bytes}
}

func wantJSON(t *testing.T, value any, want string) {
	t.Helper()
	got, err := json.Marshal(value)
	if err != nil || string(got) != want {
		t.Errorf("got  %s (%v)\nwant %s", got, err, want)
	}
}

func TestFixedFields(t *testing.T) {
	r := reportOf(analyze.Selection{}, twoRanks(send(2, 10), send(3, 5)))
	wantJSON(t, r.Calls, `[{"api":"mpi","op":"MPI_Send","rank":0,"pid":100,"count":2,"errors":0,"bytes":15,"seconds":1,"exact":true}]`)
	wantJSON(t, r.Pairs, `[{"api":"mpi","from":0,"to":1,"messages":2,"bytes":15,"seconds":1,"exact":true}]`)
	if text, _ := json.Marshal(r); !strings.HasPrefix(string(text), `{"format":1,"exact":true,"lost_events":0,"seconds":10,`) {
		t.Errorf("the report begins %.80s", text)
	}
}

func TestEmptyListsAreNotNull(t *testing.T) {
	text, _ := json.Marshal(analyze.NewSummary().Report())
	if strings.Contains(string(text), "null") || !strings.Contains(string(text), `"seconds":0,`) {
		t.Errorf("an empty report is %s", text)
	}
}

func TestUnknownBytesKeepAnExactCount(t *testing.T) {
	r := reportOf(analyze.Selection{}, twoRanks(send(2, 10), send(3, trace.Unknown)))
	wantJSON(t, r.Calls[0].Accuracy, `{"exact":false,"count_low":2,"count_high":2,"unknown_bytes_calls":1}`)
	if c := r.Calls[0]; r.Exact || c.OfCount() != analyze.Exactly || c.OfBytes() != analyze.AtLeast || c.OfSeconds() != analyze.Exactly {
		t.Errorf("exact %v, count %v, bytes %v, seconds %v", r.Exact, c.OfCount(), c.OfBytes(), c.OfSeconds())
	}
}

func TestUnknownPeerMayBelongToAnyPair(t *testing.T) {
	stray := send(3, 5)
	stray.Peer = trace.Unknown
	r := reportOf(analyze.Selection{}, twoRanks(send(2, 10), stray))
	wantJSON(t, r.Pairs, `[{"api":"mpi","from":0,"to":1,"messages":1,"bytes":10,"seconds":0.5,"exact":false,"count_low":1,"count_high":2}]`)
	if r.Exact || r.Unpaired.Count != 1 || !r.Calls[0].Exact {
		t.Errorf("exact %v, unpaired %+v, call %+v", r.Exact, r.Unpaired, r.Calls[0])
	}
}

func TestACallWithoutASiteMayBelongToAny(t *testing.T) {
	batch := twoRanks(send(2, 8), send(3, 8), send(4, 8), trace.Event{End: 5 * secondNs, Process: first, Op: opWait, Site: 2})
	batch.Sites, batch.Events[0].Site = testSites, 1
	r := reportOf(analyze.Selection{}, batch)
	wantJSON(t, []any{r.Exact, r.Sites[0].Accuracy, r.Sites[1].Accuracy}, `[true,{"exact":false,"count_low":1,"count_high":3},{"exact":true}]`)
}

func TestGapTouchesOnlyItsRows(t *testing.T) {
	other := send(4, 1)
	other.Process = second
	batch := twoRanks(send(2, 10),
		trace.Event{End: 3 * secondNs, Process: first, Op: opIrecv, Role: trace.PostReceive},
		trace.Event{End: 3 * secondNs, Process: first, Op: opWait}, other)
	batch.Gaps = []trace.Gap{{Process: first, Op: opWait, Start: 5 * secondNs, End: 7 * secondNs, Cause: "budget"}}
	r := reportOf(analyze.Selection{}, batch)
	for _, c := range r.Calls {
		// The wait that was not probed may have completed the receive.
		if want := c.Op == "MPI_Send"; c.Exact != want || !want && c.CountHigh != nil {
			t.Errorf("%s of pid %d: %+v", c.Op, c.PID, c.Accuracy)
		}
	}
	wantJSON(t, r.Gaps, `[{"rank":0,"pid":100,"op":"MPI_Wait","cause":"budget","count":1,"seconds":2}]`)
	for _, selection := range []analyze.Selection{{To: 5 * secondNs}, {From: 8 * secondNs}, {Ranks: []int32{1}}} {
		if !reportOf(selection, batch).Exact {
			t.Errorf("the gap touches %+v", selection)
		}
	}
}

func TestLossBoundsEveryRow(t *testing.T) {
	batch := twoRanks(send(2, 10))
	batch.Losses = []trace.Loss{{Time: 5 * secondNs, Cause: "full", Count: 3}, {Time: 6 * secondNs, Cause: "full", Count: 4}}
	r := reportOf(analyze.Selection{To: 4 * secondNs}, batch)
	wantJSON(t, r.Calls[0].Accuracy, `{"exact":false,"count_low":1,"count_high":8}`)
	wantJSON(t, r.Pairs[0].Accuracy, `{"exact":false,"count_low":1,"count_high":null}`)
	wantJSON(t, r.Losses, `[{"cause":"full","count":7}]`)
	if !reportOf(analyze.Selection{From: 7 * secondNs}, batch).Exact {
		t.Error("an earlier loss touches a later range")
	}
}

func TestShareIsOfTheBusiestThread(t *testing.T) {
	wait := func(thread int32, length int64) trace.Event {
		return trace.Event{End: 10 * secondNs, Duration: length * secondNs, Process: first, Thread: thread, Op: opWait}
	}
	batch := twoRanks(wait(1, 8), wait(2, 6))
	batch.Processes[1].End = 3 * secondNs
	r := reportOf(analyze.Selection{}, batch, &trace.Batch{Until: math.MaxInt64})
	if busy := r.Ranks[0]; busy.Share != 0.8 || busy.Seconds != 14 || busy.Threads != 2 || busy.TracedSeconds != 10 {
		t.Errorf("rank 0: %+v", busy)
	}
	if idle := r.Ranks[1]; !idle.Exited || idle.TracedSeconds != 2 || idle.Share != 0 {
		t.Errorf("rank 1: %+v", idle)
	}
}

func TestShortLivedCommunicatorsShareARow(t *testing.T) {
	const comms = 20000
	batch := twoRanks()
	batch.Comms = nil
	for id := range trace.CommID(comms) {
		batch.Comms = append(batch.Comms, trace.Comm{ID: id + 1, Size: 2})
		batch.Events = append(batch.Events, trace.Event{End: secondNs, Process: first, Op: opAllreduce, Role: trace.Collective, Comm: id + 1})
	}
	rows, total := reportOf(analyze.Selection{}, batch).Collectives, int64(0)
	for _, row := range rows {
		total += row.Count
	}
	if total != comms || len(rows) != 1<<14+1 {
		t.Errorf("%d calls in %d rows", total, len(rows))
	}
}

func TestRatesFollowTheHistorysClock(t *testing.T) {
	summary := analyze.NewSummary()
	monitor := analyze.NewMonitor(summary)
	for _, step := range []struct {
		batch *trace.Batch
		want  analyze.Rate
		trend int
	}{
		{twoRanks(send(2, 100)), analyze.Rate{Count: 0.1, Bytes: 10}, 1},
		{&trace.Batch{Events: []trace.Event{send(11, 20)}}, analyze.Rate{Count: 0.1, Bytes: 10}, 1},
		{&trace.Batch{Until: 13 * secondNs, Events: []trace.Event{send(12, 40)}}, analyze.Rate{Count: 1, Bytes: 30}, 2},
		{&trace.Batch{Until: 14 * secondNs}, analyze.Rate{}, 3},
	} {
		_ = summary.Add(step.batch)
		pulse := monitor.Pulse()
		for _, got := range []analyze.Rate{pulse.Calls.Rate, pulse.Ranks[0].Rate, pulse.Ops[0].Rate, pulse.Pairs[0].Rate, pulse.Movement[0].Rate} {
			if got != step.want || len(pulse.Ranks[0].Trend) != step.trend {
				t.Errorf("rate %+v with trend %v, want %+v", got, pulse.Ranks[0].Trend, step.want)
			}
		}
	}
}

func TestReadersSeeWholeBatches(t *testing.T) {
	const events = 500
	batch, summary := busyBatch(4, events, events), analyze.NewSummary()
	var group sync.WaitGroup
	for range 2 {
		group.Go(func() {
			for range 30 {
				if count := summary.Report().Total.Count; count%events != 0 {
					t.Errorf("a report of %d calls", count)
				}
			}
		})
	}
	for range 100 {
		_ = summary.Add(batch)
	}
	group.Wait()
}

func TestLaunchersAndWrappersHaveNoRow(t *testing.T) {
	batch := twoRanks(send(2, 10))
	for pid, rank := range map[int]int32{97: trace.None, 98: 0, 99: 1, 102: 0} {
		batch.Processes = append(batch.Processes, trace.Process{ID: trace.NewProcessID(pid, 1), Rank: rank, Start: secondNs})
	}
	if r := reportOf(analyze.Selection{}, batch); r.Processes != 6 || len(r.Ranks) != 2 || r.Ranks[0].PID != 100 || r.Ranks[1].PID != 101 {
		t.Errorf("%d processes, ranks %+v", r.Processes, r.Ranks)
	}
}
