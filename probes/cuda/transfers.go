package cuda

import (
	"cmp"
	"slices"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes/calls"
	"github.com/dmbpf/dmbpf/trace"
)

// A request is one transfer, as a call's arguments give it.
type request struct {
	dst, src side
	bytes    int64
	// prefetch marks managed memory, of which only the pages that lie elsewhere move.
	prefetch bool
}

// A side is one end of a transfer.
type side struct {
	address uint64
	// stated is onDevice or onHost where the call says which.
	stated place
	// A peer copy names the context, or the device.
	context   context
	device    int8
	hasDevice bool
}

func deviceSide(device uint64) side {
	return side{stated: onDevice, device: Ordinal(int32(device)), hasDevice: true}
}

func roleOfKind(kind uint64) trace.Role {
	roles := [...]trace.Role{trace.HostToHost, trace.HostToDevice, trace.DeviceToHost, trace.DeviceToDevice, trace.Copy}
	return roles[min(int(uint32(kind)), len(roles)-1)]
}

// state notes what a direction says of the two sides.
func (r *request) state(role trace.Role) {
	switch role {
	case trace.HostToDevice:
		r.src.stated, r.dst.stated = onHost, onDevice
	case trace.DeviceToHost:
		r.src.stated, r.dst.stated = onDevice, onHost
	case trace.HostToHost:
		r.src.stated, r.dst.stated = onHost, onHost
	case trace.DeviceToDevice, trace.Fill:
		r.src.stated, r.dst.stated = onDevice, onDevice
	}
}

func prefetchTo(to location, bytes uint64) request {
	r := request{bytes: int64(bytes), prefetch: true}
	if to.place == onDevice {
		r.dst = deviceSide(uint64(to.device))
	}
	return r
}

// single reads a call that has its one transfer in its arguments.
func (c *call) single() request {
	bytes := c.argument("bytes") * max(c.element, 1)
	for _, factor := range [...]string{"height", "depth"} {
		if c.Has(factor) {
			bytes *= c.argument(factor)
		}
	}
	r := request{dst: side{address: c.argument("dst")}, src: side{address: c.argument("src")}, bytes: int64(bytes)}
	switch {
	case c.Has("location"):
		return prefetchTo(locationOf(c.argument("location")), bytes)
	case c.Has("destination"):
		if r.prefetch = true; int32(c.argument("destination")) >= 0 {
			r.dst = deviceSide(c.argument("destination"))
		}
	case c.Has("dstDevice"):
		r.dst, r.src = deviceSide(c.argument("dstDevice")), deviceSide(c.argument("srcDevice"))
	case c.Has("kind"):
		// A side without a pointer is a symbol or an array.
		if !c.Has("dst") {
			r.dst.stated = onDevice
		}
		if !c.Has("src") {
			r.src.stated = onDevice
		}
		r.state(roleOfKind(c.argument("kind")))
	default:
		r.dst.context, r.src.context = context(c.argument("dstContext")), context(c.argument("srcContext"))
		r.state(c.role)
	}
	return r
}

// listed reads a call that points to its transfers. The last stands for any whose records were lost.
func (c *call) listed() (requests []request) {
	lists, wanted := &c.thread.lists, c.argument("copies")
	if c.structure != nil {
		if wanted = 1; c.Has("operations") {
			wanted = c.argument("operations")
		}
		for words := range slices.Chunk(lists[bpf.GPUGpuListLIST_STRUCTURES], int(c.structure.size/8)) {
			requests = append(requests, c.structure.read(words))
		}
	}
	places := lists[bpf.GPUGpuListLIST_PLACES]
	for words := range slices.Chunk(lists[bpf.GPUGpuListLIST_COPIES], listColumns) {
		// Each location holds from its first copy on.
		for len(places) > listColumns && places[listColumns+1] <= uint64(len(requests)) {
			places = places[listColumns:]
		}
		if len(places) > 0 {
			requests = append(requests, prefetchTo(locationOf(places[0]), words[0]))
		} else if !c.Has("places") {
			requests = append(requests, request{bytes: int64(words[0]), dst: side{address: words[1]}, src: side{address: words[2]}})
		}
	}
	if uint64(len(requests)) < wanted {
		requests = append(requests, request{bytes: trace.Unknown})
	}
	return requests
}

