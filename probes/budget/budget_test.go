package budget

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dmbpf/dmbpf/trace"
)

const (
	callFee = 2000.0
	tickFee = 900.0
	tick    = int64(20 * time.Millisecond)
)

// callsAt is what a function costs in one tick at a rate of calls a second.
func callsAt(function uint16, rate float64) Load {
	calls := rate * float64(tick) / 1e9
	return Load{Function: function, Calls: int(calls), Cost: calls * callFee}
}

// charge runs an account until it sheds, and returns what and when.
func charge(a *Account, ticks int, loads ...Load) ([]uint16, int64) {
	for range ticks {
		if shed := a.Charge(a.charged+tick, slices.Clone(loads)); len(shed) > 0 {
			return shed, a.charged
		}
	}
	return nil, 0
}

func TestJobWithinBudgetStaysExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		budget := rapid.Float64Range(0.005, 0.2).Draw(t, "budget")
		a := NewAccount(budget, 0)
		for range 200 {
			rate := rapid.Float64Range(0, budget*1e9/callFee).Draw(t, "rate")
			if shed, _ := charge(a, 1, callsAt(1, rate)); shed != nil {
				t.Fatalf("shed at %.0f calls a second", rate)
			}
		}
	})
}

func TestPollsGoFirstAndRareCallsStay(t *testing.T) {
	poll, send, barrier := callsAt(1, 100_000), callsAt(2, 5_000), callsAt(3, 100)
	poll.Polls = true
	if shed, when := charge(NewAccount(0.05, 0), 100, barrier, send, poll); !slices.Equal(shed, []uint16{1}) || when > 2*tick {
		t.Errorf("with hot polls, shed %v after %d ns", shed, when)
	}
	if shed, _ := charge(NewAccount(0.05, 0), 100, barrier, callsAt(2, 200_000), poll); !slices.Equal(shed, []uint16{1, 2}) {
		t.Errorf("with hot sends too, shed %v", shed)
	}
	essential := callsAt(4, 100_000)
	essential.Essential = true
	if shed, _ := charge(NewAccount(0.05, 0), 10, essential); shed != nil {
		t.Errorf("shed %v", shed)
	}
}

func TestThreadsThatTakeTurnsPayTogether(t *testing.T) {
	var sideBySide, inTurns Threads
	const threads, spacing = 16, 10_000
	for now := int64(0); now < 100*turn; now += spacing {
		inTurns.Add(int32(now/turn%threads), now, callFee)
		for thread := range int32(threads) {
			sideBySide.Add(thread, now, callFee)
		}
	}
	if inTurns.Busiest != inTurns.All || sideBySide.Busiest != sideBySide.All/threads {
		t.Errorf("in turns %+v, and side by side %+v", inTurns, sideBySide)
	}
}

func TestSlightExcessIsShedInTheEnd(t *testing.T) {
	if shed, _ := charge(NewAccount(0.05, 0), 200, callsAt(1, 15_000), callsAt(2, 12_000)); len(shed) == 0 {
		t.Error("5.4% went on under a budget of 5%")
	}
}

func TestCalmJobIsRestoredLaterAfterEachRelapse(t *testing.T) {
	a := NewAccount(0.05, 0)
	var waits []int
	for range 3 {
		charge(a, 100, callsAt(1, 200_000))
		charge(a, 100)
		windows := 1
		for len(a.Review(a.charged, []Load{{Function: 1}}, 1e6)) == 0 && windows < 100 {
			windows++
		}
		waits = append(waits, windows)
	}
	if !slices.Equal(waits, []int{3, 6, 12}) {
		t.Errorf("restored after %v windows", waits)
	}
}

// A steadyJob makes one reduction and some sends in each step, and every probe delays it by a multiple of its fee.
type steadyJob struct {
	step, delay float64
	sends       int
	now, steps  float64
}

const reduceFunction, sendFunction = 1, 2

func (j *steadyJob) run(length, cost float64, visit func()) Span {
	span := Span{int64(j.now), int64(j.now + length)}
	for end := j.now + length; j.now < end; j.steps++ {
		j.now += j.step + j.delay*cost
		visit()
	}
	span.End = int64(j.now)
	return span
}

