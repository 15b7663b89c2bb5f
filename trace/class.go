package trace

import "math/bits"

// A Class is what events must share to be added up in a [Total]: all that a
// selection can ask for, and roughly their size and duration.
type Class struct {
	Process            ProcessID
	Stream             uint64
	Thread, Peer       int32
	Site               SiteID
	Path               PathID
	Region             RegionID
	Op, Within         OpID
	Flags              Flags
	Device, PeerDevice int8
	Role               Role
	// SizeBits is the number of bits in Bytes, or Unknown.
	SizeBits int8
	// DurationBits is the number of bits in Duration, rounded up to an even one. It is 0 for a [Part].
	DurationBits int8
}

// ClassOf gives an event's class.
func ClassOf(e *Event) Class {
	return Class{
		Process: e.Process, Stream: e.Stream, Thread: e.Thread, Peer: e.Peer, Site: e.Site, Path: e.Path, Region: e.Region,
		Op: e.Op, Within: e.Within, Flags: e.Flags &^ Late, Device: e.Device, PeerDevice: e.PeerDevice, Role: e.Role,
		SizeBits: sizeBits(e), DurationBits: durationBits(e),
	}
}

func sizeBits(e *Event) int8 {
	if e.Bytes == Unknown {
		return Unknown
	}
	return int8(bits.Len64(uint64(max(e.Bytes, 0))))
}

func durationBits(e *Event) int8 { return int8(bits.Len64(uint64(e.OwnTime()))+1) &^ 1 }

// OwnTime is the time that the event adds to its thread's time in calls.
func (e *Event) OwnTime() int64 {
	if e.Flags.Has(Part | Unfinished) {
		return 0
	}
	return max(e.Duration, 0)
}

// Event gives a member of the class that has the least size and takes no time.
func (c *Class) Event() Event {
	e := Event{
		Process: c.Process, Stream: c.Stream, Thread: c.Thread, Peer: c.Peer, Site: c.Site, Path: c.Path, Region: c.Region,
		Op: c.Op, Within: c.Within, Flags: c.Flags, Device: c.Device, PeerDevice: c.PeerDevice, Role: c.Role,
		Posted: Unknown, Tag: None, Bytes: Unknown,
	}
	if c.SizeBits >= 0 {
		e.Bytes = int64(uint64(1) << c.SizeBits >> 1)
	}
	return e
}

// A packedClass is a class in whole words. To hash or compare small fields that were just written stalls the processor.
type packedClass [6]uint64

func hashClass(a, b, c, d, e, f uint64) uint64 {
	return mix(a^b, c) ^ mix(d, e^bits.RotateLeft64(f, 16))
}

// A ClassID numbers classes from 0, in the order in which they first came.
type ClassID uint32

// Classes numbers classes.
type Classes struct {
	// All is indexed by ClassID, and only grows.
	All    []Class
	packed []packedClass
	slots  slots
}

// find gives the slot of a class, or the free one that it would take. It keeps the class's words in registers unless it is new.
func (x *Classes) find(event *Event, size, duration int8, packed *packedClass) *int32 {
	a, b := uint64(event.Process), event.Stream
	c := uint64(uint32(event.Thread)) | uint64(uint32(event.Peer))<<32
	d := uint64(event.Site) | uint64(event.Path)<<32
	e := uint64(event.Region) | uint64(event.Op)<<32 | uint64(event.Within)<<48
	f := uint64(event.Flags&^Late) | uint64(uint8(event.Device))<<16 | uint64(uint8(event.PeerDevice))<<24 | uint64(event.Role)<<32 |
		uint64(uint8(size))<<40 | uint64(uint8(duration))<<48
	for i := hashClass(a, b, c, d, e, f); ; i++ {
		slot := x.slots.at(i)
		if *slot == 0 {
			*packed = packedClass{a, b, c, d, e, f}
			return slot
		}
		if p := &x.packed[*slot-1]; (a^p[0])|(b^p[1])|(c^p[2])|(d^p[3])|(e^p[4])|(f^p[5]) == 0 {
			return slot
		}
	}
}

// Find gives the number of an event's class, if that has one.
func (x *Classes) Find(e *Event) (id ClassID, ok bool) {
	if len(x.All) == 0 {
		return 0, false
	}
	slot := *x.find(e, sizeBits(e), durationBits(e), new(packedClass))
	return ClassID(slot - 1), slot != 0
}

// Number gives the number of a class, or the next one.
func (x *Classes) Number(c *Class) ClassID {
	return x.number(new(c.Event()), c.SizeBits, c.DurationBits)
}

// Of gives the number of an event's class, or the next one.
func (x *Classes) Of(e *Event) ClassID { return x.number(e, sizeBits(e), durationBits(e)) }

func (x *Classes) number(e *Event, size, duration int8) ClassID {
	if x.slots.isFull(len(x.All)) {
		x.slots.grow(len(x.All), func(i int) uint64 { p := &x.packed[i]; return hashClass(p[0], p[1], p[2], p[3], p[4], p[5]) })
	}
	var packed packedClass
	slot := x.find(e, size, duration, &packed)
	if *slot == 0 {
		c := ClassOf(e)
		c.SizeBits, c.DurationBits = size, duration
		x.All, x.packed = append(x.All, c), append(x.packed, packed)
		*slot = int32(len(x.All))
	}
	return ClassID(*slot - 1)
}
