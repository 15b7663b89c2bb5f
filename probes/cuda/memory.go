package cuda

import (
	"slices"
	"sort"

	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/probes/gpucall"
	"github.com/dmbpf/dmbpf/trace"
)

// A place is a kind of memory.
type place uint8

const (
	unplaced place = iota
	onDevice
	// onHost may be pinned or pageable.
	onHost
	pinned
	pageable
	managed
	// pooled memory lies wherever its pool does.
	pooled
)

func (p place) isHost() bool { return p == onHost || p == pinned || p == pageable }

// A location says where some memory lies.
type location struct {
	place  place
	device int8
	// inferred is true where no call said so.
	inferred bool
}

var nowhere = location{device: trace.Unknown}

// locationOf reads a CUmemLocation.
func locationOf(word uint64) location {
	const device, lastHost = 1, 4
	switch kind := uint32(word); {
	case kind == device:
		return location{place: onDevice, device: Ordinal(int32(word >> 32))}
	case kind > device && kind <= lastHost:
		return location{place: pinned, device: trace.Unknown}
	}
	return nowhere
}

type span struct {
	start, end uint64
	made       int64
	location
}

// spans are in order, and do not overlap.
type spans []span

// from returns the index of the first that ends above address.
func (s spans) from(address uint64) int {
	return sort.Search(len(s), func(i int) bool { return s[i].end > address })
}

func (s spans) at(address uint64) (span, bool) {
	if i := s.from(address); i < len(s) && s[i].start <= address {
		return s[i], true
	}
	return span{}, false
}

const maxAllocations = 1 << 16

type memory struct {
	allocations spans
	// handles holds the memory of cuMemCreate, which has no address yet.
	handles map[uint64]location
	// fromBirth is true while allocations has taken in every one since the process began.
	fromBirth bool
	// began is the time of the first call.
	began    int64
	mappings mappings
}

func (d *decoder) allocate(c *call) {
	s := span{start: c.argument("pointer") | c.record.Out, made: c.event.Posted, location: location{place: c.place, device: trace.Unknown}}
	size := c.argument("bytes")
	switch {
	case c.Has("properties"):
		keyed.Put(&d.handles, gpucall.MaxEntries, c.record.Out, locationOf(c.record.Field[0]))
		return
	case c.Has("handle"):
		if known, ok := d.handles[c.argument("handle")]; ok && !d.missed(d.began, allocate) {
			s.location = known
		}
	case c.Has("pitch"):
		size = c.record.Field[0] * c.argument("height")
	}
	if c.place == onDevice {
		s.device = d.currentDevice(c.thread, c.event.End)
	}
	if s.end = s.start + size; s.start == 0 || s.end <= s.start {
		return
	}
	if d.forget(s.start, size); len(d.allocations) == maxAllocations {
		d.allocations, d.fromBirth = nil, false
	}
	d.allocations = slices.Insert(d.allocations, d.allocations.from(s.start), s)
}

// forget drops the allocations that a range touches.
func (m *memory) forget(start, size uint64) {
	first := m.allocations.from(start)
	last := first
	for last < len(m.allocations) && m.allocations[last].start < start+size {
		last++
	}
	m.allocations = slices.Delete(m.allocations, first, last)
}

// locate finds the memory at an address, given what the call says of it: onDevice, onHost or nothing.
func (d *decoder) locate(address uint64, stated place, now int64) location {
	s, allocated := d.allocations.at(address)
	allocated = allocated && !d.missed(s.made, release)
	complete := d.fromBirth && !d.missed(d.began, allocate, release)
	switch {
	case stated == onDevice && (!allocated || s.place != onDevice):
		return location{place: onDevice, device: trace.Unknown}
	case allocated && s.place != unplaced && s.place != pooled:
	case stated == onHost && complete && !allocated:
		s.location = location{place: pageable, device: trace.Unknown}
	default:
		mapping, mapped := d.mappings.at(d.process.PID(), address, now)
		if s.location = nowhere; mapped {
			s.location = mapping.location
		} else if complete && !allocated { // It has been freed since, and CUDA did not allocate it.
			s.location = location{pageable, trace.Unknown, true}
		}
	}
	if stated == onHost && !s.place.isHost() {
		return location{place: onHost, device: trace.Unknown}
	}
	return s.location
}