func (j *steadyJob) window() *Window {
	w := NewWindow(Span{Start: int64(j.now)})
	w.Span = j.run(1.5e6, float64(1+j.sends)*callFee, func() {
		w.Call(reduceFunction, 0, int64(j.now), callFee)
		w.Event(reduceFunction, &trace.Event{Op: reduceFunction, Bytes: 8})
		for range j.sends {
			w.Call(sendFunction, 0, int64(j.now), callFee)
			w.Event(sendFunction, &trace.Event{Op: sendFunction, Bytes: 1000})
		}
	})
	return w
}

func TestEstimatesHoldTheTruthThoughWindowsSlowTheJob(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		job := steadyJob{
			step: rapid.Float64Range(10_000, 50_000).Draw(t, "step"), delay: rapid.Float64Range(1.1, 2).Draw(t, "delay"),
			sends: rapid.IntRange(2, 20).Draw(t, "sends"),
		}
		e := NewEstimator(1)
		e.Begin(reduceFunction, reduceFunction, 0)
		e.Begin(sendFunction, sendFunction, 0)
		var estimates []trace.Estimate
		var seen float64
		for range 10 {
			job.run(30e6, 0, func() {})
			w := job.window()
			seen += w.calls[sendFunction].count
			estimates = e.AddWindow(estimates, w, func(uint16) bool { return false })
			if counted, _ := e.ToCount(); !slices.Equal(counted, []uint16{reduceFunction}) {
				t.Fatalf("%v are to be counted", counted)
			}
			c := NewCount(Span{}, map[uint16]float64{reduceFunction: tickFee})
			c.Span = job.run(5e6, tickFee, func() { c.Tick(reduceFunction, 0, int64(job.now)) })
			estimates, _ = e.AddCount(estimates, c)
		}
		likely, low, high := seen, seen, seen
		for _, estimate := range estimates {
			if estimate.Op == sendFunction {
				if estimate.High == trace.Unknown || estimate.Bytes != 1000 {
					t.Fatalf("%+v", estimate)
				}
				likely, low, high = likely+float64(estimate.Count), low+float64(estimate.Low), high+float64(estimate.High)
			}
		}
		if truth := job.steps * float64(job.sends); math.Abs(likely/truth-1) > 0.06 || low > truth || high < truth {
			t.Fatalf("%.0f (%.0f to %.0f) for %.0f", likely, low, high, truth)
		}
	})
}

const rareFunction, step = 2, 20_000

// sampleRare samples a job with a clock that ticks at each step, and a rare function. It returns the estimates of that since a time.
func sampleRare(seed uint64, since, until int64, rareAt func(step int64) (bytes int64)) (count, bytes, time float64) {
	const clock = 1
	calls := func(span Span, visit func(function uint16, time, bytes int64)) {
		for n := span.Start/step + 1; n*step < span.End; n++ {
			if visit(clock, n*step, 0); rareAt(n) > 0 {
				visit(rareFunction, n*step, rareAt(n))
			}
		}
	}
	random, e := rand.New(rand.NewPCG(seed, 1)), NewEstimator(1)
	e.Begin(clock, clock, 0)
	e.Begin(rareFunction, rareFunction, 0)
	var estimates []trace.Estimate
	for now, opening := int64(0), 0; now < until; opening++ {
		now = min(now+40_000_000+random.Int64N(20_000_000), until)
		if opening%5 == 0 {
			w := NewWindow(Span{now, now + 1_000_000 + random.Int64N(1_000_000)})
			calls(w.Span, func(function uint16, time, bytes int64) {
				w.Call(function, 0, time, 0)
				w.Event(function, &trace.Event{Op: trace.OpID(function), Bytes: bytes, Duration: 1000})
			})
			estimates = e.AddWindow(estimates, w, func(uint16) bool { return false })
			continue
		}
		counted, _ := e.ToCount()
		fees := map[uint16]float64{}
		for _, function := range counted {
			fees[function] = 0
		}
		c := NewCount(Span{now, now + 8_000_000}, fees)
		calls(c.Span, func(function uint16, time, _ int64) { c.Tick(function, 0, time) })
		estimates, _ = e.AddCount(estimates, c)
	}
	for _, estimate := range estimates {
		if estimate.Op == rareFunction && estimate.End > since {
			estimate.Cut(max(estimate.Since, since), estimate.End)
			n := float64(estimate.Count)
			count, bytes, time = count+n, bytes+n*float64(estimate.Bytes), time+n*float64(estimate.Duration)
		}
	}
	return count, bytes, time
}

