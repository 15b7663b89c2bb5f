package detail

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

// A Distribution counts transfers by size and duration.
type Distribution struct {
	// Sizes are the report's buckets, of all kinds of movement together.
	Sizes []analyze.Bucket `json:"sizes"`
	// Durations and Cells count the transfers that are calls of their own, and so have a duration.
	Durations []Bin `json:"durations"`
	Cells     []Bin `json:"cells"`
	// SizeMark is for Sizes, and Mark for the others, which have only the transfers that were probed.
	SizeMark analyze.Certainty `json:"size_mark"`
	Mark     analyze.Certainty `json:"mark"`
}

// A Bin counts transfers from MinBytes up to twice that, which took from a quarter of MaxDuration up to that.
type Bin struct {
	MinBytes    int64 `json:"min_bytes"`
	MaxDuration int64 `json:"max_duration"`
	Count       int64 `json:"count"`
}

func (c *count) distribution() Distribution {
	var d Distribution
	sizes, durations, cells := map[int64]int64{}, map[Bin]int64{}, map[Bin]int64{}
	for _, m := range c.Movement {
		d.SizeMark = max(d.SizeMark, m.OfBytes())
		d.Mark = min(d.SizeMark, analyze.AtLeast)
		for _, bucket := range m.Sizes {
			sizes[bucket.MinBytes] += bucket.Count
		}
	}
	for id, s := range c.sums {
		class, m := &c.classes[id], c.memberships[id]
		if s.count > 0 && m.Selected && m.Transfer && class.SizeBits >= 0 && !class.Flags.Has(trace.Part|trace.Failed|trace.Unfinished) {
			longest := int64(1) << min(max(class.DurationBits, 0), 62)
			durations[Bin{MaxDuration: longest}] += s.count
			cells[Bin{MinBytes: class.Event().Bytes, MaxDuration: longest}] += s.count
		}
	}
	bins := func(counts map[Bin]int64) []Bin {
		keys := slices.SortedFunc(maps.Keys(counts), func(a, b Bin) int {
			return cmp.Or(cmp.Compare(a.MinBytes, b.MinBytes), cmp.Compare(a.MaxDuration, b.MaxDuration))
		})
		return convert(keys, func(b *Bin) Bin { return Bin{b.MinBytes, b.MaxDuration, counts[*b]} })
	}
	d.Sizes = convert(slices.Sorted(maps.Keys(sizes)), func(size *int64) analyze.Bucket { return analyze.Bucket{MinBytes: *size, Count: sizes[*size]} })
	d.Durations, d.Cells = bins(durations), bins(cells)
	return d
}
