package analyze

import (
	"cmp"
	"slices"

	"github.com/dmbpf/dmbpf/analyze/findings"
	"github.com/dmbpf/dmbpf/trace"
)

// A Finding is something wrong with the job, and the time that it cost.
type Finding struct {
	findings.Finding
	World int `json:"world,omitempty"`
	// Rank and PID name the process to blame, where there is one.
	Rank *int32 `json:"rank"`
	PID  int    `json:"pid,omitempty"`
	// CallSite is where Op was called.
	CallSite *CallSite `json:"site"`
	// FromSeconds and ToSeconds count from the start of the recording.
	FromSeconds float64 `json:"from_seconds"`
	ToSeconds   float64 `json:"to_seconds"`
}

// Waits totals how long one process waited for others, and made them wait.
type Waits struct {
	Who
	findings.Waits
}

type findingTable struct {
	// detector is nil in a summary that does not see single events, and given then holds the running calls.
	detector *findings.Detector
	given    []findings.Running
	// isApart says that the detector is not fed with the summary's batches.
	isApart bool
}

func newFindingTable(selection Selection) *findingTable {
	return &findingTable{detector: findings.New(selection.From, selection.To)}
}

func (t *findingTable) addBatch(_ *history, batch *trace.Batch) {
	if t.detector != nil && !t.isApart {
		_ = t.detector.Add(batch) // It never fails.
	}
}

// known finds a process without adding one to the history.
func (v *view) known(id trace.ProcessID) *process {
	if p := v.byID.slotOf(id).value; p != nil {
		return p
	}
	return &process{Process: trace.Process{ID: id, Rank: trace.None}}
}

func (t *findingTable) report(v *view, r *Report) {
	r.Findings, r.Waits = []Finding{}, []Waits{}
	if t.detector == nil {
		return
	}
	diagnosis := t.detector.Diagnose()
	for _, f := range diagnosis.Findings {
		if v.concerns(&f, v.known(f.Witness)) {
			r.Findings = append(r.Findings, v.finding(f))
		}
	}
	for _, w := range diagnosis.Waits {
		if p := v.known(w.Process); v.isSelected(p) {
			r.Waits = append(r.Waits, Waits{v.who(p), w})
		}
	}
	slices.SortStableFunc(r.Waits, func(a, b Waits) int { return a.Compare(b.Who) })
}

// concerns reports whether a finding involves a selected rank and function.
func (v *view) concerns(f *findings.Finding, witness *process) bool {
	hasRank := func(rank int32) bool { return v.selection.hasProcess(v.worlds[witness.World], rank) }
	return (v.isSelected(witness) || slices.ContainsFunc(f.Ranks, hasRank)) && v.selection.hasOp(f.Op)
}

func (v *view) finding(f findings.Finding) Finding {
	origin := cmp.Or(v.origin, min(v.start, f.From))
	row := Finding{
		Finding: f, World: v.world(v.known(f.Witness)),
		FromSeconds: seconds(max(f.From-origin, 0)), ToSeconds: seconds(f.To - origin),
	}
	if f.Culprit != 0 {
		who := v.who(v.known(f.Culprit))
		row.Rank, row.PID = who.Rank, who.PID
	}
	if f.Site != 0 {
		row.CallSite = new(v.callSite(f.Site))
	}
	return row
}

// running gives the time that each thread has been seen to spend in a call that has not returned.
func (t *findingTable) running(v *view) map[*process]map[int32]int64 {
	// Calls that cross the end of a range are counted when they return.
	if v.selection.To != 0 || v.selection.narrowsEvents() {
		return nil
	}
	times := map[*process]map[int32]int64{}
	calls := t.given
	if t.detector != nil {
		calls = t.detector.Running()
	}
	for _, call := range calls {
		p := v.known(call.Process)
		if times[p] == nil {
			times[p] = map[int32]int64{}
		}
		start, end := v.selection.clip(call.Start, call.End)
		times[p][call.Thread] = end - start
	}
	return times
}
