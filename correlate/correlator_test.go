package correlate

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dmbpf/dmbpf/trace"
)

const millisecond = int64(time.Millisecond)

// A stamp is what the merge must preserve of a row of any table.
type stamp struct {
	end, serial int64
	thread      int32
	late        bool
}

func stamps(batch *trace.Batch) (tables [3][]stamp) {
	for _, e := range batch.Events {
		tables[0] = append(tables[0], stamp{e.End, e.Bytes, e.Thread, e.Flags.Has(trace.Late)})
	}
	for _, f := range batch.Traffic {
		tables[1] = append(tables[1], stamp{f.End, f.SentBytes, int32(f.Process), f.Late})
	}
	for _, s := range batch.Samples {
		tables[2] = append(tables[2], stamp{s.End, int64(s.Value), int32(s.Meter), s.Late})
	}
	return tables
}

// An auditor checks a history's order as it comes.
type auditor struct {
	t          fataler
	until      int64
	ends       [3]int64
	last       map[[2]int32]int64
	serials    []int64
	late, gaps int
}

func (a *auditor) Add(batch *trace.Batch) error {
	if a.last == nil {
		a.last = map[[2]int32]int64{}
	}
	for table, rows := range stamps(batch) {
		for _, row := range rows {
			thread := [2]int32{int32(table), row.thread}
			if row.serial <= a.last[thread] || !row.late && row.end < max(a.until, a.ends[table]) {
				a.t.Fatalf("row %+v is out of order, at %d", row, a.until)
			}
			if row.late {
				a.late++
			}
			a.last[thread], a.ends[table] = row.serial, max(a.ends[table], row.end)
			a.serials = append(a.serials, row.serial)
		}
	}
	if batch.Until < a.until {
		a.t.Fatalf("Until went back from %d to %d", a.until, batch.Until)
	}
	a.until = batch.Until
	a.gaps += len(batch.Gaps)
	return nil
}

func (a *auditor) sawOnce(rows int64) {
	a.t.Helper()
	slices.Sort(a.serials)
	if got := int64(len(a.serials)); got != rows || len(slices.Compact(a.serials)) != int(rows) {
		a.t.Fatalf("%d rows came out of %d, or some twice", got, rows)
	}
}

// A feed makes the batches of one source, in which each thread's rows are in order and nothing else is.
type feed struct {
	*rand.Rand
	in     trace.Sink
	number int32
	until  int64
	ends   [3]int64
}

func (f *feed) next(until int64, rows int, serial *int64) *trace.Batch {
	batch := &trace.Batch{Until: until, Gaps: []trace.Gap{{}}}
	for range rows {
		n := f.Int32N(int32(len(f.ends)))
		f.ends[n] = max(f.ends[n], f.until) + f.Int64N(3)*f.Int64N(1+(until-f.until)/int64(rows))
		*serial++
		switch end, thread := f.ends[n], 10*f.number+n; f.IntN(4) {
		case 0:
			batch.Traffic = append(batch.Traffic, trace.Traffic{End: end, SentBytes: *serial, Process: trace.ProcessID(thread)})
		case 1:
			batch.Samples = append(batch.Samples, trace.Sample{End: end, Value: float64(*serial), Meter: trace.MeterID(thread)})
		default:
			batch.Events = append(batch.Events, trace.Event{End: end, Bytes: *serial, Thread: thread})
		}
	}
	if f.IntN(4) == 0 { // As when each processor has a ring of its own.
		slices.SortStableFunc(batch.Events, func(a, b trace.Event) int { return cmp.Compare(a.Thread, b.Thread) })
	}
	f.until = until
	return batch
}

func feeds(c *Correlator, count int, seed uint64) (all []*feed) {
	for number := range int32(count) {
		all = append(all, &feed{Rand: rand.New(rand.NewPCG(seed, uint64(number))), in: c.Input("test"), number: number})
	}
	return all
}

func TestMergeIsOrderedAndLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		out := &auditor{t: t}
		c := New(out)
		sources := feeds(c, rapid.IntRange(1, 4).Draw(t, "sources"), rapid.Uint64().Draw(t, "seed"))
		stalled, rows, steps := false, int64(0), rapid.IntRange(0, 40).Draw(t, "steps")
		for range steps {
			f := sources[rapid.IntRange(0, len(sources)-1).Draw(t, "source")]
			advance := rapid.SampledFrom([]int64{0, 1, millisecond, 20 * millisecond, 20 * millisecond, 200 * millisecond}).Draw(t, "advance")
			check(t, f.in.Add(f.next(f.until+advance, rapid.SampledFrom([]int{0, 1, 5, 30, 1500}).Draw(t, "rows"), &rows)))

			byUntil := func(a, b *feed) int { return cmp.Compare(a.until, b.until) }
			slowest, fastest := slices.MinFunc(sources, byUntil).until, slices.MaxFunc(sources, byUntil).until
			stalled = stalled || fastest-slowest > patience
			if want := max(slowest, fastest-patience) - holdTime; out.until < want {
				t.Fatalf("the history is at %d, and should be at %d", out.until, want)
			}
		}
		check(t, c.Close())
		out.sawOnce(rows)
		if out.late > 0 && !stalled || out.gaps != steps {
			t.Fatalf("%d rows are late (stalled: %v), and %d of %d gaps came out", out.late, stalled, out.gaps, steps)
		}
	})
}

func TestInputsRunConcurrently(t *testing.T) {
	out := &auditor{t: t}
	c := New(out)
	var running sync.WaitGroup
	for _, f := range feeds(c, 4, 1) {
		running.Go(func() {
			serial := int64(f.number) << 32
			for range 200 {
				if err := f.in.Add(f.next(f.until+10*millisecond, 50, &serial)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	running.Wait()
	check(t, c.Close())
	out.sawOnce(4 * 200 * 50)
}

func TestAFloodEndsThePatience(t *testing.T) {
	passed := 0
	c := New(sinkFunc(func(batch *trace.Batch) error { passed += len(batch.Events); return nil }))
	busy, _ := c.Input("busy"), c.Input("silent")
	batch, added := trace.Batch{Events: make([]trace.Event, 1000)}, 0
	for added < 2*maxWaiting {
		for i := range batch.Events {
			added++
			batch.Events[i].End = int64(added)
		}
		check(t, busy.Add(&batch))
	}
	if added-passed > maxWaiting+holdRows {
		t.Errorf("%d rows are waiting", added-passed)
	}
}

func TestAFinishedInputHoldsNothingBack(t *testing.T) {
	out := &auditor{t: t}
	c := New(out)
	finished, running := c.Input("finished"), c.Input("running")
	check(t, finished.Add(&trace.Batch{Until: never}))
	check(t, running.Add(&trace.Batch{Until: 100 * millisecond, Events: []trace.Event{{End: 1, Bytes: 1}}}))
	if len(out.serials) != 1 || out.late != 0 {
		t.Errorf("%d rows came out, %d of them late", len(out.serials), out.late)
	}
}

func TestAnErrorReachesEveryInput(t *testing.T) {
	full := errors.New("full")
	c := New(sinkFunc(func(*trace.Batch) error { return full }))
	first, second := c.Input("first"), c.Input("second")
	for _, err := range []error{first.Add(new(trace.Batch)), second.Add(new(trace.Batch)), c.Close()} {
		if !errors.Is(err, full) {
			t.Errorf("got %v", err)
		}
	}
	if err := first.Add(new(trace.Batch)); !errors.Is(err, errClosed) {
		t.Errorf("after Close, got %v", err)
	}
}
