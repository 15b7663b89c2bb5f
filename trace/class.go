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
func ClassOf(e *Event) (c Class) {
	c.set(e)
	return c
}

// set writes each field in place. To copy a struct whose fields were just written stalls the processor.
func (c *Class) set(e *Event) {
	c.Process, c.Stream, c.Thread, c.Peer, c.Site, c.Path, c.Region = e.Process, e.Stream, e.Thread, e.Peer, e.Site, e.Path, e.Region
	c.Op, c.Within, c.Flags, c.Device, c.PeerDevice, c.Role = e.Op, e.Within, e.Flags&^Late, e.Device, e.PeerDevice, e.Role
	c.SizeBits, c.DurationBits = int8(bits.Len64(uint64(max(e.Bytes, 0)))), int8(bits.Len64(uint64(e.OwnTime()))+1)&^1
	if e.Bytes == Unknown {
		c.SizeBits = Unknown
	}
}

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

func (c *Class) hash() uint64 {
	const goldenRatio = 0x9e3779b97f4a7c15
	h := uint64(c.Process) ^ uint64(c.Path)<<44
	for _, word := range [...]uint64{
		c.Stream ^ uint64(c.Thread)<<32,
		uint64(uint32(c.Peer))<<32 | uint64(c.Site),
		uint64(c.Region)<<32 | uint64(c.Op)<<16 | uint64(c.Within),
		uint64(c.Flags)<<40 | uint64(c.Role)<<32 | uint64(uint8(c.Device))<<24 | uint64(uint8(c.PeerDevice))<<16 |
			uint64(uint8(c.SizeBits))<<8 | uint64(uint8(c.DurationBits)),
	} {
		high, low := bits.Mul64(h^word, goldenRatio)
		h = high ^ low
	}
	return h
}

// A ClassID numbers classes from 0, in the order in which they first came.
type ClassID uint32

// Classes numbers classes. The built-in map would take a sixth of all that a writer may spend on an event.
type Classes struct {
	// All is indexed by ClassID, and only grows.
	All []Class
	// slots holds IDs plus one. It is at most half full, and its length a power of two.
	slots []ClassID
}

func (x *Classes) slotOf(c *Class) *ClassID {
	for i := c.hash(); ; i++ {
		if slot := &x.slots[i&uint64(len(x.slots)-1)]; *slot == 0 || x.All[*slot-1] == *c {
			return slot
		}
	}
}

// Find gives the number of a class that has one.
func (x *Classes) Find(c *Class) (id ClassID, ok bool) {
	if len(x.All) == 0 {
		return 0, false
	}
	id = *x.slotOf(c)
	return id - 1, id != 0
}

// Number gives the number of a class, or the next one.
func (x *Classes) Number(c *Class) ClassID {
	if 2*len(x.All) >= len(x.slots) {
		x.slots = make([]ClassID, max(64, 2*len(x.slots)))
		for id := range x.All {
			*x.slotOf(&x.All[id]) = ClassID(id + 1)
		}
	}
	slot := x.slotOf(c)
	if *slot == 0 {
		x.All = append(x.All, *c)
		*slot = ClassID(len(x.All))
	}
	return *slot - 1
}
