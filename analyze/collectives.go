package analyze

import (
	"cmp"
	"fmt"

	"github.com/dmbpf/dmbpf/internal/keyed"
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
	// Finished is for collectives on a GPU's stream. It adds up the callers' times, so its speed is one member's.
	Finished *Flight `json:"finished,omitempty"`
}

// maxComms bounds memory under a job that makes and frees communicators in a
// loop. Collectives on later ones share a row.
const maxComms = 1 << 14

type collectiveTable struct {
	// comms numbers the communicators from 1, and places gives each one's number.
	comms  []trace.Comm
	places map[trace.CommID]uint32
	// byComm is keyed by that number above the op.
	byComm ledger[uint32, collectiveCounter]
	flying inFlight
}

type collectiveCounter struct {
	callCounter
	finished flightCounter
}

func (t *collectiveTable) addBatch(_ *history, batch *trace.Batch) {
	for _, comm := range batch.Comms {
		comm.Members = nil
		if place := t.places[comm.ID]; place != 0 {
			t.comms[place-1] = comm
		} else if len(t.comms) < maxComms {
			t.comms = append(t.comms, comm)
			t.places[comm.ID] = uint32(len(t.comms))
		}
	}
}

func (t *collectiveTable) addEvents(_ *history, rows []row) {
	for i := range rows {
		if r := &rows[i]; r.Role == trace.Collective {
			c := t.byComm.at(r.process, t.places[r.Comm]<<16|uint32(r.Op))
			c.addTransfer(r)
			c.shared = c.shared || r.Flags.Has(trace.Part)
			t.flying.begin(r, &c.finished)
		} else {
			t.flying.end(r)
		}
	}
}

func (t *collectiveTable) report(v *view, r *Report) {
	type key struct {
		function Function
		world    int
		place    uint32
	}
	type total struct {
		collectiveCounter
		callers int
		last    *process
	}
	totals := map[key]*total{}
	for _, p := range v.selected {
		for k, c := range t.byComm.of(p) {
			sum := keyed.Entry(totals, key{v.ops[trace.OpID(k)], v.world(p), k >> 16})
			sum.merge(&c.callCounter)
			sum.finished.merge(&c.finished)
			if sum.last != p {
				sum.last = p
				sum.callers++
			}
		}
	}
	r.Collectives = sortedRows(totals,
		func(k key, sum *total) Collective {
			row := Collective{Function: k.function, World: k.world, Callers: sum.callers, Tally: sum.tally(v, scope{function: k.function})}
			row.Finished = sum.finished.flight()
			if k.place != 0 {
				comm := t.comms[k.place-1]
				row.Comm, row.Name, row.Size = fmt.Sprintf("%016x", uint64(comm.ID)), comm.Name, comm.Size
			}
			return row
		},
		func(a, b Collective) int {
			return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.World, b.World), cmp.Compare(a.Comm, b.Comm), a.compare(b.Function))
		})
}
