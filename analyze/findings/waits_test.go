package findings

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/dmbpf/dmbpf/trace"
)

// spell gives each rank's waits, and the waiting that it caused, in milliseconds.
func spell(waits []Waits) string {
	var parts []string
	for _, w := range waits {
		rank := w.Process.PID() - 100
		for _, state := range slices.Sorted(maps.Keys(w.States)) {
			parts = append(parts, fmt.Sprintf("%d %s %g", rank, state, math.Round(w.States[state]*1e6)/1e3))
		}
		if w.CausedSeconds > 0 {
			parts = append(parts, fmt.Sprintf("%d caused %g", rank, math.Round(w.CausedSeconds*1e6)/1e3))
		}
	}
	return strings.Join(parts, ", ")
}

// completedIn turns a receive into a part of the wait that completed it.
func completedIn(wait trace.OpID, posted float64, e *trace.Event) {
	e.Op, e.Within, e.Flags, e.Posted = opIrecv, wait, trace.Part, at(posted)
}

func TestWaitsOnPaper(t *testing.T) {
	for name, test := range map[string]struct {
		ranks int
		write func(s *script)
		want  string
	}{
		"late sender":   {2, func(s *script) { s.message(0, 1, span{25, 26}, span{5, 27}) }, "0 caused 20, 1 late_sender 20"},
		"early sender":  {2, func(s *script) { s.message(0, 1, span{5, 6}, span{25, 26}) }, ""},
		"late receiver": {2, func(s *script) { s.message(0, 1, span{5, 19}, span{17, 20}) }, "0 late_receiver 12, 1 caused 12"},
		"late receiver of a nonblocking send": {2, func(s *script) {
			send, _ := s.message(0, 1, span{1, 2}, span{17, 20})
			send.Op, send.Flags = opIsend, trace.Async
			done := s.call(0, opIsend, trace.Complete, 7, 19)
			done.Within, done.Flags, done.Posted = opWait, trace.Part, at(1)
		}, "0 late_receiver 10, 1 caused 10"},
		"a wait for two counts the later once": {3, func(s *script) {
			for sender, entry := range []float64{10, 30} {
				_, receive := s.message(sender, 2, span{entry, 40 - entry/10}, span{5, 31})
				completedIn(opWait, 1, receive)
			}
		}, "1 caused 25, 2 late_sender 25"},
		"waiting in a probe": {2, func(s *script) {
			s.call(1, opProbe, trace.Call, 5, 26).Peer = 0
			s.message(0, 1, span{25, 26}, span{26.001, 27})
		}, "0 caused 20, 1 late_sender 20"},
		"barrier": {3, func(s *script) { s.collective(opBarrier, span{10, 31}, span{30, 31}, span{18, 32}) },
			"0 wait_at_collective 20, 1 caused 32, 2 wait_at_collective 12"},
		"late broadcast": {3, func(s *script) { s.collective(opBcast, span{20, 21}, span{5, 22}, span{30, 31}) }, "0 caused 15, 1 late_broadcast 15"},
		"early reduce":   {3, func(s *script) { s.collective(opReduce, span{4, 32}, span{1, 2}, span{30, 31}) }, "0 early_reduce 26, 2 caused 26"},
		"entry skew":     {2, func(s *script) { s.collective(opNCCL, span{3, 4}, span{23, 24}) }, "0 entry_skew 20, 1 caused 20"},
		"a chain is charged to its head": {3, func(s *script) {
			s.message(0, 1, span{25, 25.5}, span{5, 26})
			s.message(1, 2, span{26, 27}, span{5, 28})
		}, "0 caused 40, 1 late_sender 20, 2 late_sender 21"},
		"also if the head's send returns last": {3, func(s *script) {
			s.message(0, 1, span{25, 60}, span{5, 25})
			s.message(1, 2, span{25.001, 27}, span{5.001, 28})
		}, "0 caused 40, 1 late_sender 20, 2 late_sender 20"},
		"also after work that both did": {3, func(s *script) {
			s.message(0, 1, span{20, 20}, span{0, 20})
			s.message(1, 2, span{70, 70}, span{50, 70})
		}, "0 caused 40, 1 late_sender 20, 2 late_sender 20"},
		"a link that adds its own delay shares the blame": {3, func(s *script) {
			s.message(0, 1, span{20, 20}, span{0, 20})
			s.message(1, 2, span{27, 27}, span{0, 27})
		}, "0 caused 40, 1 late_sender 20, 1 caused 7, 2 late_sender 27"},
		"an inferred message that the times do not bear out proves no wait, and blames nobody further on": {3, func(s *script) {
			_, receive := s.message(0, 1, span{10, 10}, span{0, 20})
			receive.Flags = trace.Inferred
			s.message(1, 2, span{20, 21}, span{0, 22})
		}, "2 late_sender 20"},
		"an inferred message counts where its receive ends with it": {2, func(s *script) {
			_, receive := s.message(0, 1, span{20, 20}, span{0, 21})
			receive.Flags = trace.Inferred
		}, "0 caused 20, 1 late_sender 20"},
		"polling is not work": {2, func(s *script) {
			for poll := range 20 {
				s.call(0, opTest, trace.Call, float64(poll), float64(poll)+0.001)
			}
			s.message(0, 1, span{19.001, 20}, span{0, 21})
		}, "1 late_sender 19.001"},
		"an inferred collective counts where times prove it": {2, func(s *script) {
			s.collective(opBarrier, span{10, 32}, span{30, 31})[0].Flags |= trace.Inferred
			s.collective(opBarrier, span{40, 61}, span{60, 62})[0].Flags |= trace.Inferred
			s.collective(opBarrier, span{61.5, 91}, span{90, 92})[0].Flags |= trace.Inferred
		}, "0 wait_at_collective 40, 1 caused 40"},
		"a gap": {2, func(s *script) {
			s.message(0, 1, span{25, 26}, span{5, 27})
			s.Gaps = []trace.Gap{{Process: processOf(0), Op: opTest, Start: at(1), End: at(2)}}
		}, ""},
		"a gap in CUDA hides no waiting for ranks": {2, func(s *script) {
			s.message(0, 1, span{25, 26}, span{5, 27})
			s.Gaps = []trace.Gap{{Process: processOf(0), Op: opCopy, Start: at(1), End: at(20)}}
		}, "0 caused 20, 1 late_sender 20"},
		"a loss": {2, func(s *script) {
			s.message(0, 1, span{25, 26}, span{5, 27})
			s.Losses = []trace.Loss{{Time: at(300), Count: 1}}
		}, ""},
		"the last on this node waited for another node": {2, func(s *script) {
			s.Comms[0].Size, s.Comms[0].Members = 3, []int32{0, 1, 2}
			s.collective(opBarrier, span{10, 90}, span{30, 90})
		}, ""},
	} {
		s := newScript(test.ranks)
		test.write(s)
		if got := spell(s.diagnose().Waits); got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, test.want)
		}
	}
}

