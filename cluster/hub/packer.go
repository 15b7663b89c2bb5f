package hub

import (
	"math"
	"slices"

	"github.com/dmbpf/dmbpf/cluster"
	"github.com/dmbpf/dmbpf/cluster/clocks"
	"github.com/dmbpf/dmbpf/trace"
)

const (
	slice = int64(Slice)
	// firstQuota holds until the hub has given one.
	firstQuota = 1024
)

// A packer cuts a node's history into packets.
type packer struct {
	info trace.Info
	// catalog is all of it so far, and wantsWhole says that the next packet must have it.
	catalog    trace.Batch
	wantsWhole bool
	quota      int
	reading    reading
	course     course

	open packet
	// began is where the open packet's slice does, with the hub's lead there and the doubt of that. Its sums are numbered by classes.
	began, beganOffset, beganDoubt int64
	classes                        trace.Classes
	// alone holds the calls that began before the slice, which a view must place one by one.
	alone  []trace.Sum
	events int64
	done   []packet
}

// A reading says that at a time on the node, the hub's clock was ahead by offset, give or take doubt.
type reading struct{ time, offset, doubt int64 }

func (r reading) doubtAt(time int64) int64 {
	if r.doubt == trace.Unknown {
		return trace.Unknown
	}
	return r.doubt + int64(clocks.MaxDrift*math.Abs(float64(time-r.time)))
}

func newPacker(info trace.Info) *packer {
	p := &packer{info: info, wantsWhole: true, quota: firstQuota, beganDoubt: trace.Unknown}
	p.reading = reading{offset: p.wallOffset(), doubt: trace.Unknown}
	p.course.through = p.reading
	return p
}

func (p *packer) wallOffset() int64 { return p.info.WallStart.UnixNano() - p.info.Start }

// hear takes the hub's answer to a question that was under way between two times on the node.
func (p *packer) hear(answer pong, asked, answered int64) {
	middle := (asked + answered) / 2
	if r := (reading{middle, answer.Time - middle, answered - middle}); p.reading.doubt == trace.Unknown || r.doubt < p.reading.doubtAt(middle) {
		p.reading = r
		p.course.follow(r)
	}
	p.quota, p.wantsWhole = answer.Quota, p.wantsWhole || !answer.Known
}

// begin opens the next slice. Its end fixes the offset of the two clocks there, so that no time is ever translated in two ways.
func (p *packer) begin() {
	last := p.open
	end := last.End + slice
	if last.End == 0 {
		last.Until = p.info.Start
		end = (p.info.Start+p.reading.offset)/slice*slice + slice
	}
	until := end - p.course.offsetAt(end)
	if p.beganOffset = end - until; last.End != 0 {
		p.beganOffset = last.End - last.Until
		// A clock that is far off is brought in over several slices, and never runs back.
		until = min(max(until, last.Until+slice/2), last.Until+2*slice)
	}
	p.open = packet{Protocol: protocol, Host: p.info.Host, Start: p.info.Start, Until: until, End: end, Before: p.events, Cut: until}
	p.began, p.classes, p.alone = last.Until, trace.Classes{}, nil
}

// doubtOf gives how far off an offset may be at a time on the node.
func (p *packer) doubtOf(time, offset int64) int64 {
	if p.reading.doubt == trace.Unknown {
		return trace.Unknown
	}
	return p.reading.doubtAt(time) + max(offset-p.reading.offset, p.reading.offset-offset)
}

func (p *packer) cut() {
	done := p.open
	done.Sums, done.Ahead = append(done.Sums, p.alone...), p.wallOffset()-p.reading.offset
	// Times in the slice lie on a line between its ends.
	atStart := p.doubtOf(p.began, p.beganOffset)
	if p.beganDoubt != trace.Unknown {
		atStart = min(atStart, p.beganDoubt)
	}
	p.beganDoubt = p.doubtOf(done.Until, done.End-done.Until)
	done.Doubt = max(atStart, p.beganDoubt)
	if p.wantsWhole {
		r := done.Rows
		done.Rows, done.Whole, p.wantsWhole = p.catalog, true, false
		appendRows(&done.Rows, &r)
		done.Rows.Events = r.Events
	}
	p.done = append(p.done, done)
	p.begin()
}

// appendRows adds all tables but the catalog and the events.
func appendRows(to, from *trace.Batch) {
	to.Traffic, to.Samples, to.Standings = append(to.Traffic, from.Traffic...), append(to.Samples, from.Samples...), append(to.Standings, from.Standings...)
	to.Losses, to.Gaps, to.Estimates = append(to.Losses, from.Losses...), append(to.Gaps, from.Gaps...), append(to.Estimates, from.Estimates...)
}

func (p *packer) add(batch *trace.Batch) {
	if p.open.End == 0 {
		p.begin()
	}
	var entries trace.Batch
	cluster.AppendCatalog(&entries, batch)
	for i := range entries.Comms {
		entries.Comms[i].Members = slices.Clone(entries.Comms[i].Members)
	}
	for i := range entries.Components {
		entries.Components[i].CPUs = slices.Clone(entries.Components[i].CPUs)
	}
	cluster.AppendCatalog(&p.catalog, &entries)
	cluster.AppendCatalog(&p.open.Rows, &entries)
	appendRows(&p.open.Rows, batch)
	for i := range batch.Events {
		p.reach(batch.Events[i].End)
		p.addEvent(&batch.Events[i])
	}
	if batch.Until != math.MaxInt64 {
		p.reach(batch.Until)
	}
}

func (p *packer) reach(time int64) {
	for time >= p.open.Until {
		p.cut()
	}
}

func (p *packer) addEvent(e *trace.Event) {
	o := &p.open
	if p.events++; e.End < o.Cut {
		if len(o.Rows.Events) >= p.quota && (len(o.Rows.Events) == 0 || e.End > o.Rows.Events[len(o.Rows.Events)-1].End) {
			o.Cut = e.End
		} else {
			o.Rows.Events = append(o.Rows.Events, *e)
		}
	}
	one := trace.Sum{Last: *e, Count: 1, Bytes: max(e.Bytes, 0), Duration: e.OwnTime()}
	if e.End-one.Duration < p.began {
		p.alone = append(p.alone, one)
		return
	}
	like := *e
	if e.Role == trace.Collective {
		like.Stream ^= uint64(e.Comm) // Collectives are reported by communicator.
	}
	if id := int(p.classes.Of(&like)); id < len(o.Sums) {
		sum := &o.Sums[id]
		sum.Last, sum.Count, sum.Bytes, sum.Duration = *e, sum.Count+1, sum.Bytes+one.Bytes, sum.Duration+one.Duration
	} else {
		o.Sums = append(o.Sums, one)
	}
}

func (p *packer) finish() {
	if p.open.End == 0 {
		p.begin()
	}
	p.open.Last = true
	p.cut()
}
