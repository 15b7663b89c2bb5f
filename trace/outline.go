package trace

import (
	"math"
	"slices"
)

// An Outline is a piece of a history's events in a twentieth of the rows, from
// which any range can be totalled after reading only the events at its ends.
//
// Time is cut into slices, and the events that lie within a slice are added up
// by class. A call that began before its slice, or came too late for it, stays on its own.
type Outline struct {
	// Classes continues those of the pieces before.
	Classes []Class
	Totals  []Total
}

// A Total adds up the events of one class in the slice from Start to End, both included.
type Total struct {
	Start, End int64
	Count      int64
	// Bytes leaves out those that are unknown, and Duration adds up [Event.OwnTime].
	Bytes, Duration int64
	Class           ClassID
	// Alone marks a single event, whose own times Start and End then are.
	Alone bool
}

const (
	// A slice ends once it has eventsPerTotal events for each of its rows, within these limits.
	eventsPerTotal = 24
	minSliceEvents = 1 << 12
	maxSliceEvents = 1 << 21
	// maxStoredClasses bounds a writer's memory. Past it the outline ends, and readers total the rest themselves.
	maxStoredClasses = 1 << 18
)

// An Outliner makes the totals of an [Outline].
type Outliner struct {
	Classes Classes
	// Done gathers finished totals, until the caller empties it.
	Done []Total

	start, end    int64
	events, alone int
	finished      bool
	// sums is indexed by class, and used lists the entries that the open slice has.
	sums []sum
	used []ClassID
}

type sum struct{ count, bytes, duration int64 }

// Add takes the next event and gives its class.
func (o *Outliner) Add(e *Event) ClassID {
	if e.End > o.end && o.events >= min(max(minSliceEvents, eventsPerTotal*(len(o.used)+o.alone)), maxSliceEvents) {
		o.finishSlice()
	}
	if o.events == 0 && o.alone == 0 {
		o.start = max(e.End, o.end+1)
	}
	o.end = max(o.end, e.End)

	id, bytes, duration := o.Classes.Of(e), max(e.Bytes, 0), e.OwnTime()
	if start := e.End - duration; start < o.start {
		o.Done = append(o.Done, Total{Start: start, End: e.End, Count: 1, Bytes: bytes, Duration: duration, Class: id, Alone: true})
		o.alone++
		return id
	}
	if missing := int(id) + 1 - len(o.sums); missing > 0 {
		o.sums = append(o.sums, make([]sum, missing)...)
	}
	s := &o.sums[id]
	if s.count == 0 {
		o.used = append(o.used, id)
	}
	*s = sum{s.count + 1, s.bytes + bytes, s.duration + duration}
	o.events++
	return id
}

// ResumeAfter continues an outline whose last slice ended at the given time.
func (o *Outliner) ResumeAfter(end int64) { o.end = end }

func (o *Outliner) finishSlice() {
	slices.Sort(o.used)
	for _, id := range o.used {
		s := o.sums[id]
		o.Done = append(o.Done, Total{Start: o.start, End: o.end, Count: s.count, Bytes: s.bytes, Duration: s.duration, Class: id})
		o.sums[id] = sum{}
	}
	o.used, o.events, o.alone, o.finished = o.used[:0], 0, 0, true
}

// outlined returns the batch with the piece of the outline that its events finish. It is good until the next call.
func (o *Outliner) outlined(batch *Batch, buffer *Batch) *Batch {
	known := len(o.Classes.All)
	if known > maxStoredClasses {
		o.passOver(batch)
	} else {
		o.Done = o.Done[:0]
		for i := range batch.Events {
			o.Add(&batch.Events[i])
		}
	}
	*buffer = *batch
	buffer.outline = Outline{o.Classes.All[known:], o.Done}
	return buffer
}

// last finishes the open slice, which spares every reader its events. A history too short for one whole slice has no totals.
func (o *Outliner) last() *Batch {
	o.Done = o.Done[:0]
	if o.finished && len(o.Classes.All) <= maxStoredClasses {
		o.finishSlice()
	}
	return &Batch{outline: Outline{Totals: o.Done}}
}

// passOver keeps the finished slices true after the outline has ended, by adding the events that come too late for them.
func (o *Outliner) passOver(batch *Batch) {
	o.Done = o.Done[:0]
	for i := range batch.Events {
		if e := &batch.Events[i]; e.End < o.start {
			o.Add(e)
		}
	}
}

var classesTable = &table[Class]{
	name: "outline_classes", rows: func(b *Batch) *[]Class { return &b.outline.Classes },
	columns: []column[Class]{
		integer("process_id", repeating, func(c *Class) *ProcessID { return &c.Process }),
		integer("thread", repeating, func(c *Class) *int32 { return &c.Thread }),
		integer("op_id", repeating, func(c *Class) *OpID { return &c.Op }),
		optional("within_op_id", repeating, func(c *Class) *OpID { return &c.Within }),
		named("role", RoleNames[:], func(c *Class) *Role { return &c.Role }),
		integer("flags", repeating, func(c *Class) *Flags { return &c.Flags }),
		observed("peer", 1, repeating, func(c *Class) *int32 { return &c.Peer }),
		observed("device", 2, repeating, func(c *Class) *int8 { return &c.Device }),
		observed("peer_device", 3, repeating, func(c *Class) *int8 { return &c.PeerDevice }),
		optional("stream", repeating, func(c *Class) *uint64 { return &c.Stream }),
		optional("site_id", repeating, func(c *Class) *SiteID { return &c.Site }),
		optional("path_id", repeating, func(c *Class) *PathID { return &c.Path }),
		optional("region_id", repeating, func(c *Class) *RegionID { return &c.Region }),
		observed("size_bits", 4, repeating, func(c *Class) *int8 { return &c.SizeBits }),
		integer("duration_bits", repeating, func(c *Class) *int8 { return &c.DurationBits }),
	},
}

var totalsTable = &table[Total]{
	name: "outline_totals", rows: func(b *Batch) *[]Total { return &b.outline.Totals },
	span: func(t *Total) (int64, int64) { return t.Start, t.End },
	columns: []column[Total]{
		integer(startColumn, steady, func(t *Total) *int64 { return &t.Start }),
		integer(endColumn, steady, func(t *Total) *int64 { return &t.End }),
		integer("class_number", steady, func(t *Total) *ClassID { return &t.Class }),
		integer("count", steady, func(t *Total) *int64 { return &t.Count }),
		integer("bytes", repeating, func(t *Total) *int64 { return &t.Bytes }),
		integer("total_ns", steady, func(t *Total) *int64 { return &t.Duration }),
		boolean("alone", func(t *Total) *bool { return &t.Alone }),
	},
}

func isOutline(t anyTable) bool { return t == anyTable(classesTable) || t == anyTable(totalsTable) }

// A SinkFunc is a function that serves as a [Sink].
type SinkFunc func(*Batch) error

// Add calls it.
func (f SinkFunc) Add(batch *Batch) error { return f(batch) }

// ReplayOutline hands out the stored outline: its classes, then its totals in the order of their ends.
// It may stop well before the events do, and an older recording has none.
func (r *Recording) ReplayOutline(out func(*Outline) error) error {
	return r.replay(isOutline, math.MinInt64, math.MaxInt64, SinkFunc(func(b *Batch) error { return out(&b.outline) }))
}

// ReplayWithoutEvents is like ReplayRange, but leaves out the events.
func (r *Recording) ReplayWithoutEvents(from, to int64, out Sink) error {
	return r.replay(func(t anyTable) bool { return !isOutline(t) && t.folder() != eventsTable }, from, to, out)
}
