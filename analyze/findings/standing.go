package findings

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/trace"
)

// staleAfter is more than the time between two looks at a thread.
const staleAfter = 2500 * millisecond

// A standing is the long call that a thread was last found in.
type standing struct {
	// rows are those of the last look.
	rows []trace.Standing
	// since is the call's start if that is known, and else the first look that found it.
	since int64
}

// enqueued counts a process's collectives on one NCCL communicator.
type enqueued struct {
	count int64
	last  place
	// The last was begun at posted. It was seen to have finished at done, and the one before it at previousDone; or those are 0.
	posted, done, previousDone int64
}

func (p *process) enqueue(e *trace.Event) {
	if len(p.enqueued) < maxCollectives || p.enqueued[e.Comm] != nil {
		q := keyed.Entry(p.enqueued, e.Comm)
		*q = enqueued{count: q.count + 1, last: place{e.Site, e.Op}, posted: e.Posted, previousDone: q.done}
	}
}

func (d *Detector) addStanding(row trace.Standing) {
	if row.Time >= d.to {
		return
	}
	d.function(row.Op)
	t := d.thread(row.Process, row.Thread)
	s := &t.standing
	t.process.job.surveyed = max(t.process.job.surveyed, row.Time)
	d.surveyed[row.Process.Node()] = max(d.surveyed[row.Process.Node()], row.Time)
	if len(s.rows) > 0 && s.rows[0].Time == row.Time {
		s.rows = append(s.rows, row)
		return
	}
	if row.Since != trace.Unknown {
		s.since = row.Since
	} else if len(s.rows) == 0 || s.rows[0].Op != row.Op || s.rows[0].Since != row.Since || row.Time-s.rows[0].Time > staleAfter {
		s.since = row.Time
	}
	s.rows = append(s.rows[:0], row)
}

// stands gives the time for which a thread is known to be in its present call.
// A job that was killed while it hung still stands where it was last seen.
func (d *Detector) stands(t *thread) (known interval, ok bool) {
	s, p := &t.standing, t.process
	if len(s.rows) == 0 {
		return known, false
	}
	seen, now, surveyed := s.rows[0].Time, d.now, min(p.job.surveyed, d.surveyed[p.ID.Node()])
	if p.End != 0 {
		now, surveyed = min(now, p.End), min(surveyed, p.End-staleAfter/5)
	}
	if t.returned > seen || now-seen > staleAfter || surveyed-seen > staleAfter/5 {
		return known, false
	}
	return interval{max(s.since, t.returned), seen}, true
}

// A Running is a call that has not returned, as far as it has been seen.
type Running struct {
	Process    trace.ProcessID
	Thread     int32
	Start, End int64
}

// Running lists the long calls that threads are in.
func (d *Detector) Running() (calls []Running) {
	for _, p := range d.processes {
		for _, t := range p.threads {
			if known, ok := d.stands(t); ok {
				calls = append(calls, Running{p.ID, t.id, known.start, known.end})
			}
		}
	}
	return calls
}

// standingThread gives a thread that stands in a long call, if the process has none that may be getting on.
func (d *Detector) standingThread(p *process) (chosen *thread) {
	for _, t := range slices.SortedFunc(maps.Values(p.threads), func(a, b *thread) int { return cmp.Compare(a.index, b.index) }) {
		_, stands := d.stands(t)
		isMain := int(t.id) == p.ID.PID()
		switch {
		case !stands && (isMain || d.now-t.returned < staleAfter && p.End == 0):
			return nil
		case stands && (isMain || chosen == nil && t.returned != 0):
			// Any other thread that never returned may be a listener, beside a main thread that computes.
			chosen = t
		}
	}
	return chosen
}
