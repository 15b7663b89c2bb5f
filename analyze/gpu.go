package analyze

import (
	"maps"
	"slices"

	"github.com/dmbpf/dmbpf/trace"
)

// A GPUTotal totals one process's copies in one direction on one device.
// Seconds is the time that the host was blocked in the calls, which for an
// asynchronous copy is not the time that the copy took.
type GPUTotal struct {
	Who
	// Direction is one of [trace.RoleNames].
	Direction string `json:"direction"`
	// Device is an ordinal within the process, or nil where it is not known.
	// For a copy between GPUs it is the destination, and SourceDevice the source.
	Device       *int8 `json:"device"`
	SourceDevice *int8 `json:"source_device,omitempty"`
	// Async and Inferred are parts of Count.
	Async    int64 `json:"async"`
	Inferred int64 `json:"inferred"`
	// PinnedBytes and PageableBytes are the parts of Bytes whose host memory is known.
	PinnedBytes   int64 `json:"pinned_bytes"`
	PageableBytes int64 `json:"pageable_bytes"`
	Tally
	// Finished is nil where no copy was seen to finish.
	Finished *Flight `json:"finished,omitempty"`
}

type gpuTable struct {
	byPath ledger[gpuPath, gpuCounter]
	flying inFlight
}

// A gpuPath packs a device, a role and a source device, and sorts by them.
type gpuPath uint32

func newGPUPath(device int8, role trace.Role, source int8) gpuPath {
	// Both None and Unknown become 0xff.
	return gpuPath(uint8(max(device, -1)))<<16 | gpuPath(role)<<8 | gpuPath(uint8(max(source, -1)))
}

type gpuCounter struct {
	counter
	async, inferred, pinned, pageable int64
	finished                          flightCounter
}

func (t *gpuTable) addEvents(_ *history, rows []row) {
	for i := range rows {
		r := &rows[i]
		source := int8(trace.None)
		switch r.Role {
		case trace.DeviceToDevice:
			source = r.PeerDevice
		case trace.HostToDevice, trace.DeviceToHost, trace.HostToHost, trace.Copy, trace.Fill:
		default:
			t.flying.end(r)
			continue
		}
		c := t.byPath.at(r.process, newGPUPath(r.Device, r.Role, source))
		c.addRow(r)
		t.flying.begin(r, &c.finished)
	}
}

func (c *gpuCounter) addRow(r *row) {
	c.addTransfer(r)
	if r.Flags.Has(trace.Async) {
		c.async += r.weight
	}
	if r.Flags.Has(trace.Inferred) {
		c.inferred += r.weight
	}
	if r.Flags.Has(trace.Pinned) {
		c.pinned += r.call.bytes
	} else if r.Flags.Has(trace.Pageable) {
		c.pageable += r.call.bytes
	}
}

func (t *gpuTable) report(v *view, r *Report) {
	r.GPU = []GPUTotal{}
	for _, p := range v.selected {
		paths := t.byPath.of(p)
		for _, path := range slices.Sorted(maps.Keys(paths)) {
			c := paths[path]
			r.GPU = append(r.GPU, GPUTotal{
				Who: v.who(p), Direction: trace.Role(path >> 8).String(), Device: ordinal(int8(path >> 16)), SourceDevice: ordinal(int8(path)),
				Async: c.async, Inferred: c.inferred, PinnedBytes: c.pinned, PageableBytes: c.pageable, Finished: c.finished.flight(),
				Tally: v.tally(&c.counter, v.unseenTransfers(scope{process: p}, trace.Role(path>>8))),
			})
		}
	}
}

func ordinal(device int8) *int8 {
	if device < 0 {
		return nil
	}
	return &device
}