func every(steps, bytes int64) func(int64) int64 {
	return func(n int64) int64 {
		if n%steps != 0 {
			return 0
		}
		return bytes
	}
}

// Most windows hold one call of the rare function, and some none or two.
func TestRareFunctionIsCountedBesideTheClock(t *testing.T) {
	const since, until, steps, seeds = 1e9, 3e9, 60, 50
	var squares float64
	for seed := range uint64(seeds) {
		count, _, time := sampleRare(seed, since, until, every(steps, 8))
		miss := count/((until-since)/step/steps) - 1
		if squares += miss * miss; math.Abs(time/count/1000-1) > 0.05 {
			t.Errorf("seed %d: a call takes %.0f ns", seed, time/count)
		}
	}
	if spread := math.Sqrt(squares / seeds); spread > 0.05 {
		t.Errorf("estimates are off by %.0f%%", 100*spread)
	}
}

func TestRareFunctionDoesNotKeepTheSizeOfItsFirstCalls(t *testing.T) {
	const change, since, until = 2e9, 3e9, 10e9
	for seed := range uint64(20) {
		count, bytes, _ := sampleRare(seed, since, until, func(n int64) int64 {
			if n*step < change {
				return every(10, 1<<20)(n)
			}
			return every(1500, 8)(n)
		})
		if bytes != 8*count {
			t.Errorf("seed %d: %.0f bytes in %.0f calls", seed, bytes, count)
		}
	}
}

func TestFunctionThatNoWindowSawHasNoUpperBound(t *testing.T) {
	e := NewEstimator(1)
	e.Begin(1, 7, 0)
	estimates := e.AddWindow(nil, NewWindow(Span{100, 200}), func(uint16) bool { return false })
	if len(estimates) != 1 || estimates[0].Op != 7 || estimates[0].Count != 0 || estimates[0].High != trace.Unknown {
		t.Errorf("%+v", estimates)
	}
}

func TestBurstsAreNotLeftOut(t *testing.T) {
	const cycle, burst, spacing = 20_000_000, 6_000_000, 20_000
	random := rand.New(rand.NewPCG(1, 2))
	launches := func(span Span, visit func(time int64)) (count float64) {
		for time := span.Start / spacing * spacing; time < span.End; time += spacing {
			if time%cycle < burst {
				visit(time)
				count++
			}
		}
		return count
	}
	e := NewEstimator(1)
	e.Begin(1, 1, 0)
	var (
		estimates []trace.Estimate
		now       int64
		likely    float64
	)
	for countsLeft, opening := 0, 0; opening < 4000; opening++ {
		now += 30_000_000 + random.Int64N(cycle)
		if e.HasClock() && countsLeft > 0 {
			var changed bool
			c := NewCount(Span{now, now + 5_000_000}, map[uint16]float64{1: 0})
			launches(c.Span, func(time int64) { c.Tick(1, 0, time) })
			if estimates, changed = e.AddCount(estimates, c); changed {
				countsLeft = 1
			}
			countsLeft--
			continue
		}
		w := NewWindow(Span{now, now + 1_500_000})
		likely += launches(w.Span, func(time int64) {
			w.Call(1, 0, time, 0)
			w.Event(1, &trace.Event{Op: 1})
		})
		estimates, countsLeft = e.AddWindow(estimates, w, func(uint16) bool { return false }), 4
	}
	for _, estimate := range estimates {
		likely += float64(estimate.Count)
	}
	if truth := float64(now) * burst / cycle / spacing; math.Abs(likely/truth-1) > 0.08 {
		t.Errorf("%.0f for %.0f", likely, truth)
	}
}
