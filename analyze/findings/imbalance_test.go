package findings

import (
	"math"
	"testing"

	"github.com/dmbpf/dmbpf/trace"
)

// sampleOut hides a function of one rank for the first two seconds, and lets an estimate stand for its calls.
func (s *script) sampleOut(rank int, op trace.OpID, calls int64, blockedMS float64) {
	s.Gaps = append(s.Gaps, trace.Gap{Process: processOf(rank), Op: op, Start: at(1), End: at(2000), Cause: trace.Sampled})
	like := trace.Event{End: at(2000), Duration: int64(blockedMS*1e6) / calls, Process: processOf(rank), Op: op, Site: trace.SiteID(op)}
	s.Estimates = append(s.Estimates, trace.Estimate{Event: like, Since: at(1), Count: calls})
}

func TestStragglersOfSampledJobs(t *testing.T) {
	// hot gives each rank 100,000 sampled receives that block for so many milliseconds in all.
	hot := func(s *script, blockedMS ...float64) {
		for rank, blocked := range blockedMS {
			s.sampleOut(rank, opRecv, 100_000, blocked)
			s.call(rank, opSend, trace.Send, 0, 0.001)
			s.call(rank, opSend, trace.Send, 2000, 2000.001)
		}
	}
	// beside samples a function in a loop whose allreduces are all seen, and to which rank 1 comes late.
	beside := func(s *script, op trace.OpID) {
		s.loop(100, slower(1, 0, 100, 10))
		for rank := range s.ranks {
			s.sampleOut(rank, op, 100_000, 100)
		}
	}
	for name, test := range map[string]struct {
		write   func(*script)
		seconds float64
	}{
		"one rank blocks less":                  {func(s *script) { hot(s, 1200, 200, 1300) }, 1},
		"only calls that never wait are hidden": {func(s *script) { beside(s, opIsend) }, 0.98},
		"it may have waited unseen":             {write: func(s *script) { beside(s, opRecv) }},
		"all block alike":                       {write: func(s *script) { hot(s, 1200, 1000, 1300) }},
		"only one rank blocks more":             {write: func(s *script) { hot(s, 1200, 200, 200) }},
		"the difference is small":               {write: func(s *script) { hot(s, 400, 100, 400) }},
		"its probes slow it more":               {write: func(s *script) { hot(s, 1200, 200, 1300); s.sampleOut(1, opIsend, 100_000, 10) }},
		"it waits by polling":                   {write: func(s *script) { hot(s, 1200, 200, 1300); s.sampleOut(1, opTest, 10_000, 900) }},
		"its calls may be lost": {write: func(s *script) {
			hot(s, 1200, 200, 1300)
			s.Losses = append(s.Losses, trace.Loss{Time: at(1000), Count: 1})
		}},
	} {
		s, kind := newScript(3), ""
		for rank := range s.Processes {
			s.Processes[rank].End = at(2001)
		}
		if test.write(s); test.seconds > 0 {
			kind = Straggler
		}
		if f := s.want(t, name, kind, 1); math.Abs(f.Seconds-test.seconds) > 0.01 || f.Estimated != (kind != "") {
			t.Errorf("%s: found %+v", name, f)
		}
	}
}

func TestEstimatesCountOnlyWithinTheRange(t *testing.T) {
	s := newScript(2)
	s.sampleOut(0, opRecv, 100_000, 1000)
	d := New(at(500), at(1000))
	_ = d.Add(s.sorted())
	if got := seconds(d.process(processOf(0)).blocking.estimated); math.Abs(got-0.25) > 0.001 {
		t.Errorf("a quarter of a second's blocking lies in the range, and %g s were counted", got)
	}
}
