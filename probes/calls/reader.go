package calls

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/cilium/ebpf/ringbuf"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/trace"
)

const (
	// straggle is how long a thread may be preempted between taking a call's time and recording it.
	straggle    = int64(50 * time.Millisecond)
	batchEvents = 4096
)

var lossCauses = [bpf.CallsLossLOSSES]string{
	bpf.CallsLossLOSS_RING_FULL:  "ring buffer full",
	bpf.CallsLossLOSS_MAP_FULL:   "kernel table full",
	bpf.CallsLossLOSS_UNREADABLE: "the job's memory was unreadable",
	bpf.CallsLossLOSS_TOO_MANY:   "too many items in one call",
}

// Run implements [probes.Source].
func (t *Tracer) Run(ctx context.Context, out trace.Sink) error {
	r := reader{Tracer: t, sink: out}
	g := governor{Tracer: t, nextWindow: forEver}
	alarm, err := t.newAlarm()
	if err != nil {
		return err
	}
	defer alarm.close()
	go t.lookOut(ctx)
	finishLines := t.findLines(ctx)
	for alarm.sleep(ctx, min(r.pause(), time.Duration(g.nextWindow-probes.Now()))) {
		// A window comes first, since the work that a drain sets off would disturb it.
		var opened *opening
		if probes.Now() >= g.nextWindow {
			opened = g.sample()
		}
		g.reportGaps()
		if err := r.drain(); err != nil {
			return err
		}
		if opened != nil {
			g.evaluate(opened)
		}
		g.govern()
	}
	t.mutex.Lock()
	t.releaseAll()
	t.mutex.Unlock()
	if err := r.drain(); err != nil {
		return err
	}
	finishLines()
	return r.drain()
}

type reader struct {
	*Tracer
	sink   trace.Sink
	record ringbuf.Record
	call   Call
	// filled is the share of the ring that the last drain found in use.
	filled float64
	spare  trace.Batch
}

// pause is how long the ring can be left alone.
func (r *reader) pause() time.Duration {
	switch {
	case r.filled > 1.0/4:
		return 0
	case r.filled > 1.0/32:
		return probes.UntilNext(fastPoll)
	}
	return probes.UntilNext(slowPoll)
}

// drain passes on what the ring held when it was called.
func (r *reader) drain() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	started, waiting, finished := probes.Now(), r.ring.AvailableBytes(), len(r.released)
	r.filled = float64(waiting) / float64(r.ring.BufferSize())
	r.ring.SetDeadline(time.Unix(0, 1))
	for waiting > 0 {
		err := r.ring.ReadInto(&r.record)
		if errors.Is(err, os.ErrDeadlineExceeded) { // It may stem from the last drain.
			waiting = min(waiting, r.ring.AvailableBytes())
			continue
		} else if err != nil {
			return err
		}
		const headerBytes = 8
		waiting -= headerBytes + len(r.record.RawSample)
		head := bpf.View[bpf.CallsRecord](r.record.RawSample)
		r.decode(head)
		if len(r.out.Events) >= batchEvents {
			if err := r.flush(int64(head.EndNs) - straggle); err != nil {
				return err
			}
		}
	}
	for _, p := range r.released[:finished] {
		r.finish(p)
	}
	r.released = slices.Delete(r.released, 0, finished)
	return errors.Join(r.countLosses(started), r.flush(started-straggle))
}

// flush lets go of the mutex while the sink works, so that a slow one delays no probe.
func (r *reader) flush(until int64) error {
	r.out.Until = max(r.out.Until, until)
	r.spare, r.out.Batch = r.out.Batch, r.spare
	r.out.Until = r.spare.Until
	r.mutex.Unlock()
	defer r.mutex.Lock()
	defer r.spare.Reset()
	return r.sink.Add(&r.spare)
}

// processAt finds the program that a process was running at a time.
func (r *reader) processAt(id trace.ProcessID, time int64) *process {
	for _, p := range r.released {
		if p.id == id && time <= p.ended {
			return p
		}
	}
	return r.processes[id]
}

func (r *reader) decode(head *bpf.CallsRecord) {
	p := r.processAt(trace.ProcessID(head.Process), int64(head.EndNs))
	if p == nil {
		return // Its probes were still being removed.
	}
	kind := bpf.CallsRecordKind(head.Kind)
	if kind == bpf.CallsRecordKindRECORD_STARTED {
		for i, api := range r.apis {
			if uint8(api.Layer()) == head.Layer && int64(head.EndNs) >= p.layers[i].gap.End {
				p.layers[i].gap = trace.Gap{}
			}
		}
		return
	}
	if kind == bpf.CallsRecordKindRECORD_TICK || kind == bpf.CallsRecordKindRECORD_NESTED {
		if p.sampler != nil {
			p.sampler.tally(p, head, r.fees)
		}
		return
	}
	if kind == bpf.CallsRecordKindRECORD_STACK_PART {
		p.addStackPart(bpf.View[bpf.CallsStackPart](r.record.RawSample))
		return
	}
	if kind == bpf.CallsRecordKindRECORD_STACK {
		r.addStack(p, bpf.View[bpf.CallsStack](r.record.RawSample))
		return
	}
	f := &r.functions[head.Function]
	l := &p.layers[f.api]
	if l.decoder == nil {
		return // A vfork's child or a new program ran into the old one's probes.
	}
	f.used = true
	r.settleGap(l)
	c, from := &r.call, r.originOf(p, head.Thread, head.Context, head.ReturnAddress)
	c.Head, c.Record, c.Row = head, r.record.RawSample, f.Row
	c.Sampled, c.Dropped, c.Unscaled = false, false, false
	e := &c.Event // One literal would be built aside and copied, which stalls the processor.
	*e = trace.Event{Peer: trace.None, Tag: trace.None, Device: trace.None, PeerDevice: trace.None}
	e.End, e.Duration, e.Posted = int64(head.EndNs), int64(head.EndNs-head.StartNs), int64(head.StartNs)
	e.Process, e.Thread, e.Result, e.Site, e.Path = p.id, int32(head.Thread), head.Result, from.site, from.path
	e.Op, e.Within = f.op, trace.OpID(head.Within)
	if kind == bpf.CallsRecordKindRECORD_UNFINISHED {
		e.Flags = trace.Unfinished
	}
	if p.sampler != nil {
		p.sampler.decode(p, l.decoder, c, &r.out, r.fees)
	} else {
		decodeIn(p.labeller, l.decoder, c, &r.out)
	}
}

func (r *reader) countLosses(now int64) error {
	for cause, reported := range r.losses {
		if err := r.maps.Losses.Lookup(uint32(cause), &r.losses[cause]); err != nil {
			return err
		}
		if count := r.losses[cause] - reported; count > 0 {
			r.out.Losses = append(r.out.Losses, trace.Loss{Time: now, Cause: lossCauses[cause], Count: int64(count)})
			r.doubtState(now)
		}
	}
	return nil
}