func (d *decoder) decodeTransfer(c *call, out *calls.Output) {
	if c.structure == nil && !c.Has("copies") {
		d.report(c, c.single(), out)
		return
	}
	requests := c.listed()
	if len(requests) == 0 {
		out.Events = append(out.Events, c.event)
	}
	for _, r := range requests {
		if d.report(c, r, out); c.event.Flags.Has(trace.Failed) {
			return
		}
		c.event.Flags |= trace.Part
		c.event.Posted++ // It has to be unique.
	}
}

func (d *decoder) report(c *call, r request, out *calls.Output) {
	event := d.describe(c, r)
	if event.Flags.Has(trace.Failed) {
		event.Bytes = 0
		out.Events = append(out.Events, event)
		return
	}
	d.noteCopy(c, r.src.address, &event)
	switch {
	case c.Has("stream") || !finishesOnReturn(&event):
		event.Flags |= trace.Async
		d.enqueue(c.thread, event, out)
	default:
		out.Events = append(out.Events, event)
		if event.Bytes > 0 && event.Role != trace.HostToHost { // It has waited its turn on the stream.
			d.complete(d.streamOf(c.thread, &event), event.Start(), &event, out)
		}
	}
}

// finishesOnReturn tells of a blocking call whether its transfer is over. CUDA promises that only
// for some: from pageable memory it returns once the data is staged, and within a device at once.
func finishesOnReturn(e *trace.Event) bool {
	return e.Role == trace.DeviceToHost || e.Role == trace.HostToHost ||
		e.Role == trace.HostToDevice && e.Flags.Has(trace.Pinned)
}

// describe gives a transfer its direction, devices and kind of host memory.
func (d *decoder) describe(c *call, r request) trace.Event {
	e := c.event
	e.Bytes = max(r.bytes, trace.Unknown)
	dst, src := d.resolve(r.dst, &e), d.resolve(r.src, &e)
	gpu, host := nowhere, nowhere
	switch {
	case r.prefetch && dst.place == onDevice:
		e.Role, gpu = trace.HostToDevice, dst
	case r.prefetch:
		e.Role = trace.DeviceToHost
	case c.role == trace.Fill:
		e.Role, gpu = trace.Fill, dst
	case dst.place == onDevice && src.place == onDevice:
		e.Role, gpu = trace.DeviceToDevice, dst
	case dst.place == onDevice && src.place.isHost():
		e.Role, gpu, host = trace.HostToDevice, dst, src
	case dst.place.isHost() && src.place == onDevice:
		e.Role, gpu, host = trace.DeviceToHost, src, dst
	case dst.place.isHost() && src.place.isHost():
		e.Role = trace.HostToHost
	default:
		e.Role = trace.Copy
	}
	if r.prefetch || e.Role != trace.Copy && (dst.inferred || src.inferred) {
		e.Flags |= trace.Inferred
	}
	switch host.place {
	case pinned:
		e.Flags |= trace.Pinned
	case pageable:
		e.Flags |= trace.Pageable
	}
	// Memory whose allocation was not seen is taken to lie on the GPU that does the copy.
	current := e.Device
	device := func(l location) int8 {
		if l.device != trace.Unknown {
			return l.device
		}
		if current == trace.Unknown {
			if current = d.likelyDevice(e.End); current != trace.Unknown {
				e.Flags |= trace.Inferred
			}
		} else if e.Role == trace.DeviceToDevice {
			e.Flags |= trace.Inferred
		}
		return current
	}
	switch {
	case e.Role != trace.DeviceToDevice:
		e.Device = device(gpu)
	case r.dst.context != r.src.context: // Then they cannot both be the current one.
		e.Device, e.PeerDevice = dst.device, src.device
	default:
		e.Device, e.PeerDevice = device(dst), device(src)
	}
	return e
}

func (d *decoder) resolve(s side, e *trace.Event) location {
	switch {
	case s.hasDevice:
		return location{place: onDevice, device: s.device}
	case s.address == 0 || e.Flags.Has(trace.Failed):
		return location{place: s.stated, device: d.deviceOf(s.context)}
	}
	l := d.locate(s.address, s.stated, e.End)
	if l.place == onDevice && l.device == trace.Unknown {
		l.device = d.deviceOf(s.context)
	}
	l.place = cmp.Or(l.place, s.stated)
	return l
}
