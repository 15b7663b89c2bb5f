package detail

import (
	"context"
	"math"
	"slices"

	"github.com/dmbpf/dmbpf/trace"
)

// A scan is a plan to visit each event that touches a window, either on its own or in a slice's sums.
type scan struct {
	*snapshot
	window interval
	// summed lists the slices whose sums stand for their events.
	summed []*slice
	// single lists, in order, the ranges of ends whose events are visited one by one.
	single []interval
	// blocks are the parts of the recording that those need.
	blocks []block
}

// plan takes the events one by one in the slices for which isTooCoarse is true, and after the last slice.
func (s *snapshot) plan(window interval, isTooCoarse func(*slice) bool) *scan {
	p := &scan{snapshot: s, window: window}
	from := int64(math.MinInt64)
	addSingle := func(to int64) {
		if n := len(p.single); n > 0 && p.single[n-1].to == from {
			p.single[n-1].to = to
		} else {
			p.single = append(p.single, interval{from, to})
		}
	}
	for i := range s.slices {
		switch one := &s.slices[i]; {
		case one.end < window.from:
		case window.touches(one.start, one.end) && isTooCoarse(one):
			addSingle(one.end + 1)
		default:
			p.summed = append(p.summed, one)
		}
		from = s.slices[i].end + 1
	}
	addSingle(math.MaxInt64)
	return p
}

func never(*slice) bool { return false }

// locate finds the events that are no longer in memory, and counts those that
// would have to be decoded. It is not ok if some cannot be had.
func (p *scan) locate() (toDecode int64, ok bool, err error) {
	var needed []interval
	for _, ends := range p.single {
		if ends = (interval{max(ends.from, p.window.from), min(ends.to, p.recent.since)}); ends.from < ends.to {
			needed = append(needed, ends)
		}
	}
	if len(needed) == 0 {
		return 0, true, nil
	}
	stored, err := p.index.archive.edition(needed[len(needed)-1].to)
	if stored == nil {
		return 0, false, err
	}
	for _, b := range stored.blocks {
		b.key.horizon = p.horizon
		if b.Start < p.window.to && slices.ContainsFunc(needed, func(ends interval) bool { return ends.touches(b.FirstEnd, b.End) }) {
			p.blocks = append(p.blocks, b)
			if p.index.archive.cached(b.key) == nil {
				toDecode += b.Events
			}
		}
	}
	return toDecode, true, nil
}

// visit calls sums for each slice in the window that is not taken one by one, and one for every other event.
func (p *scan) visit(ctx context.Context, sums func(*slice), one func(*call)) error {
	each := func(calls []call, among ...interval) {
		for _, ends := range among {
			for i := range calls {
				if c := &calls[i]; ends.holds(c.end, c.end) && p.window.touches(c.start(), c.end) {
					one(c)
				}
			}
		}
	}
	for _, s := range p.summed {
		if p.window.touches(s.start, s.end) {
			sums(s)
		}
		each(s.alone, always)
	}
	var stored, recent []interval
	for _, ends := range p.single {
		stored = append(stored, interval{ends.from, min(ends.to, p.recent.since)})
		recent = append(recent, interval{max(ends.from, p.recent.since), ends.to})
	}
	if err := p.index.archive.read(ctx, p.blocks, p.number, func(calls []call) { each(calls, stored...) }); err != nil {
		return err
	}
	for _, r := range p.recent.runs {
		for _, ends := range recent {
			if p.window.touches(r.start, r.end) && ends.touches(r.start, r.end) {
				each(r.calls, ends)
			}
		}
	}
	return ctx.Err()
}

// number turns stored events into calls. It is not complete if some are newer than the snapshot, and so left out.
func (s *snapshot) number(events []trace.Event) (calls []call, complete bool) {
	s.index.activity.note()
	calls = make([]call, 0, len(events))
	for chunk := range slices.Chunk(events, runLength) {
		s.index.mutex.RLock()
		for i := range chunk {
			if id, ok := s.numbering.Find(&chunk[i]); ok && int(id) < len(s.classes) {
				calls = append(calls, newCall(&chunk[i], id))
			}
		}
		s.index.mutex.RUnlock()
	}
	return calls, len(calls) == len(events)
}
