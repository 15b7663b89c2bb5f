package correlate

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/dmbpf/dmbpf/trace"
)

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

type sinkFunc func(*trace.Batch) error

func (f sinkFunc) Add(batch *trace.Batch) error { return f(batch) }

var discard = sinkFunc(func(*trace.Batch) error { return nil })

func catalog(ranks int, fromBirth bool) *trace.Batch {
	var batch trace.Batch
	for rank := range int32(ranks) {
		batch.Processes = append(batch.Processes, trace.Process{ID: processID(rank), Rank: rank, World: 7, FromBirth: fromBirth})
	}
	return &batch
}

// match runs events through a matcher in small batches. The gaps and losses of head come as late as they may.
func match(t fataler, head *trace.Batch, events []trace.Event) (matched []trace.Event) {
	t.Helper()
	m := NewMatcher(sinkFunc(func(batch *trace.Batch) error {
		matched = append(matched, batch.Events...)
		return nil
	}))
	check(t, m.Add(&trace.Batch{Ops: head.Ops, Processes: head.Processes}))
	gaps, losses := head.Gaps, head.Losses
	for chunk := range slices.Chunk(events, 3) {
		batch := trace.Batch{Events: chunk, Until: chunk[len(chunk)-1].End}
		for ; len(gaps) > 0 && gaps[0].End <= batch.Until; gaps = gaps[1:] {
			batch.Gaps = append(batch.Gaps, gaps[0])
		}
		for ; len(losses) > 0 && losses[0].Time <= batch.Until; losses = losses[1:] {
			batch.Losses = append(batch.Losses, losses[0])
		}
		check(t, m.Add(&batch))
		m.sweep()
	}
	check(t, m.Close())
	if len(matched) != len(events) {
		t.Fatalf("%d of %d events came out", len(matched), len(events))
	}
	return matched
}

// A score counts messages and collectives by comparing each row's Match with the truth in its Stream.
type score struct{ possible, right, inferred, wrong, wrongInferred int }

func scoreOf(events []trace.Event, roles ...trace.Role) (s score) {
	byMatch, byTruth := map[uint64][]trace.Event{}, map[uint64]int{}
	for _, e := range events {
		if slices.Contains(roles, e.Role) {
			byMatch[e.Match] = append(byMatch[e.Match], e)
			if byTruth[e.Stream]++; byTruth[e.Stream] == 2 {
				s.possible++
			}
		}
	}
	delete(byMatch, 0)
	for _, rows := range byMatch {
		inferred := slices.ContainsFunc(rows, func(e trace.Event) bool { return e.Flags.Has(trace.Inferred) })
		wrong := slices.ContainsFunc(rows, func(e trace.Event) bool { return e.Stream != rows[0].Stream })
		switch {
		case wrong && inferred:
			s.wrongInferred++
		case wrong:
			s.wrong++
		case len(rows) > 1 && len(rows) == byTruth[rows[0].Stream]:
			s.right++
			if inferred {
				s.inferred++
			}
		}
	}
	return s
}

const (
	// With fastTick all of a simulation fits in the time that rows are held; with slowTick hardly two rows do.
	fastTick = 1000
	slowTick = 2 * holdTime
	anySize  = 1 << 60
)

func drawRun(t *rapid.T, sizes int64) (ranks int, tick int64, events []trace.Event) {
	ranks = rapid.IntRange(2, 5).Draw(t, "ranks")
	tick = rapid.SampledFrom([]int64{fastTick, holdTime / 20, slowTick}).Draw(t, "tick")
	return ranks, tick, simulate(rapid.Uint64().Draw(t, "seed"), ranks, 3000, tick, sizes)
}

func TestMatchesFromBirthAreExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ranks, tick, events := drawRun(t, 1)
		traced := rapid.IntRange(2, ranks).Draw(t, "traced")
		events = slices.DeleteFunc(events, func(e trace.Event) bool { return int(e.Thread) >= traced })
		events = match(t, catalog(traced, true), events)
		for _, roles := range [][]trace.Role{{trace.Send, trace.Receive}, {trace.Collective}} {
			s := scoreOf(events, roles...)
			complete := tick == fastTick || roles[0] == trace.Collective
			if s.wrong+s.wrongInferred+s.inferred > 0 || s.right < s.possible/2 || complete && s.right != s.possible {
				t.Fatalf("%v: %+v", roles, s)
			}
		}
		for _, e := range events {
			if e.Role != trace.Collective && int(e.Peer) >= traced && e.Match != 0 {
				t.Fatalf("matched with an untraced peer: %+v", e)
			}
		}
	})
}

// hide removes what a tracer would not see of some processes between two times.
func hide(events []trace.Event, from, to int64, hidden func(trace.ProcessID) bool) []trace.Event {
	events = slices.DeleteFunc(events, func(e trace.Event) bool { return hidden(e.Process) && e.End > from && e.Start() < to })
	for i := range events {
		if e := &events[i]; hidden(e.Process) && e.Posted > from && e.Posted < to {
			e.Posted = trace.Unknown
		}
	}
	return events
}

// disturb attaches late, or makes a gap in one process, or loses a few events.
func disturb(kind string, ranks int, events []trace.Event, at, length int) (*trace.Batch, []trace.Event) {
	from, to := events[at].End, events[at+length].End
	head, all := catalog(ranks, kind != "attach"), func(trace.ProcessID) bool { return true }
	switch kind {
	case "attach":
		return head, hide(events, 0, to, all)
	case "gap":
		head.Gaps = []trace.Gap{{Process: processID(0), Start: from, End: to}}
		return head, hide(events, from, to, func(id trace.ProcessID) bool { return id == processID(0) })
	default:
		head.Losses = []trace.Loss{{Time: to, Count: int64(length)}}
		return head, slices.Delete(events, at, at+length)
	}
}

var disturbances = []string{"attach", "gap", "loss"}

func TestDisturbedMatchesAreNeverWrongUnflagged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sizes := rapid.SampledFrom([]int64{1, 3, anySize}).Draw(t, "sizes")
		ranks, _, events := drawRun(t, sizes)
		head, events := disturb(rapid.SampledFrom(disturbances).Draw(t, "kind"), ranks, events,
			rapid.IntRange(0, len(events)/2).Draw(t, "at"), rapid.IntRange(1, len(events)/4).Draw(t, "length"))
		events = match(t, head, events)
		if s := scoreOf(events, trace.Send, trace.Receive); s.wrong > 0 || sizes == anySize && s.wrongInferred > 0 {
			t.Fatalf("messages: %+v", s)
		}
		if s := scoreOf(events, trace.Collective); s.wrong+s.wrongInferred > 0 {
			t.Fatalf("collectives: %+v", s)
		}
	})
}

// Equal sizes and random backlogs are the hardest case for inference.
func TestInferenceIsSeldomWrongAndFindsMost(t *testing.T) {
	for _, kind := range disturbances {
		for _, tick := range []int64{fastTick, slowTick} {
			var messages, collectives score
			for seed := range uint64(8) {
				head, events := disturb(kind, 3, simulate(seed, 3, 8000, tick, 1), 300, 50)
				events = match(t, head, events)
				messages.add(scoreOf(events, trace.Send, trace.Receive))
				collectives.add(scoreOf(events, trace.Collective))
			}
			if messages.wrongInferred*30 > messages.right || messages.right*2 < messages.possible || collectives.right*10 < collectives.possible*9 {
				t.Errorf("%s, tick %d: messages %+v, collectives %+v", kind, tick, messages, collectives)
			}
		}
	}
}

func (s *score) add(more score) {
	*s = score{s.possible + more.possible, s.right + more.right, s.inferred + more.inferred, s.wrong + more.wrong, s.wrongInferred + more.wrongInferred}
}