func TestNCCLSkewCountsEachDelayOnce(t *testing.T) {
	for name, test := range map[string]struct {
		// The ranks enter their n-th collective at n times their period, and rank 1 a further offset later.
		periods [2]float64
		offset  float64
		held    bool
		flags   trace.Flags
		want    string
	}{
		"one host runs ever further ahead":  {[2]float64{10, 30}, 0, false, 0, "0 entry_skew 200, 1 caused 200"},
		"a steady lead costs nothing more":  {[2]float64{10, 10}, 4, false, 0, "0 entry_skew 4, 1 caused 4"},
		"the early host waits each time":    {[2]float64{30, 30}, 20, true, 0, "0 entry_skew 200, 1 caused 200"},
		"inferred, and proved by the waits": {[2]float64{30, 30}, 20, true, trace.Inferred, "0 entry_skew 180, 1 caused 180"},
		"inferred, and nothing proves it":   {[2]float64{10, 30}, 0, false, trace.Inferred, ""},
	} {
		s := newScript(2)
		for n := 1.0; n <= 10; n++ {
			early, late := n*test.periods[0], n*test.periods[1]+test.offset
			members := s.collective(opNCCL, span{early, early + 0.001}, span{late, late + 0.001})
			members[0].Flags |= trace.Synchronizing
			members[1].Flags |= trace.Synchronizing | test.flags
			for rank, posted := range []float64{early, late} {
				if test.held {
					done := s.call(rank, opNCCL, trace.Complete, posted+0.5, late+1)
					done.Within, done.Flags, done.Posted = opSync, trace.Part, at(posted)
				}
			}
		}
		if got := spell(s.diagnose().Waits); got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, test.want)
		}
	}
}
