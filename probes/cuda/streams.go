package cuda

import (
	"cmp"
	"slices"

	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/probes/calls"
	"github.com/dmbpf/dmbpf/probes/gpucall"
	"github.com/dmbpf/dmbpf/trace"
)

// maxPending bounds the transfers that wait for a synchronisation. Past it, those before never get one.
const (
	maxPending = 1 << 16
	maxWaits   = 64
)

type streams struct {
	byKey map[streamKey]*stream
	// busy lists those that have had pending transfers since the last look at them all.
	busy    []*stream
	pending int
	events  map[uint64]mark
}

// A streamKey has an owner for the default streams, of which each context or thread has its own.
type streamKey struct {
	handle  uint64
	context context
	thread  int32
}

type stream struct {
	pending []enqueued
	isBusy  bool
	// waits holds the last wait for each other stream.
	waits   []wait
	capture *capture
	// context is the one in which a default stream was last used.
	context context
	// used is when it was last given work.
	used int64
}

// An enqueued transfer has not been seen to finish.
type enqueued struct {
	posted, returned int64
	context          context
	comm             trace.CommID
	thread           int32
	site             trace.SiteID
	path             trace.PathID
	op               trace.OpID
	device           int8
}

// A mark is what an event stands for: a stream's work up to a time.
type mark struct {
	stream  *stream
	time    int64
	capture *capture
}

type wait struct {
	mark
	returned int64
}

func (d *decoder) streamOf(t *thread, e *trace.Event) *stream {
	key := streamKey{handle: max(e.Stream, legacyStream)}
	if key.handle > perThreadStream {
		return keyed.Bounded(&d.byKey, gpucall.MaxEntries, key)
	}
	current := d.currentContext(t, e.End)
	if key.handle == perThreadStream {
		key.thread = e.Thread
	} else {
		key.context = current
	}
	s := keyed.Bounded(&d.byKey, gpucall.MaxEntries, key)
	if current == 0 || current != s.context { // Its earlier work may be another GPU's.
		d.drop(s)
	}
	s.context = current
	return s
}

// enqueue reports an asynchronous transfer, or keeps it for the graph that its stream is captured into.
func (d *decoder) enqueue(t *thread, event trace.Event, out *calls.Output) {
	s := d.streamOf(t, &event)
	switch {
	case s.capture.isOpen():
		s.capture.add(event)
		if event.Flags.Has(trace.Part) {
			return
		}
		event.Role, event.Bytes, event.Peer, event.Flags = trace.Call, 0, trace.None, 0
	case event.Stream > legacyStream && d.mayBeCaptured():
		event.Bytes = trace.Unknown
	default:
		d.await(s, t, &event)
	}
	out.Events = append(out.Events, event)
}

func (d *decoder) await(s *stream, t *thread, e *trace.Event) {
	if d.pending == maxPending {
		for _, busy := range d.busy {
			busy.pending, busy.isBusy = nil, false
		}
		d.busy, d.pending = nil, 0
	}
	if !s.isBusy {
		s.isBusy, d.busy = true, append(d.busy, s)
	}
	if d.missed(s.used, destroyStream) { // The handle may be another stream's by now.
		d.drop(s)
	}
	d.pending++
	s.pending, s.used = append(s.pending, enqueued{e.Posted, e.End, d.currentContext(t, e.End), e.Comm, e.Thread, e.Site, e.Path, e.Op, e.Device}), e.End
}

func (d *decoder) drop(s *stream) {
	d.pending -= len(s.pending)
	s.pending, s.waits = nil, nil
}

// order follows the calls that make streams depend on each other.
func (d *decoder) order(c *call) {
	s := d.streamOf(c.thread, &c.event)
	switch c.action {
	case destroyStream:
		d.drop(s)
		delete(d.byKey, streamKey{handle: c.event.Stream})
	case recordEvent:
		keyed.Put(&d.events, gpucall.MaxEntries, c.argument("event"), mark{s, c.event.Posted, s.capture})
	case waitEvent:
		m, ok := d.markOf(c)
		if ok && m.capture.isOpen() {
			s.capture = m.capture
		} else if ok && m.stream != s {
			s.waits = slices.DeleteFunc(s.waits, func(w wait) bool { return w.stream == m.stream })
			s.waits = append(s.waits[max(0, len(s.waits)-maxWaits):], wait{m, c.event.End})
		}
	}
}

func (d *decoder) markOf(c *call) (mark, bool) {
	m, ok := d.events[c.argument("event")]
	return m, ok && !d.missed(m.time, recordEvent)
}

// synchronize completes the transfers that were enqueued before a wait for them began.
func (d *decoder) synchronize(c *call, out *calls.Output) {
	switch c.action {
	case syncStream:
		d.complete(d.streamOf(c.thread, &c.event), c.event.Posted, &c.event, out)
	case syncEvent:
		if m, ok := d.markOf(c); ok {
			d.complete(m.stream, m.time, &c.event, out)
		}
	case syncContext:
		waited := cmp.Or(context(c.argument("context")), d.currentContext(c.thread, c.event.End))
		d.busy = slices.DeleteFunc(d.busy, func(s *stream) bool {
			if len(s.pending) > 0 && waited != 0 && s.pending[0].context == waited {
				d.complete(s, c.event.Posted, &c.event, out)
			}
			s.isBusy = len(s.pending) > 0
			return !s.isBusy
		})
	}
}

// complete reports that a stream's work up to a time had finished when the call by returned, and so had all that it waited for.
func (d *decoder) complete(s *stream, until int64, by *trace.Event, out *calls.Output) {
	if d.missed(s.used, destroyStream) {
		d.drop(s)
	}
	for ; len(s.pending) > 0 && s.pending[0].returned <= until; s.pending = s.pending[1:] {
		done := s.pending[0]
		d.pending--
		out.Events = append(out.Events, trace.Event{
			End: by.End, Duration: by.Duration, Posted: done.posted, Process: by.Process, Thread: done.thread,
			Comm: done.comm, Site: done.site, Path: done.path, Op: done.op, Within: by.Op, Flags: trace.Part, Role: trace.Complete,
			Peer: trace.None, Tag: trace.None, Device: done.device, PeerDevice: trace.None,
		})
	}
	for len(s.waits) > 0 && s.waits[0].returned <= until {
		first := s.waits[0]
		s.waits = s.waits[1:]
		d.complete(first.stream, first.time, by, out)
	}
}
