package calls

import (
	"context"
	"time"

	"github.com/cilium/ebpf"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/probes/peek"
	"github.com/dmbpf/dmbpf/trace"
)

const (
	// longCall is how long a call must have lasted for its thread to stand in it.
	longCall   = 200 * time.Millisecond
	lookPeriod = time.Second
)

// A Stander is a [Decoder] that can say what an open call waits for.
type Stander interface {
	// Stand returns at least one row. With it may come a perf_event program:
	// once that has run in the thread, Stand will know more.
	Stand(call *OpenCall) ([]trace.Standing, *ebpf.Program)
}

// An OpenCall is a long call that has not returned.
type OpenCall struct {
	Row *Row
	// Standing is the call with all that every API shares.
	Standing trace.Standing
	// Head is for records about the call. Its start tells the call from the thread's others.
	Head bpf.CallsRecord
	// Arguments holds those that are known, by index.
	Arguments map[int]uint64
}

// A lookout finds the threads that stand in long calls.
//
// A call whose entry was seen is in the kernel's table. One that began while its function had no
// probes is found on the stack, and is known to be long once the probes have been silent for long.
type lookout struct {
	*Tracer
	lister *peek.Lister
	// unseen holds what stacks have shown, by thread.
	unseen map[int32]*unseen
}

// lookOut runs until ctx ends. Nobody waits for it, since the files that it reads may stall.
func (t *Tracer) lookOut(ctx context.Context) {
	l := lookout{Tracer: t}
	var err error
	for pause := longCall + fastPoll; err == nil && sleep(ctx, pause); pause = lookPeriod {
		if l.lister == nil && t.FoundLibrary() {
			if l.lister, err = peek.NewLister(t.shared); err == nil {
				defer l.lister.Close()
			}
		}
		if l.lister != nil {
			err = l.look(ctx)
		}
	}
	if err != nil && ctx.Err() == nil {
		t.notify("cannot see where threads stand, so hangs go unreported: %v", err)
	}
}

func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (l *lookout) look(ctx context.Context) error {
	now := probes.Now()
	threads, err := l.lister.List()
	// A thread may have begun a new call before its stack was read, and a second list shows that.
	if err == nil && l.readStacks(threads, now) {
		threads, err = l.lister.List()
	}
	if err != nil {
		return err
	}
	rows, programs := l.standings(threads, now)
	if len(programs) > 0 {
		peek.RunIn(programs)
		sleep(ctx, slowPoll+fastPoll) // The reader decodes their records meanwhile.
		rows, _ = l.standings(threads, now)
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.out.Standings = append(l.out.Standings, rows...)
	return nil
}

func (l *lookout) standings(threads []peek.Thread, now int64) (rows []trace.Standing, programs map[int32]*ebpf.Program) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	programs = map[int32]*ebpf.Program{}
	for i := range threads {
		thread, p := &threads[i], l.processes[threads[i].Process]
		if p == nil {
			continue
		}
		call := l.openCall(p, thread, now)
		if call == nil {
			continue
		}
		stander, ok := p.layers[l.functions[call.Head.Function].api].decoder.(Stander)
		if !ok {
			rows = append(rows, call.Standing)
			continue
		}
		more, program := stander.Stand(call)
		if rows = append(rows, more...); program != nil {
			programs[thread.ID] = program
		}
	}
	return rows, programs
}

// openCall returns the outermost long call that the thread is in, or nil.
func (l *lookout) openCall(p *process, thread *peek.Thread, now int64) *OpenCall {
	describe := func(function uint16, start, since int64, site siteID, arguments map[int]uint64) *OpenCall {
		return &OpenCall{
			Row: l.functions[function].Row, Arguments: arguments,
			Head: bpf.CallsRecord{StartNs: uint64(start), EndNs: uint64(now), Process: uint64(p.id), Thread: uint32(thread.ID), Function: function},
			Standing: trace.Standing{
				Time: now, Since: since, Process: p.id, Thread: thread.ID, Peer: trace.Unknown, Tag: trace.Unknown,
				Site: site, Op: l.functions[function].op,
			},
		}
	}
	if u := l.unseen[thread.ID]; u != nil && u.current && l.beganUnseen(p, thread, u.placed, now) {
		return describe(u.placed.entry.Value, u.found, trace.Unknown, l.siteAt(p, u.site), u.arguments)
	}
	for _, entered := range thread.Calls {
		start, function := int64(entered.StartNs), uint16(entered.Function)
		if now-start < int64(longCall) || !isOpen(thread, &entered) || p.probedSince(function) > start {
			continue
		}
		arguments := map[int]uint64{}
		for i, value := range entered.Args[:min(l.functions[function].Arguments, len(entered.Args))] {
			arguments[i] = value
		}
		return describe(function, start, start, l.originOf(p, uint32(thread.ID), entered.Context, entered.ReturnAddress).site, arguments)
	}
	return nil
}

// isOpen tells a call that is under way from one that an exception or a missing probe has left in the table.
func isOpen(thread *peek.Thread, call *bpf.PeekEntered) bool {
	const mayEndUnseen = probeWindowed | uint8(bpf.CallsProbeFlagPROBE_REPORTED)
	if call.Frame == 0 || uint8(call.Flags)&mayEndUnseen != 0 || thread.SP() > call.Frame {
		return false
	}
	word, _ := peek.Memory(thread.Process.PID()).Word(call.Frame)
	return word == call.ReturnAddress || uint8(call.Flags)&probeReturn != 0
}

// probedSince returns when a function last got its probes back, for ever while it is sampled, and else 0.
func (p *process) probedSince(function uint16) int64 {
	if p.sampler == nil || p.sampler.meters[function] == nil {
		return 0
	}
	return p.sampler.meters[function].off.End
}
