package detail

import (
	"cmp"
	"slices"

	"github.com/dmbpf/dmbpf/trace"
)

// A slice holds the events that end after the slice before it and no later than end.
type slice struct {
	start, end int64
	events     int64
	// sums has those that lie between start and end, and alone the others.
	sums  []sum
	alone []call
}

// A sum is a [trace.Total] without its times.
type sum struct {
	class                  trace.ClassID
	count, bytes, duration int64
}

// An outline is a [trace.Outline] in memory.
type outline struct {
	trace.Outliner
	slices []slice
	// waiting holds the calls that are alone in the slice which is not finished yet.
	waiting []call
	totals  int
}

// end is that of the last finished slice.
func (o *outline) end() int64 {
	if len(o.slices) == 0 {
		return 0
	}
	return o.slices[len(o.slices)-1].end
}

func (o *outline) absorb(totals []trace.Total, limit int) {
	o.totals += len(totals)
	for len(totals) > 0 {
		first, n := totals[0], 1
		if first.Alone {
			o.addAlone(call{end: first.End, duration: first.Duration, bytes: first.Bytes, class: first.Class})
		} else {
			for n < len(totals) && !totals[n].Alone && totals[n].End == first.End {
				n++
			}
			o.addSums(totals[:n])
		}
		totals = totals[n:]
	}
	if o.totals <= limit {
		return
	}
	for o.totals > limit*3/4 && len(o.slices) > 1 {
		o.slices = thin(o.slices, func(s *slice) int64 { return s.events }, o.join)
	}
}

func (o *outline) addAlone(c call) {
	at, _ := slices.BinarySearchFunc(o.slices, c.end, func(s slice, end int64) int { return cmp.Compare(s.end, end) })
	if at == len(o.slices) {
		o.waiting = append(o.waiting, c)
		return
	}
	o.slices[at].alone = append(o.slices[at].alone, c)
	o.slices[at].events++
}

// addSums takes the sums of one slice, which a recording may hand out in several pieces.
func (o *outline) addSums(totals []trace.Total) {
	if len(o.slices) == 0 || totals[0].End > o.end() {
		o.slices = append(o.slices, slice{start: totals[0].Start, end: totals[0].End})
		waiting := o.waiting
		o.waiting = nil
		for _, c := range waiting {
			o.addAlone(c)
		}
	}
	last := &o.slices[len(o.slices)-1]
	last.sums = slices.Grow(last.sums, len(totals))
	for _, t := range totals {
		last.sums = append(last.sums, sum{t.Class, t.Count, t.Bytes, t.Duration})
		last.events += t.Count
	}
}

func (o *outline) join(a, b *slice) slice {
	joined := slice{start: a.start, end: b.end, events: a.events + b.events}
	sums := slices.Concat(a.sums, b.sums)
	for _, c := range slices.Concat(a.alone, b.alone) {
		if c.start() < joined.start {
			joined.alone = append(joined.alone, c)
		} else {
			sums = append(sums, c.sum())
		}
	}
	slices.SortFunc(sums, func(a, b sum) int { return cmp.Compare(a.class, b.class) })
	kept := sums[:0]
	for _, s := range sums {
		if n := len(kept); n > 0 && kept[n-1].class == s.class {
			kept[n-1].add(&s)
		} else {
			kept = append(kept, s)
		}
	}
	o.totals -= len(sums) - len(kept)
	joined.sums = slices.Clone(kept)
	return joined
}

func (s *sum) add(other *sum) {
	s.count += other.count
	s.bytes += other.bytes
	s.duration += other.duration
}
