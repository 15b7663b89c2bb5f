package findings

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/internal/units"
	"github.com/dmbpf/dmbpf/trace"
)

// A rule names one way of wasting time on transfers.
type rule struct {
	kind string
	// leastCalls keeps out what is done only to set up.
	leastCalls int64
	// text takes the function's name.
	text, advice string
}

var (
	pageable = &rule{PageableCopies, 4, "%s copies pageable memory, which the driver has to stage while the host waits",
		"Pin the buffer, with cudaHostAlloc, cudaHostRegister or PyTorch's pin_memory=True."}
	blocking = &rule{BlockingCopies, 20, "%s blocks the host in a loop",
		"Copy pinned memory asynchronously on a stream, and wait only where the data is needed."}
	deviceSync = &rule{DeviceSyncs, 20, "%s waits for the whole GPU in a loop",
		"Wait on the one stream or event that is needed, or let the stream keep the order."}
	small = &rule{SmallTransfers, 1000, "%s makes runs of small transfers to one place",
		"Pack each run into one buffer and move it once."}
	resent = &rule{RepeatedUploads, 10, "%s seems to send the same data to the GPU again and again",
		"If the buffer does not change, upload it once and keep it on the GPU. If little of it does, send only that."}
	idleGPU = &rule{IdleGPU, 1, "the GPU is idle while the host waits in %s",
		"Launch the next kernels before this call, or make it nonblocking."}
)

const (
	smallBytes = 4 << 10
	largeBytes = 1 << 20
	// Pageable copies of bulkBytes in all, and as many in each second, are reported whatever they cost the host.
	bulkBytes = 16 << 20
	// Repeated uploads are reported from resentBytes in all, and as many in each second.
	resentBytes = 256 << 20
	// A small transfer continues a run if it begins within burstPause of the one before.
	burstPause = 50 * microsecond
)

type wasteKey struct {
	rule  *rule
	place place
}

type waste struct {
	calls, bytes, time int64
	first, last        int64
}

// A burst is a thread's last call, if that was a small transfer.
type burst struct {
	place  place
	peer   int32
	device int8
	role   trace.Role
}

func (t *thread) addWaste(e *trace.Event, f *function) {
	previous := t.burst
	t.burst = burst{}
	if e.Flags.Has(trace.Failed) {
		return
	}
	crossesBus := e.Role == trace.HostToDevice || e.Role == trace.DeviceToHost
	if (crossesBus || e.Role == trace.Send && !f.nccl || e.Role == trace.Put) && 0 < e.Bytes && e.Bytes <= smallBytes {
		t.burst = burst{place{e.Site, e.Op}, e.Peer, e.Device, e.Role}
	}
	if e.Flags.Has(trace.Resent) {
		t.process.waste(resent, e, 0) // It is only a hint, so any time is left to the rules that are certain.
	}
	switch {
	case t.burst.role != trace.Call && t.burst == previous && e.Start()-t.returned < burstPause && (crossesBus || e.Duration < burstPause):
		t.process.waste(small, e, e.Duration) // A long send waited for its receiver, which one large send would too.
	case crossesBus && e.Flags&(trace.Pageable|trace.Inferred) == trace.Pageable && (f.async || e.Bytes >= largeBytes):
		t.process.waste(pageable, e, e.Duration)
	case crossesBus && !f.async && !e.Flags.Has(trace.Part):
		t.process.waste(blocking, e, e.Duration)
	case f.habit == forDevice:
		t.process.waste(deviceSync, e, e.Duration)
	case f.communicates && len(t.process.gpus) > 0 && f.habit != finalizes && t.communicated != 0:
		idle := interval{e.Start(), e.End}
		for _, g := range t.process.gpus {
			idle = interval{max(idle.start, g.idle.start), min(idle.end, g.idle.end)}
		}
		if idle.start < idle.end {
			t.process.waste(idleGPU, e, idle.end-idle.start)
		}
	}
}

func (p *process) waste(r *rule, e *trace.Event, time int64) {
	w := keyed.Entry(p.wasted, wasteKey{r, place{e.Site, callOf(e)}})
	*w = waste{w.calls + 1, w.bytes + max(e.Bytes, 0), w.time + time, cmp.Or(w.first, e.Start()), e.End}
}

// waste has a finding for each rule and place, however many ranks break the rule there.
func (d *Detector) waste(callers []*process, late []Finding) (found []Finding) {
	offenders := map[wasteKey][]*process{}
	for _, p := range callers {
		for key, w := range p.wasted {
			probed := p.probedTime(key.place.op)
			speed := float64(w.bytes) / max(seconds(probed), 1)
			isBulk := key.rule == pageable && speed >= bulkBytes || key.rule == resent && speed >= resentBytes
			if w.calls >= key.rule.leastCalls && (isBulk || w.time >= max(probed/leastShare, leastCost/5)) {
				offenders[key] = append(offenders[key], p)
			}
		}
	}
	for key, processes := range offenders {
		if len(late) > 0 && key.rule != pageable && key.rule != small && key.rule != resent {
			continue // Their time may be spent waiting for the straggler.
		}
		p := slices.MaxFunc(processes, func(a, b *process) int { return cmp.Compare(a.wasted[key].time, b.wasted[key].time) })
		w, name := p.wasted[key], d.name(key.place.op)
		f := Finding{
			Kind: key.rule.kind, Seconds: seconds(w.time), Text: fmt.Sprintf(key.rule.text, name), Advice: key.rule.advice,
			Witness: p.ID, Ranks: ranksOf(processes...), Op: name, Site: key.place.site, From: w.first, To: w.last,
			Evidence: []string{fmt.Sprintf("%s spent %s in %d such calls, or %s of the time in which they were traced",
				names(p), duration(w.time), w.calls, percent(w.time, p.probedTime(key.place.op)))},
		}
		if key.rule == resent {
			f.Evidence = []string{
				fmt.Sprintf("%s sent one buffer again %d times, each too soon for its thread to have refilled it", names(p), w.calls),
				"this is a hint: contents are never read, and another thread or device may have written them",
			}
		}
		if w.bytes > 0 {
			f.Evidence = append(f.Evidence, "each moved "+units.Size(float64(w.bytes/w.calls))+" on average")
		}
		if len(processes) == 1 {
			f.Culprit = p.ID
		} else if len(f.Ranks) > 1 {
			f.Evidence = append(f.Evidence, rankNames(f.Ranks)+" all do so")
		}
		found = append(found, f)
	}
	return found
}

// probedTime is how long a function was watched while the process made calls.
func (p *process) probedTime(op trace.OpID) int64 {
	return max(p.last-p.first-p.unprobed[op]-p.unprobed[0], 0)
}
