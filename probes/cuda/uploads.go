package cuda

import (
	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/trace"
)

const (
	// Smaller buffers are refilled in less time than lies between two calls.
	leastResent = 1 << 20
	// fillSpeed is in bytes a nanosecond, and about what all cores of a socket write together.
	fillSpeed = 200
	// maxUploadSites bounds a thread's table.
	maxUploadSites = 1 << 10
)

// uploads is what a thread remembers to tell a buffer that is sent again from one that it has refilled.
type uploads struct {
	// inCUDA totals its time in CUDA's calls, where it fills no buffer.
	inCUDA int64
	last   map[uploadSite]*upload
}

// An uploadSite has one buffer at a time, so that buffers which take turns are never the same.
type uploadSite struct {
	site   trace.SiteID
	bytes  int64
	device int8
}

type upload struct {
	source uint64
	// The rest is how things stood when it began.
	posted, inCUDA, downloaded int64
}

// downloads is what the GPUs may have written to a process's memory.
type downloads struct {
	downloaded int64
	// replayed is when a graph or a copy of unknown size last ran, which may have written anything.
	replayed int64
}

// noteCopy sets [trace.Resent] on a copy that deserves it.
func (d *decoder) noteCopy(c *call, source uint64, e *trace.Event) {
	t := c.thread
	switch {
	case e.Role == trace.DeviceToDevice || e.Role == trace.Fill:
	case e.Bytes == trace.Unknown:
		d.replayed = e.End
	case e.Role != trace.HostToDevice:
		d.downloaded += e.Bytes
	case e.Bytes < leastResent || source == 0 || e.Device == trace.Unknown:
	case c.structure != nil || e.Within != 0:
		// A structure may name another part of the buffer each time, and a NIC fills those of MPI and NCCL.
	case !d.streamOf(t, e).capture.isOpen():
		last := keyed.Bounded(&t.last, maxUploadSites, uploadSite{e.Site, e.Bytes, e.Device})
		now := upload{source, e.Start(), t.inCUDA - e.Duration, d.downloaded}
		ownTime := now.posted - last.posted - (now.inCUDA - last.inCUDA)
		refilled := ownTime >= e.Bytes/fillSpeed || 2*(now.downloaded-last.downloaded) >= e.Bytes
		if last.source == source && !refilled && d.replayed < last.posted && !d.missed(last.posted, transfer, launchGraph) {
			e.Flags |= trace.Resent
		}
		*last = now
	}
}
