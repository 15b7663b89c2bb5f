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

// A node is a detector, and the way from its history to the summary's.
type node struct {
	*findings.Detector
	shift     int64
	processID func(trace.ProcessID) trace.ProcessID
	siteID    func(trace.SiteID) trace.SiteID
}

// findingTable has one node, unless the summary joins recordings or does not see every event.
type findingTable struct {
	nodes []node
	// fed is the detector that the summary's batches go to, or nil.
	fed *findings.Detector
	// given holds the running calls that are known without a detector.
	given []findings.Running
}

func same[T any](value T) T { return value }

func newFindingTable(selection Selection) *findingTable {
	d := findings.New(selection.From, selection.To)
	return &findingTable{nodes: []node{{d, 0, same[trace.ProcessID], same[trace.SiteID]}}, fed: d}
}

// disconnect is for a summary whose batches are not the whole history of one node.
func (t *findingTable) disconnect() { *t = findingTable{} }

func (t *findingTable) addBatch(_ *history, batch *trace.Batch) {
	if t.fed != nil {
		_ = t.fed.Add(batch) // It never fails.
	}
}

func (n *node) process(v *view, id trace.ProcessID) *process {
	if p := v.byID.slotOf(n.processID(id)).value; p != nil {
		return p
	}
	return &process{Process: trace.Process{ID: id, Rank: trace.None}}
}

func (t *findingTable) report(v *view, r *Report) {
	r.Findings, r.Waits = []Finding{}, []Waits{}
	for _, n := range t.nodes {
		diagnosis := n.Diagnose()
		for _, f := range diagnosis.Findings {
			if v.concerns(&f, n.process(v, f.Witness)) {
				r.Findings = append(r.Findings, n.finding(v, f))
			}
		}
		for _, w := range diagnosis.Waits {
			if p := n.process(v, w.Process); v.isSelected(p) {
				r.Waits = append(r.Waits, Waits{v.who(p), w})
			}
		}
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return a.Compare(&b.Finding) })
	slices.SortStableFunc(r.Waits, func(a, b Waits) int { return a.Compare(b.Who) })
}

// concerns reports whether a finding involves a selected rank and function.
func (v *view) concerns(f *findings.Finding, witness *process) bool {
	hasRank := func(rank int32) bool { return v.selection.hasProcess(v.worlds[witness.World], rank) }
	return (v.isSelected(witness) || slices.ContainsFunc(f.Ranks, hasRank)) && v.selection.hasOp(f.Op)
}

func (n *node) finding(v *view, f findings.Finding) Finding {
	f.From, f.To = f.From+n.shift, f.To+n.shift
	origin := cmp.Or(v.origin, min(v.start, f.From))
	row := Finding{
		Finding: f, World: v.world(n.process(v, f.Witness)),
		FromSeconds: seconds(max(f.From-origin, 0)), ToSeconds: seconds(f.To - origin),
	}
	if f.Culprit != 0 {
		who := v.who(n.process(v, f.Culprit))
		row.Rank, row.PID = who.Rank, who.PID
	}
	if f.Site != 0 {
		row.CallSite = new(v.callSite(n.siteID(f.Site)))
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
	add := func(n *node, calls []findings.Running) {
		for _, call := range calls {
			p := n.process(v, call.Process)
			if times[p] == nil {
				times[p] = map[int32]int64{}
			}
			start, end := v.selection.clip(call.Start+n.shift, call.End+n.shift)
			times[p][call.Thread] = end - start
		}
	}
	add(&node{processID: same[trace.ProcessID]}, t.given)
	for _, n := range t.nodes {
		add(&n, n.Running())
	}
	return times
}
