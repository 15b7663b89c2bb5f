package analyze

import (
	"cmp"
	"slices"

	"github.com/dmbpf/dmbpf/trace"
)

// A Loss counts the events that were lost for one cause.
type Loss struct {
	Cause string `json:"cause"`
	Count int64  `json:"count"`
}

// A Gap totals the stretches in which a process's calls were not probed.
type Gap struct {
	Who
	// Op is empty where no function was probed.
	Op      string  `json:"op"`
	Cause   string  `json:"cause"`
	Count   int64   `json:"count"`
	Seconds float64 `json:"seconds"`
}

// missing is what a history is known to lack.
type missing struct {
	lost   int64
	losses map[string]int64
	gaps   map[gapKey]gapTotal
}

type gapKey struct {
	process *process
	op      trace.OpID
	cause   string
}

type gapTotal struct{ count, nanoseconds int64 }

// mayHold allows for a loss that was noticed after the range and lies in it.
func (s *Selection) mayHold(loss trace.Loss) bool { return loss.Count > 0 && loss.Time >= s.From }

// cutGap cuts a gap to the range, and reports whether it touches it.
func (s *Selection) cutGap(gap *trace.Gap) bool {
	endsInside := s.hasTime(gap.End)
	gap.Start, gap.End = s.clip(gap.Start, gap.End)
	return gap.Start < gap.End || endsInside
}

func (h *history) addMissing(batch *trace.Batch) {
	for _, loss := range batch.Losses {
		if h.selection.mayHold(loss) {
			h.lost += loss.Count
			h.losses[loss.Cause] += loss.Count
		}
	}
	for _, gap := range batch.Gaps {
		if !h.selection.cutGap(&gap) {
			continue
		}
		key := gapKey{h.process(gap.Process), gap.Op, gap.Cause}
		total := h.gaps[key]
		h.gaps[key] = gapTotal{total.count + 1, total.nanoseconds + gap.End - gap.Start}
	}
}

// A scope is the calls that a row draws on. A field left zero stands for all.
type scope struct {
	process  *process
	function Function
}

// everyFunction is the function of a gap in which nothing was probed.
var everyFunction = Function{Op: "*"}

// A gapping says what the gaps that touch a scope hide.
type gapping struct {
	// unseen is sampled or unbounded.
	unseen int64
	roles  trace.Roles
}

func (v *view) markGaps() {
	for key := range v.gaps {
		if !v.isSelected(key.process) {
			continue
		}
		function, unseen := everyFunction, int64(unbounded)
		if key.op != 0 {
			function = v.ops[key.op]
		}
		if key.cause == trace.Sampled {
			unseen = sampled
		}
		for _, s := range []scope{{key.process, function}, {process: key.process}, {function: function}, {}} {
			v.gapped[s] = gapping{min(v.gapped[s].unseen, unseen), v.gapped[s].roles | ^v.never[key.op]}
		}
	}
}

// unseen bounds the calls that a row lacks. A loss names no process, so it touches every row.
func (v *view) unseen(s scope) int64 { return v.unseenOf(s, ^trace.Roles(0)) }

// unseenOf is for a row that only events of some roles add to.
func (v *view) unseenOf(s scope, roles trace.Roles) int64 {
	var unseen int64
	for _, g := range []gapping{v.gapped[s], v.gapped[scope{s.process, everyFunction}]} {
		if g.roles&roles != 0 {
			unseen = min(unseen, g.unseen)
		}
	}
	if unseen != 0 && v.lost != 0 {
		return unbounded
	}
	return cmp.Or(unseen, v.lost)
}

// unseenTransfers is for a row that counts transfers, of which one call can make any number.
func (v *view) unseenTransfers(s scope, roles ...trace.Role) int64 {
	if unseen := v.unseenOf(s, cmp.Or(trace.RolesOf(roles...), ^trace.Roles(0))); unseen <= 0 {
		return unseen
	}
	return unbounded
}

type lossTable struct{}

func (*lossTable) report(v *view, r *Report) {
	r.LostEvents, r.Losses, r.Gaps = v.lost, []Loss{}, []Gap{}
	for cause, count := range v.losses {
		r.Losses = append(r.Losses, Loss{cause, count})
	}
	slices.SortFunc(r.Losses, func(a, b Loss) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Cause, b.Cause))
	})
	for key, total := range v.gaps {
		if v.isSelected(key.process) {
			r.Gaps = append(r.Gaps, Gap{v.who(key.process), v.ops[key.op].Op, key.cause, total.count, seconds(total.nanoseconds)})
		}
	}
	slices.SortFunc(r.Gaps, func(a, b Gap) int {
		return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), a.Compare(b.Who),
			cmp.Compare(a.Op, b.Op), cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.Count, b.Count))
	})
	if len(r.Losses)+len(r.Gaps) > 0 {
		v.inexact = true
	}
}
