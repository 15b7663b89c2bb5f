package findings

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dmbpf/dmbpf/internal/synthetic"
	"github.com/dmbpf/dmbpf/trace"
)

// slower is 10 ms of work, and more for one rank in some steps.
func slower(slowRank, from, to int, more float64) func(step, rank int) float64 {
	return func(step, rank int) float64 {
		if (rank == slowRank || slowRank < 0) && from <= step && step < to {
			return 10 + more
		}
		return 10
	}
}

func queue(s *script, rank int, until, share float64) {
	s.sample(trace.Meter{Name: "run_queue", Process: processOf(rank)}, 0, until, share/10)
}

func useGPU(s *script, rank int) {
	s.sample(trace.Meter{Name: "gpu_memory", Component: "gpu0", Process: processOf(rank)}, 0, 0, 0)
}

// repeat adds calls of one rank that each take the given time of a period.
func repeat(s *script, times int, period, length float64, op trace.OpID, role trace.Role, bytes int64, flags trace.Flags) {
	for n := range times {
		e := s.call(0, op, role, float64(n+1)*period-length, float64(n+1)*period)
		e.Bytes, e.Flags, e.Peer = bytes, flags, 1
	}
}

func TestRules(t *testing.T) {
	const everyone = -1
	for name, test := range map[string]struct {
		write func(s *script)
		// kind is empty where there must be no finding at all.
		kind, cause string
		rank        int
		seconds     float64
	}{
		"even work":        {write: func(s *script) { s.loop(100, slower(0, 0, 0, 0)) }},
		"slight imbalance": {write: func(s *script) { s.loop(100, slower(2, 0, 100, 0.5)) }},
		"one hiccup":       {write: func(s *script) { s.loop(30, slower(2, 7, 8, 200)) }},
		"ranks take turns": {write: func(s *script) {
			s.loop(100, func(step, rank int) float64 { return slower(step%4, 0, 100, 20)(step, rank) })
		}},
		"oversubscribed": {write: func(s *script) {
			end := s.loop(50, slower(2, 0, 50, 10))
			queue(s, 2, end, 0.5)
			queue(s, 3, end, 0.4)
		}},
		"straggler": {func(s *script) { s.loop(50, slower(2, 0, 50, 20)) }, Straggler, "", 2, 1},
		"straggler among ranks that share CPUs": {func(s *script) {
			end := s.loop(50, slower(2, 0, 50, 20))
			for rank := range 4 {
				queue(s, rank, end, 0.2)
			}
		}, Straggler, "", 2, 1},
		"straggler that lacks a CPU only while it waits": {func(s *script) {
			end := s.loop(50, slower(2, 0, 50, 20))
			s.call(2, opFinalize, trace.Call, end, end+1000)
			s.sample(trace.Meter{Name: "run_queue", Process: processOf(2)}, end, end+1000, 0.07)
		}, Straggler, "", 2, 1},
		"CPU hog": {func(s *script) { queue(s, 2, s.loop(50, slower(2, 0, 50, 10)), 0.5) }, Straggler, "cpu_contention", 2, 0.5},
		"hot GPU": {func(s *script) {
			useGPU(s, 2)
			s.sample(trace.Meter{Name: "throttle", Component: "gpu0"}, 0, s.loop(50, slower(2, 0, 50, 10)), 1<<5)
		}, Straggler, "gpu_throttling", 2, 0.5},
		"lossy link": {func(s *script) {
			s.loop(50, slower(2, 0, 50, 10))
			s.Traffic = []trace.Traffic{{End: at(500), Process: processOf(2), Retransmits: 9}}
		}, Straggler, "retransmits", 2, 0.5},
		"one long delay": {func(s *script) { s.loop(10, slower(2, 7, 8, 3000)) }, Stall, "", 2, 3},
		"all slow down":  {func(s *script) { s.loop(200, slower(everyone, 150, 200, 30)) }, PhaseChange, "", nobody, 1.5},
		"all speed up":   {func(s *script) { s.loop(200, slower(everyone, 0, 50, 30)) }, PhaseChange, "", nobody, 0},
		"a slow period without waits": {func(s *script) {
			now := 0.0
			for step := range 300 {
				now += slower(0, 100, 200, 10)(step, 0)
				s.call(0, opSend, trace.Call, now, now)
			}
			s.sample(trace.Meter{Name: "run_queue", Process: processOf(0)}, 1000, 3000, 0.05)
		}, Variance, "cpu_contention", 0, 1},
		"pageable copies": {func(s *script) {
			repeat(s, 50, 10, 4, opCopyAsync, trace.HostToDevice, 1<<16, trace.Async|trace.Pageable)
		}, PageableCopies, "", 0, 0.2},
		"pinned copies": {write: func(s *script) {
			repeat(s, 50, 10, 4, opCopyAsync, trace.HostToDevice, 1<<24, trace.Async|trace.Pinned)
		}},
		"copies that only look pageable": {write: func(s *script) {
			repeat(s, 50, 10, 4, opCopyAsync, trace.HostToDevice, 1<<24, trace.Async|trace.Pageable|trace.Inferred)
		}},
		"a few small pageable copies": {write: func(s *script) {
			repeat(s, 50, 10, 0.01, opCopyAsync, trace.HostToDevice, 64, trace.Async|trace.Pageable)
		}},
		"repeated uploads": {func(s *script) {
			repeat(s, 50, 10, 4, opCopyAsync, trace.HostToDevice, 1<<24, trace.Async|trace.Pinned|trace.Resent)
		}, RepeatedUploads, "", 0, 0},
		"repeated uploads that move little": {write: func(s *script) {
			repeat(s, 50, 10, 4, opCopyAsync, trace.HostToDevice, 1<<20, trace.Async|trace.Pinned|trace.Resent)
		}},
		"blocking copies":          {func(s *script) { repeat(s, 50, 10, 4, opCopy, trace.DeviceToHost, 4, trace.Pageable) }, BlockingCopies, "", 0, 0.2},
		"device synchronisation":   {func(s *script) { repeat(s, 50, 10, 4, opDeviceSync, trace.Call, 0, 0) }, DeviceSyncs, "", 0, 0.2},
		"stream synchronisation":   {write: func(s *script) { repeat(s, 50, 10, 4, opSync, trace.Call, 0, 0) }},
		"small messages":           {func(s *script) { repeat(s, 10000, 0.01, 0.005, opSend, trace.Send, 8, 0) }, SmallTransfers, "", 0, 0.05},
		"small messages far apart": {write: func(s *script) { repeat(s, 2000, 0.2, 0.04, opSend, trace.Send, 8, 0) }},
		"idle GPU": {func(s *script) {
			useGPU(s, 0)
			s.sample(trace.Meter{Name: "utilization", Component: "gpu0"}, 0, 1000, 0)
			s.call(0, opRecv, trace.Receive, 200, 950)
		}, IdleGPU, "", 0, 0.7},
	} {
		s := newScript(4)
		test.write(s)
		if f := s.want(t, name, test.kind, test.rank); f.Cause != test.cause || math.Abs(f.Seconds-test.seconds) > test.seconds/10 {
			t.Errorf("%s: found %+v", name, f)
		}
	}
}

