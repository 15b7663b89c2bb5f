package detail_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/detail"
	"github.com/dmbpf/dmbpf/internal/synthetic"
	"github.com/dmbpf/dmbpf/trace"
)

func figures(t *testing.T, index *detail.Index, s analyze.Selection) (last *detail.Figures) {
	t.Helper()
	must(t, index.Figures(t.Context(), s, func(f *detail.Figures, _ bool) error { last = f; return nil }))
	return last
}

func timeline(t *testing.T, index *detail.Index, view detail.Viewport) (last *detail.Timeline) {
	t.Helper()
	must(t, index.Timeline(t.Context(), view, func(answer *detail.Timeline, _ bool) error { last = answer; return nil }))
	return last
}

func want[T any](t *testing.T, what string, got T, wanted string) {
	t.Helper()
	if text := fmt.Sprint(got); text != wanted {
		t.Errorf("%s:\n got %s\nwant %s", what, text, wanted)
	}
}

// exchange is 400 ns in which rank 0 sends, and is then not probed, while rank 1 waits for the message.
func exchange(t *testing.T) *detail.Index {
	history := messyHistory(0)
	none := trace.Event{Peer: trace.None, Tag: 5, Device: trace.None}
	send, wait, receive := none, none, none
	send.Op, send.Role, send.Process, send.End, send.Duration, send.Bytes, send.Peer, send.Match = 1, trace.Send, processID(0), origin+150, 150, 64, 1, 9
	wait.Op, wait.Process, wait.End, wait.Duration = 3, processID(1), origin+300, 200
	receive.Op, receive.Role, receive.Process, receive.End, receive.Duration = 2, trace.Receive, processID(1), origin+300, 200
	receive.Bytes, receive.Peer, receive.Match, receive.Flags = 64, 0, 9, trace.Part
	index := detail.New(origin, "", detail.Limits{})
	play(t, append(history, &trace.Batch{
		Until: origin + 399, Events: []trace.Event{send, wait, receive},
		Gaps:    []trace.Gap{{Process: processID(0), Start: origin + 300, End: origin + 400, Cause: trace.Sampled}},
		Samples: []trace.Sample{{Start: origin, End: origin + 200, Meter: 1, Value: 100}},
	}), index)
	return index
}

func TestTimelineOfAnExchange(t *testing.T) {
	got := timeline(t, exchange(t), detail.Viewport{Columns: 4, Lanes: 8, Selection: analyze.Selection{Ranks: []int32{0}}})
	want(t, "picture", slices.Collect(slices.Chunk(got.Picture, 8)), "["+
		"[255 0 0 0 0 0 0 0] [128 0 0 0 0 0 0 0] [0 0 0 0 0 0 0 0] [0 0 0 0 0 0 0 255] "+
		"[0 0 0 0 0 0 0 0] [0 0 0 0 0 0 255 0] [0 0 0 0 0 0 255 0] [0 0 0 0 0 0 0 0]]")
	want(t, "spans", got.Spans, "[{0 100 0 150 MPI_Send 0 true false} {1 101 100 300 MPI_Wait 2 false false}]")
	want(t, "arrows", got.Arrows, "[{0 1 0 300}]")
	want(t, "mark of the calls' chart", got.Charts[0].Mark, fmt.Sprint(analyze.AtLeast))
	want(t, "port", got.Charts[1].Series, "[{eth0 <nil> [5e+08 5e+08 -1 -1]}]")
}

func TestEventHasItsPartsAndTheSamplesUnderIt(t *testing.T) {
	index := exchange(t)
	event, err := index.Event(t.Context(), detail.Pick{PID: 101, End: 300})
	must(t, err)
	want(t, "event", []any{event.Op, event.Start, event.Transfers}, "[MPI_Wait 100 [{MPI_Irecv receive 64 0 5 -2}]]")
	want(t, "samples", fmt.Sprintf("%s %.3g", event.Samples[0].Title, event.Samples[0].Value), "Network sent 5e+08")
	if _, err := index.Event(t.Context(), detail.Pick{PID: 101, End: 299}); !errors.Is(err, detail.ErrGone) {
		t.Errorf("a call that never was: %v", err)
	}
}

