package calls

import (
	"math"
	"slices"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes/budget"
	"github.com/dmbpf/dmbpf/trace"
)

// A meter is what the governor knows of one function in one process.
type meter struct {
	placed *placement
	// load is what its exact calls have cost since the last charge.
	load budget.Load
	// off is when it was last sampled: from when, and until when or for ever. Of that, window was probed.
	off, window budget.Span
	// reported is how far its gaps are in the history.
	reported int64
}

const forEver = math.MaxInt64

func (m *meter) isSampled() bool { return m.off.End == forEver }

// covers reports whether a call belongs in the history. Links close in the
// background, so the kernel reports a few calls that estimates stand for already.
func (m *meter) covers(head *bpf.CallsRecord) bool {
	start, end := int64(head.StartNs), int64(head.EndNs)
	if bpf.CallsRecordKind(head.Kind) == bpf.CallsRecordKindRECORD_UNFINISHED {
		return start >= m.off.End // An earlier one only lost its exit probe.
	}
	return start < m.off.Start || start >= m.off.End || m.window.Holds(start, end)
}

// A sampler holds one process to the budget.
type sampler struct {
	account   *budget.Account
	estimator *budget.Estimator
	meters    map[uint16]*meter
	// busy lists the functions that have a cost, and threads has the same costs by thread.
	busy    []uint16
	threads budget.Threads

	sampled []uint16
	// window or count is what is being read.
	window *budget.Window
	count  *budget.Count
	// crowded is true where counting the clock took much of the job's time.
	crowded bool
	// exposed is true once a function that nests has been sampled. The kernel takes the calls inside it for the job's.
	exposed bool
}

func newSampler(process trace.ProcessID, share float64, now int64) *sampler {
	return &sampler{
		account: budget.NewAccount(share, now), estimator: budget.NewEstimator(process),
		meters: map[uint16]*meter{},
	}
}

func (s *sampler) addLibrary(library *probedLibrary) {
	for i := range library.placements {
		placed := &library.placements[i]
		if s.meters[placed.entry.Value] == nil {
			s.meters[placed.entry.Value] = &meter{placed: placed}
		}
	}
}

func (s *sampler) isSampled(placed *placement) bool { return s.meters[placed.entry.Value].isSampled() }

// tally takes the records that stand for no event: a clock's ticks, and a library's calls to itself.
func (s *sampler) tally(p *process, head *bpf.CallsRecord, fees fees) {
	m, time, thread := s.meters[head.Function], int64(head.EndNs), int32(head.Thread)
	if bpf.CallsRecordKind(head.Kind) == bpf.CallsRecordKindRECORD_TICK {
		if c := s.count; c != nil && m != nil && c.Holds(time, time) {
			if s.exposed && p.callsItself(m.placed, head.ReturnAddress) {
				c.Nested(head.Function, thread, time)
			} else {
				c.Tick(head.Function, thread, time)
			}
		}
		return
	}
	const calls = int(bpf.CallsAlarmNESTED_CALLS)
	switch {
	case m == nil:
	case !m.isSampled():
		s.book(m, head, calls, fees.ofTraps(m.placed))
	case s.window != nil && m.window.Holds(time, time):
		s.window.Nested(head.Function, thread, time, float64(calls)*fees.ofTraps(m.placed))
	}
}

// book adds exact calls to the next charge.
func (s *sampler) book(m *meter, head *bpf.CallsRecord, calls int, fee float64) {
	if m.load.Calls == 0 {
		s.busy = append(s.busy, head.Function)
	}
	cost := float64(calls) * fee
	m.load.Calls, m.load.Cost = m.load.Calls+calls, m.load.Cost+cost
	s.threads.Add(int32(head.Thread), int64(head.EndNs), cost)
}

// callsItself reports whether a call returns into the library that defines it, and that holds no code of the job's.
func (p *process) callsItself(placed *placement, returnAddress uint64) bool {
	m, ok := p.mappingAt(returnAddress)
	return ok && m.file != nil && m.file.binding &&
		slices.ContainsFunc(m.file.plans, func(plan *plan) bool { return plan.functionAt(placed.address) == placed })
}

// decode passes a record to its decoder, books its cost, and keeps its events only if they belong in the history.
func (s *sampler) decode(p *process, decoder Decoder, call *Call, out *Output, fees fees) {
	head, m, first := call.Head, s.meters[call.Head.Function], len(out.Events)
	if m == nil {
		return // The probes of the program that it ran before are still being removed.
	}
	call.Sampled = s.window != nil && m.window.Holds(int64(head.StartNs), int64(head.EndNs))
	call.Dropped = !m.covers(head) || s.exposed && p.callsItself(m.placed, head.ReturnAddress)
	if decodeIn(p.labeller, decoder, call, out); call.Dropped {
		out.Events = out.Events[:first]
	}
	isCall := bpf.CallsRecordKind(head.Kind) == bpf.CallsRecordKindRECORD_CALL
	switch {
	case call.Sampled && !call.Dropped && !call.Unscaled:
		for i := range out.Events[first:] {
			s.window.Event(head.Function, &out.Events[first+i])
		}
		if isCall {
			s.window.Call(head.Function, int32(head.Thread), int64(head.EndNs), fees.ofCall(m.placed))
		}
	case !m.isSampled() && m.covers(head) && (isCall || call.Event.Flags.Has(trace.Unfinished)):
		s.book(m, head, 1, fees.ofCall(m.placed))
	}
}

// charge books the exact calls since the last charge, and returns the functions to sample from now on.
func (s *sampler) charge(now int64) []uint16 {
	loads := make([]budget.Load, len(s.busy))
	for i, function := range s.busy {
		m := s.meters[function]
		loads[i] = budget.Load{
			Function: function, Calls: m.load.Calls, Cost: m.load.Cost * s.threads.Busiest / s.threads.All,
			Polls: m.placed.row.Polls, Essential: m.placed.row.Essential,
		}
		m.load = budget.Load{}
	}
	s.busy, s.threads = s.busy[:0], budget.Threads{}
	return s.account.Charge(now, loads)
}
