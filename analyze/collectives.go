package analyze

import (
	"cmp"
	"fmt"

	"github.com/dmbpf/dmbpf/trace"
)

// A Collective totals all members' calls to one collective on one communicator.
type Collective struct {
	Function
	World int `json:"world,omitempty"`
	// Comm is the communicator's identity in hexadecimal. It is empty, and Size
	// 0, in the row for communicators that are not told apart.
	Comm string `json:"comm"`
	Name string `json:"name"`
	Size int32  `json:"size"`
	// Callers counts the traced processes that made these calls.
	Callers int `json:"callers"`
	Tally
}

type collectiveTable struct {
	byComm ledger[collectiveKey, callCounter]
}

type collectiveKey struct {
	comm trace.CommID
	op   trace.OpID
}

func (t *collectiveTable) addEvents(h *history, rows []row) {
	for i := range rows {
		if r := &rows[i]; r.Role == trace.Collective {
			c := t.byComm.at(r.process, collectiveKey{h.comms[r.Comm].ID, r.Op})
			c.addTransfer(r)
			c.shared = c.shared || r.Flags.Has(trace.Part)
		}
	}
}

func (t *collectiveTable) report(v *view, r *Report) {
	type key struct {
		function Function
		world    int
		comm     trace.CommID
	}
	type total struct {
		callCounter
		callers int
		last    *process
	}
	totals := map[key]*total{}
	for _, p := range v.selected {
		for k, c := range t.byComm.of(p) {
			sum := entry(totals, key{v.ops[k.op], v.world(p), k.comm})
			sum.merge(c)
			if sum.last != p {
				sum.last = p
				sum.callers++
			}
		}
	}
	r.Collectives = sortedRows(totals,
		func(k key, sum *total) Collective {
			row := Collective{Function: k.function, World: k.world, Callers: sum.callers, Tally: sum.tally(v, scope{function: k.function})}
			if comm := v.comms[k.comm]; k.comm != 0 {
				row.Comm, row.Name, row.Size = fmt.Sprintf("%016x", uint64(k.comm)), comm.Name, comm.Size
			}
			return row
		},
		func(a, b Collective) int {
			return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.World, b.World), cmp.Compare(a.Comm, b.Comm), a.compare(b.Function))
		})
}