func TestACallThatHangsIsOnTheTimeline(t *testing.T) {
	running := timeline(t, load(t, record(t, messyHistory(40)), detail.Limits{}), detail.Viewport{Columns: 4, Lanes: 8}).Running
	if len(running) != 1 || running[0].Op != "MPI_Wait" || running[0].Lane != ranks-1 {
		t.Errorf("got %+v", running)
	}
}

func TestManyRanksFoldAndAWideRangeComesAsADraftFirst(t *testing.T) {
	dir := t.TempDir()
	must(t, synthetic.Job{Ranks: 256, Events: 900_000}.Record(dir))
	index := load(t, dir, detail.Limits{})
	end := index.Extent().End

	var answers []string
	must(t, index.Figures(t.Context(), analyze.Selection{From: end / 20, To: end / 2}, func(f *detail.Figures, isDraft bool) error {
		answers = append(answers, fmt.Sprint(isDraft, f.Widened))
		var bytes int64
		for _, cell := range f.Pairs.Cells {
			bytes += cell.Bytes
		}
		want(t, "bytes of the matrix", bytes, fmt.Sprint(f.Movement[0].Bytes))
		want(t, "ends", []any{len(f.Pairs.Ends), f.Pairs.Ends[1].Label, f.Chord.Ends[16].Socket}, "[64 4–7 socket1]")
		return nil
	}))
	want(t, "drafts", answers, "[true true false false]")

	// The sketch comes from the outline and the other from the events, and in one column they must agree.
	whole := timeline(t, index, detail.Viewport{Columns: 1, Lanes: 4})
	fine := timeline(t, index, detail.Viewport{Columns: 100, Lanes: 4})
	want(t, "lanes", []any{len(fine.Lanes), fine.Lanes[1].Label, fine.Grain}, "[4 64–127 0]")
	for channel, share := range whole.Picture[:8] {
		sum := 0
		for column := range fine.Columns {
			sum += int(fine.Picture[8*column+channel])
		}
		if mean := sum / fine.Columns; mean < int(share)-1 || mean > int(share)+1 {
			t.Errorf("channel %d is %d from the events and %d from the outline", channel, mean, share)
		}
	}
	few := timeline(t, index, detail.Viewport{Columns: 1, Lanes: 4, Selection: analyze.Selection{Ranks: []int32{70, 71}}})
	want(t, "selected lanes", []string{few.Lanes[0].Label, few.Lanes[1].Label}, "[rank 70 rank 71]")
}

func TestGPUJobHasStreamsRegionsAndPlaces(t *testing.T) {
	index := detail.New(synthetic.Start, "", detail.Limits{})
	must(t, synthetic.Job{Ranks: 2, Events: 150, GPU: true}.Play(index))
	var labels []string
	lanes := timeline(t, index, detail.Viewport{Columns: 1000, Lanes: 8, Open: []int{1001}}).Lanes
	for _, lane := range lanes {
		labels = append(labels, lane.Label)
	}
	want(t, "lanes", labels, "[rank 0 rank 1 thread 1001 GPU 0 · 0x7f00a0 GPU 1 · 0x7f00a0 GPU 1 · 0x7f00b0 GPU 1 · 0x7f00c0]")
	want(t, "regions", []any{len(lanes[0].Regions), lanes[0].Regions[1].Name}, "[15 forward]")

	f := figures(t, index, analyze.Selection{})
	want(t, "place", f.Chord.Ends[1].Place, "{this node socket1 gpu1}")
	copied := f.Devices.Cells[0]
	want(t, "copies", []any{f.Devices.Ends[copied.From].Label, f.Devices.Ends[copied.To].Label, copied.Count, copied.Bytes >> 20}, "[host GPU 0 5 240]")
}