func TestPhaseChangeIsPlacedInALongJob(t *testing.T) {
	s := newScript(2)
	s.loop(4000, func(step, _ int) float64 { return 1000 * (1 + 2*float64(step/3000)) })
	found := s.diagnose().Findings
	if len(found) != 1 || found[0].Kind != PhaseChange || math.Abs(seconds(found[0].From-origin)-3000) > 20 {
		t.Errorf("found %+v", found)
	}
}

// Noisy work that is the same on all ranks, however it is sampled, raises nothing.
func TestNoiseAndSamplingRaiseNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 1))
		s := newScript(rapid.IntRange(2, 6).Draw(t, "ranks"))
		step := rapid.Float64Range(2, 300).Draw(t, "step")
		end := s.loop(200, func(int, int) float64 { return step * (0.8 + 0.4*random.Float64()) })
		for range rapid.IntRange(0, 6).Draw(t, "gaps") {
			gap := trace.Gap{Process: processOf(random.IntN(s.ranks)), Op: trace.OpID(random.IntN(2)) * opAllreduce, Start: at(end * random.Float64())}
			gap.End = gap.Start + int64(end*1e6*random.Float64()/4)
			s.Gaps = append(s.Gaps, gap)
			s.Events = slices.DeleteFunc(s.Events, func(e trace.Event) bool {
				return e.Process == gap.Process && gap.Start < e.End && e.Start() < gap.End
			})
		}
		if found := s.diagnose().Findings; len(found) > 0 {
			t.Fatalf("found %+v", found)
		}
	})
}

