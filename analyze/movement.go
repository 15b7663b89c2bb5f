package analyze

import (
	"cmp"
	"math/bits"

	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/trace"
)

// A Movement totals the transfers of one kind, and gives their sizes.
type Movement struct {
	Kind
	Tally
	// Sizes holds the buckets that are not empty, smallest first.
	Sizes []Bucket `json:"sizes"`
}

// A Kind names a [Movement].
type Kind struct {
	API string `json:"api"`
	// Role is one of [trace.RoleNames].
	Role string `json:"role"`
}

// A Bucket counts the transfers from MinBytes up to, and not including, twice that.
// Empty transfers have a bucket of their own.
type Bucket struct {
	MinBytes int64 `json:"min_bytes"`
	Count    int64 `json:"count"`
}

type movementTable struct {
	// byRole is keyed by the role above the op.
	byRole ledger[uint32, histogram]
}

type histogram struct {
	counter
	// buckets is indexed by the number of bits in a size.
	buckets [64]int64
}

func (t *movementTable) addEvents(_ *history, rows []row) {
	for i := range rows {
		r := &rows[i]
		if !r.transfer {
			continue
		}
		h := t.byRole.at(r.process, uint32(r.Role)<<16|uint32(r.Op))
		h.addTransfer(r)
		if r.call.unknownBytes == 0 && !r.Flags.Has(trace.Failed) {
			h.buckets[bits.Len64(uint64(max(r.Bytes, 0)))] += r.weight
		}
	}
}

func (t *movementTable) report(v *view, r *Report) {
	type kind struct {
		api  string
		role trace.Role
	}
	kinds, roles := map[kind]*histogram{}, map[string]trace.Role{}
	for _, p := range v.selected {
		for key, h := range t.byRole.of(p) {
			total := keyed.Entry(kinds, kind{v.ops[trace.OpID(key)].API, trace.Role(key >> 16)})
			total.add(&h.counter)
			for i, count := range &h.buckets {
				total.buckets[i] += count
			}
		}
	}
	r.Movement = sortedRows(kinds,
		func(k kind, h *histogram) Movement {
			roles[k.role.String()] = k.role
			return Movement{Kind{k.api, k.role.String()}, v.tally(&h.counter, v.unseenTransfers(scope{}, k.role)), h.sizes()}
		},
		func(a, b Movement) int {
			return cmp.Or(cmp.Compare(roles[a.Role], roles[b.Role]), cmp.Compare(a.API, b.API))
		})
}

func (h *histogram) sizes() []Bucket {
	sizes := []Bucket{}
	for i, count := range &h.buckets {
		if count > 0 {
			sizes = append(sizes, Bucket{int64(uint64(1) << i >> 1), count})
		}
	}
	return sizes
}
