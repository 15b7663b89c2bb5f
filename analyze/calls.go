package analyze

import (
	"cmp"

	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/trace"
)

// A Call totals one process's calls to one function.
type Call struct {
	Function
	Who
	Tally
}

// An OpTotal totals all processes' calls to one function.
type OpTotal struct {
	Function
	Tally
}

// A callCounter is a counter for a row of one function.
type callCounter struct {
	counter
	// shared is set once a call to another function has a hand in the row, as a
	// wait has in the bytes of MPI_Irecv. A gap in any function then touches it.
	shared bool
}

func (c *callCounter) addRow(r *row) {
	c.add(&r.call)
	if r.Role == trace.PostReceive || r.Flags.Has(trace.Part) && r.Role != trace.Complete && r.Within != 0 && r.Within != r.Op {
		c.shared = true
	}
}

func (c *callCounter) merge(other *callCounter) {
	c.add(&other.counter)
	c.shared = c.shared || other.shared
}

func (c *callCounter) tally(v *view, s scope) Tally {
	unseen := v.unseen(s)
	// What sampling hides of a receive, its own rows say: they have unknown bytes.
	if c.shared && v.unseen(scope{process: s.process}) == unbounded {
		unseen = unbounded
	}
	return v.tally(&c.counter, unseen)
}

type callTable struct {
	counters ledger[origin, callCounter]
}

// byOrigin adds up the selected processes.
func (t *callTable) byOrigin(v *view) map[origin]*callCounter {
	sums := map[origin]*callCounter{}
	for _, p := range v.selected {
		for o, c := range t.counters.of(p) {
			keyed.Entry(sums, o).merge(c)
		}
	}
	return sums
}

func (t *callTable) addEvents(h *history, rows []row) {
	for i := range rows {
		r := &rows[i]
		t.counters.at(r.process, h.originOf(r)).addRow(r)
	}
}

func (t *callTable) report(v *view, r *Report) {
	r.Calls, r.Sites, r.Paths, r.Modules = []Call{}, []Site{}, CallTree{}, CallTree{}
	if v.withOrigins {
		r.Sites = t.sites(v)
	}
	if v.withOrigins && len(v.paths) > 0 {
		r.Paths, r.Modules = t.tree(v, BySite), t.tree(v, ByModule)
	}
	all := map[Function]*callCounter{}
	for _, p := range v.selected {
		own := map[Function]*callCounter{}
		for o, c := range t.counters.of(p) {
			function := v.ops[o.op()]
			keyed.Entry(own, function).merge(c)
			keyed.Entry(all, function).merge(c)
		}
		r.Calls = append(r.Calls, sortedRows(own,
			func(f Function, c *callCounter) Call { return Call{f, v.who(p), c.tally(v, scope{p, f})} },
			func(a, b Call) int { return a.compare(b.Function) })...)
	}
	r.Ops = sortedRows(all,
		func(f Function, c *callCounter) OpTotal { return OpTotal{f, c.tally(v, scope{function: f})} },
		func(a, b OpTotal) int { return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), a.compare(b.Function)) })
}
