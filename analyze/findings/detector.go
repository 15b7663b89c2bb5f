package findings

import (
	"cmp"
	"math"
	"slices"

	"github.com/dmbpf/dmbpf/trace"
)

// A Detector reads a history. Many goroutines may call Diagnose at once, but none during Add.
type Detector struct {
	from, to  int64
	functions []function
	roster
	matches matches
	// pending holds the waits that a gap or loss may yet call into doubt, or an earlier wait explain.
	pending, settled []*wait
	ledger           ledger
	meters           map[trace.MeterID]meter
	gpus             map[string]*gpu
	losses           intervals
	nodes            []trace.Node
	// surveyed holds the time of each node's last standing, since nodes do not look at the same moments.
	surveyed map[int]int64
	// now is how far the history has come, and due when waits are next settled.
	now, due int64
}

// New returns a detector for the rows that end from from until before to. A to of 0 means no end.
func New(from, to int64) *Detector {
	return &Detector{
		from: from, to: cmp.Or(to, math.MaxInt64), roster: newRoster(),
		matches: matches{collectives: map[uint64]*collective{}},
		meters:  map[trace.MeterID]meter{}, gpus: map[string]*gpu{}, surveyed: map[int]int64{},
	}
}

// Add takes the next batch. It never fails.
func (d *Detector) Add(batch *trace.Batch) error {
	for _, op := range batch.Ops {
		*d.function(op.ID) = describe(op)
	}
	d.addCatalog(batch)
	d.addMeters(batch.Meters)
	d.addMissing(batch)
	d.addEstimates(batch.Estimates)
	samples, traffic := batch.Samples, batch.Traffic
	for i := range batch.Events {
		e := &batch.Events[i]
		for ; len(samples) > 0 && samples[0].End < e.End; samples = samples[1:] {
			d.addSample(&samples[0])
		}
		for ; len(traffic) > 0 && traffic[0].End < e.End; traffic = traffic[1:] {
			d.addTraffic(&traffic[0])
		}
		if d.selects(e.End) {
			d.addEvent(e)
		}
	}
	for i := range samples {
		d.addSample(&samples[i])
	}
	for i := range traffic {
		d.addTraffic(&traffic[i])
	}
	for _, row := range batch.Standings {
		d.addStanding(row)
	}
	if batch.Until != math.MaxInt64 {
		d.now = max(d.now, min(batch.Until, d.to))
	}
	return nil
}

func (d *Detector) selects(time int64) bool { return d.from <= time && time < d.to }

func (d *Detector) function(op trace.OpID) *function {
	if missing := int(op) + 1 - len(d.functions); missing > 0 {
		d.functions = append(d.functions, make([]function, missing)...)
	}
	return &d.functions[op]
}

// name is for Diagnose, which may change nothing.
func (d *Detector) name(op trace.OpID) string {
	if int(op) >= len(d.functions) || d.functions[op].name == "" {
		return "a call"
	}
	return d.functions[op].name
}

func (d *Detector) addEvent(e *trace.Event) {
	if d.now = max(d.now, e.End); e.End >= d.due || len(d.pending) >= maxPending {
		d.settle(e.End)
	}
	t, f := d.threadOf(e), d.function(callOf(e))
	p := t.process
	switch {
	case e.Flags.Has(trace.Unfinished):
		// Nobody knows for how long the thread stayed in the call.
		t.doubtful = true
		return
	case e.Flags.Has(trace.Part) && e.Duration == 0 && e.Role == trace.Complete:
		return
	}
	if p.first == 0 {
		p.first = e.End
	}
	p.last = max(p.last, e.End)
	if e.Within == 0 || e.Flags.Has(trace.Part) {
		if e.End > t.returned {
			d.addCall(t, e, f)
		}
		if e.Flags.Has(trace.Part) || e.Peer >= 0 {
			t.inVain = false
		}
	}
	if e.Role == trace.Call || e.Flags.Has(trace.Failed) {
		return
	}
	if e.Role == trace.Complete {
		d.addCompletion(t, e)
	} else if e.Role != trace.PostReceive {
		p.job.addTransfer(e)
		if f.nccl && e.Role == trace.Collective {
			p.enqueue(e)
		}
		if e.Match != 0 && p.Rank >= 0 {
			d.addMatched(t, e, d.function(e.Op))
		}
	}
}

// addCall takes the first row of a call that no other encloses.
func (d *Detector) addCall(t *thread, e *trace.Event, f *function) {
	t.addWaste(e, f)
	if f.communicates {
		t.addCommunication(e, f)
	}
	if !f.nccl && e.Duration > t.held.end-t.held.start {
		t.held = interval{e.Start(), e.End}
	}
	t.returned = e.End
}

// A Diagnosis is what a detector has found so far.
type Diagnosis struct {
	// Findings are in the order of [Finding.Compare].
	Findings []Finding
	// Waits has a row for each process that waited, or made another wait.
	Waits []Waits
}

// Diagnose gives what the history so far shows.
func (d *Detector) Diagnose() Diagnosis {
	ledger := d.currentLedger()
	result := Diagnosis{Waits: ledger.waits(d.processes)}
	for _, j := range d.jobs {
		callers := j.callers()
		late := d.stragglers(j, callers, ledger)
		if len(late) == 0 {
			late = d.imbalance(j, callers)
		}
		result.Findings = slices.Concat(result.Findings, d.hang(j), late, d.waste(callers, late), d.changes(j, callers, late))
	}
	slices.SortFunc(result.Findings, func(a, b Finding) int { return a.Compare(&b) })
	return result
}

// changes gives the changes in the job's pace, without counting again what another finding has.
func (d *Detector) changes(j *job, callers []*process, late []Finding) []Finding {
	phases := d.phaseChanges(j, callers)
	slowed := slices.DeleteFunc(d.variance(callers), func(v Finding) bool {
		overlaps := func(other Finding) bool { return other.From < v.To && v.From < other.To }
		return slices.ContainsFunc(late, func(f Finding) bool { return slices.Equal(v.Ranks, []int32{d.byID[f.Culprit].Rank}) }) ||
			2*len(v.Ranks) > len(callers) && v.Cause == "" && slices.ContainsFunc(phases, overlaps)
	})
	for i := range phases {
		for _, f := range slices.Concat(late, slowed) {
			phases[i].Seconds = max(phases[i].Seconds-f.Seconds, 0)
		}
	}
	return append(slowed, phases...)
}
