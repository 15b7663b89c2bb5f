package analyze

import (
	"slices"

	"github.com/dmbpf/dmbpf/trace"
)

// A Rank totals one process. Its Tally holds the calls that no other traced
// call encloses, of all threads.
type Rank struct {
	Who
	Name          string  `json:"name"`
	TracedSeconds float64 `json:"traced_seconds"`
	// Threads counts those that made calls.
	Threads int `json:"threads"`
	// Share is the part of TracedSeconds that the busiest thread spent in calls, from 0 to 1.
	Share float64 `json:"share"`
	// SentBytes and ReceivedBytes are the point-to-point and one-sided parts of Bytes.
	SentBytes     int64 `json:"sent_bytes"`
	ReceivedBytes int64 `json:"received_bytes"`
	// Exited is for a live view.
	Exited bool `json:"-"`
	Tally

	id trace.ProcessID
}

type rankTable struct {
	byThread ledger[int32, threadCounter]
	running  func(*view) map[*process]map[int32]int64
}

type threadCounter struct {
	counter
	// moved is indexed by role.
	moved [len(trace.RoleNames)]int64
}

func (t *rankTable) addEvents(h *history, rows []row) {
	for i := range rows {
		r := &rows[i]
		if isNested(r.Event) {
			continue
		}
		c := t.byThread.at(r.process, r.Thread)
		c.addMixed(r)
		// Time before the range is no part of a share of it.
		c.nanoseconds -= max(h.selection.From-(r.End-r.OwnTime()), 0)
		if r.Peer != trace.None {
			c.moved[r.Role] += r.call.bytes
		}
	}
}

// addBatch adds the time within the range of the calls that returned after it.
func (t *rankTable) addBatch(h *history, batch *trace.Batch) {
	to := h.selection.To
	if to == 0 {
		return
	}
	for i := range batch.Events {
		e := &batch.Events[i]
		if e.End < to || e.Start() >= to || e.Within != 0 || e.Flags.Has(trace.Part|trace.Unfinished) || !h.matches(e) {
			continue
		}
		start, end := h.selection.clip(e.Start(), e.End)
		t.byThread.at(h.process(e.Process).index, e.Thread).nanoseconds += end - start
	}
}

func (t *rankTable) report(v *view, r *Report) {
	r.Ranks = []Rank{}
	var all counter
	running := t.running(v)
	for _, p := range t.listed(v) {
		traced := v.traced(p)
		rank := Rank{Who: v.who(p), Name: p.Name, TracedSeconds: seconds(traced), Exited: p.End != 0, id: p.ID}
		var total counter
		var busiest int64
		for _, c := range t.byThread.of(p) {
			total.add(&c.counter)
			busiest = max(busiest, c.nanoseconds)
			rank.Threads++
			rank.SentBytes += c.moved[trace.Send] + c.moved[trace.Put]
			rank.ReceivedBytes += c.moved[trace.Receive] + c.moved[trace.Get]
		}
		for thread, time := range running[p] {
			total.nanoseconds += time
			if c := t.byThread.of(p)[thread]; c != nil {
				time += c.nanoseconds
			}
			busiest = max(busiest, time)
		}
		if traced > 0 {
			rank.Share = float64(busiest) / float64(traced)
		}
		rank.Tally = v.tally(&total, v.unseen(scope{process: p}))
		r.Ranks = append(r.Ranks, rank)
		all.add(&total)
	}
	r.Total = v.tally(&all, v.unseen(scope{}))
}

// listed leaves out launchers and shells: it gives the processes that made
// calls, and one for each rank that made none.
func (t *rankTable) listed(v *view) (listed []*process) {
	for _, processes := range v.byRank() {
		callers := slices.DeleteFunc(slices.Clone(processes), func(p *process) bool { return len(t.byThread.of(p)) == 0 })
		if len(callers) == 0 && processes[0].Rank >= 0 {
			// A wrapper starts before the program that it runs.
			callers = processes[len(processes)-1:]
		}
		listed = append(listed, callers...)
	}
	return listed
}
