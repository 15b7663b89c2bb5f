package cuda

import (
	"math"
	"regexp"
	"slices"

	"github.com/prometheus/procfs"

	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/probes/gpucall"
	"github.com/dmbpf/dmbpf/trace"
)

// A context is a handle. One that was not seen to be set gets a number that no handle has, and 0 is unknown.
type context uint64

type contexts struct {
	devices map[context]int8
	unnamed context
	// gpus is how many GPUs the process had open at counted.
	gpus    int
	counted int64
}

// A contextStack is a thread's, as far as it was seen since a time.
type contextStack struct {
	stack []context
	since int64
}

const maxContextDepth = 64

func (d *decoder) currentContext(t *thread, now int64) context {
	if d.missed(t.since, setContext, pushContext, popContext) {
		t.stack, t.since = t.stack[:0], now
		if d.missed(now, setContext, pushContext, popContext) {
			return 0
		}
	}
	if len(t.stack) == 0 {
		d.unnamed++
		t.stack = append(t.stack, 1<<63|d.unnamed)
	}
	return t.stack[len(t.stack)-1]
}

func (d *decoder) switchContext(c *call) {
	handle := context(c.argument("context") | c.record.Out)
	if c.Has("out") {
		d.nameContext(handle, c.argument("device"))
	}
	t := c.thread
	if d.currentContext(t, c.event.Posted) == 0 {
		return
	}
	switch {
	case c.action == pushContext:
		t.stack = append(t.stack[max(0, len(t.stack)-maxContextDepth):], handle)
	case c.action == popContext, c.Has("context") && handle == 0:
		t.stack = t.stack[:len(t.stack)-1]
	case c.Has("context"):
		t.stack[len(t.stack)-1] = handle
	}
}

func (d *decoder) nameContext(handle context, device uint64) {
	if handle != 0 {
		keyed.Put(&d.devices, gpucall.MaxEntries, handle, Ordinal(int32(device)))
	}
}

// Ordinal gives a device's number as an event holds it.
func Ordinal(device int32) int8 {
	if device < 0 || device > math.MaxInt8 {
		return trace.Unknown
	}
	return int8(device)
}

func (d *decoder) deviceOf(handle context) int8 {
	if device, ok := d.devices[handle]; ok {
		return device
	}
	return trace.Unknown
}

func (d *decoder) currentDevice(t *thread, now int64) int8 {
	return d.deviceOf(d.currentContext(t, now))
}

func (d *decoder) noteDevice(device int8) {
	if d.ownDevice != trace.None && d.ownDevice != device {
		device = trace.Unknown
	}
	d.ownDevice = device
}

var gpuFile = regexp.MustCompile(`^/dev/nvidia\d+$`)

// likelyDevice is for a thread that chose its GPU before tracing began: the
// only one that the process can see, or else the only one that it gives NCCL.
func (d *decoder) likelyDevice(now int64) int8 {
	if d.gpus == 0 && now-d.counted > refreshPeriod {
		d.gpus, d.counted = openGPUs(d.process.PID()), now
	}
	if d.gpus == 1 {
		return 0
	}
	return max(d.ownDevice, trace.Unknown)
}

func openGPUs(pid int) int {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	files, _ := proc.FileDescriptorTargets()
	files = slices.DeleteFunc(files, func(path string) bool { return !gpuFile.MatchString(path) })
	slices.Sort(files)
	return len(slices.Compact(files))
}