// A rank that waits in a function that is not probed looks as if it worked, until the gap is reported.
func TestAGapThatIsReportedLateStillCounts(t *testing.T) {
	s := newScript(3)
	s.loop(200, slower(2, 0, 200, 20))
	d, events := New(0, 0), s.sorted().Events
	s.Events = nil
	_ = d.Add(&s.Batch)
	reported := origin
	for chunk := range slices.Chunk(events, 45) {
		gap := trace.Gap{Process: processOf(2), Op: opRecv, Start: reported, End: chunk[len(chunk)-1].End}
		_ = d.Add(&trace.Batch{Events: chunk})
		if found := d.Diagnose().Findings; reported > origin && len(found) > 0 {
			t.Fatalf("before the gap's row: %+v", found)
		}
		_ = d.Add(&trace.Batch{Gaps: []trace.Gap{gap}})
		reported = gap.End
	}
	if got := d.Diagnose(); len(got.Findings)+len(got.Waits) > 0 {
		t.Errorf("got %+v", got)
	}
}

type sinkFunc func(*trace.Batch) error

func (f sinkFunc) Add(batch *trace.Batch) error { return f(batch) }

// The slow rank of a stencil is named, and looking on while the history grows changes nothing.
func TestSyntheticJobs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		job := synthetic.Job{Ranks: rapid.IntRange(3, 12).Draw(t, "ranks"), GPU: rapid.Bool().Draw(t, "gpu"), Seed: rapid.Uint64().Draw(t, "seed")}
		job.Events, job.SlowRank, job.Delay = int64(job.Ranks)*1200, rapid.IntRange(0, job.Ranks-1).Draw(t, "slow"), 40*time.Millisecond
		watched, left, batches := New(0, 0), New(0, 0), 0
		_ = job.Play(sinkFunc(func(batch *trace.Batch) error {
			if batches++; batches%16 == 0 {
				watched.Diagnose()
			}
			_ = left.Add(batch)
			return watched.Add(batch)
		}))
		got := left.Diagnose()
		if !reflect.DeepEqual(got, watched.Diagnose()) {
			t.Fatalf("looking changed the diagnosis")
		}
		if top := got.Findings[0]; top.Kind != Straggler || left.byID[top.Culprit].Rank != int32(job.SlowRank) || math.Abs(top.DelaySeconds-0.040) > 0.004 {
			t.Fatalf("found %v, first %+v", kinds(got.Findings), top)
		}
	})
}

func BenchmarkDetector(b *testing.B) {
	var batches []*trace.Batch
	const events = 2_000_000
	_ = synthetic.Job{Ranks: 64, Events: events, SlowRank: 5, Delay: time.Millisecond}.Play(sinkFunc(func(batch *trace.Batch) error {
		batches = append(batches, new(*batch))
		*batch = trace.Batch{}
		return nil
	}))
	b.ReportAllocs()
	for b.Loop() {
		d := New(0, 0)
		for _, batch := range batches {
			_ = d.Add(batch)
		}
		d.Diagnose()
	}
	b.ReportMetric(float64(b.N*events)/b.Elapsed().Seconds(), "events/s")
}
