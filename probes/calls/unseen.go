package calls

import (
	"maps"
	"slices"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes/peek"
	"github.com/dmbpf/dmbpf/probes/unwind"
	"github.com/dmbpf/dmbpf/probes/x86"
)

// An unseen is what a thread's stack last showed of calls that began without probes.
type unseen struct {
	// cleared is when the thread was last found in no such call.
	cleared int64
	// failures counts the stacks in a row that told nothing.
	failures int

	// placed is the function that it was found in, first at the time found, and current whether the last look did.
	placed  *placement
	found   int64
	current bool
	// frame and site are the stack pointer of the call and the application's return address.
	frame, site uint64
	arguments   map[int]uint64
	// complete is true once another look would recover no more of the arguments.
	complete bool
}

const (
	// attempts is how many stacks one look takes of a thread that is caught in code without unwind tables.
	attempts = 4
	// maxFailures is when to give up on a thread that seems to live in such code.
	maxFailures = 5 * attempts
)

// readStacks looks at the threads that may be in a call whose entry was missed, and reports whether there were any.
func (l *lookout) readStacks(threads []peek.Thread, now int64) bool {
	suspects := l.suspects(threads, now)
	some := len(suspects) > 0
	for range attempts {
		var undecided []*peek.Thread
		// A few at a time, since each holds a copy of its stack.
		for chunk := range slices.Chunk(suspects, 256) {
			for i, snapshot := range peek.Snapshots(chunk) {
				if u := l.unseen[chunk[i].ID]; !l.examine(u, chunk[i], &snapshot, now) {
					if undecided, u.failures = append(undecided, chunk[i]), u.failures+1; u.failures >= maxFailures {
						*u = unseen{cleared: now}
					}
				}
			}
		}
		suspects = undecided
	}
	return some
}

func (l *lookout) suspects(threads []peek.Thread, now int64) (suspects []*peek.Thread) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	known := l.unseen
	l.unseen = make(map[int32]*unseen, len(known))
	for i := range threads {
		thread, p := &threads[i], l.processes[threads[i].Process]
		if p == nil || len(p.probed) == 0 {
			continue
		}
		u := known[thread.ID]
		if u == nil {
			u = &unseen{}
		}
		l.unseen[thread.ID], u.current = u, false
		for api, layer := range p.layers {
			// A thread that has begun a call since then has ended the one before.
			probed, number := max(layer.placed, layer.restored), l.apis[api].Layer()
			unsettled := probed > max(u.cleared-int64(longCall), 0) && now-probed >= int64(longCall)
			if unsettled && number != bpf.CallsLayerLAYER_REGION && lastEntry(thread, int(number)) < probed {
				suspects = append(suspects, thread)
				break
			}
		}
	}
	return suspects
}

func lastEntry(thread *peek.Thread, layer int) int64 {
	if layer >= len(thread.Calls) {
		return 0
	}
	return int64(thread.Calls[layer].StartNs)
}

// beganUnseen reports whether a call that is on the stack must be long: had it begun lately, a probe would have fired.
func (l *lookout) beganUnseen(p *process, thread *peek.Thread, placed *placement, now int64) bool {
	probed := max(p.probedSince(placed.entry.Value), p.layers[l.functions[placed.entry.Value].api].placed)
	return now-probed >= int64(longCall) && lastEntry(thread, int(placed.entry.Layer)) < probed
}

// examine updates u from a snapshot, and reports whether that told anything.
func (l *lookout) examine(u *unseen, thread *peek.Thread, snapshot *peek.Snapshot, now int64) bool {
	l.mutex.Lock()
	p := l.processes[thread.Process]
	var frames []unwind.Frame
	var placed *placement
	caller, whole := 0, true
	if p != nil {
		frames, whole = unwind.Walk(nil, snapshot.Top, l.codeOf(p), snapshot.Word)
		placed, caller = l.outermostCall(p, frames, snapshot.Word)
	}
	if placed == nil || !l.beganUnseen(p, thread, placed, now) {
		l.mutex.Unlock()
		if whole || placed != nil {
			*u = unseen{cleared: now}
		}
		return whole || placed != nil
	}
	site := frames[min(l.applicationFrame(p, frames, caller), len(frames)-1)].PC()
	outer, _ := l.codeAt(p, frames[caller].Within())
	inner, _ := l.codeAt(p, frames[caller-1].Within())
	l.mutex.Unlock()

	if u.placed != placed || u.frame != frames[caller].SP() || u.site != site {
		*u = unseen{placed: placed, found: now, frame: frames[caller].SP(), site: site}
	}
	// A frame that was interrupted tells less than one that waits for a call, so a later look may add to it.
	if !u.complete {
		u.arguments = recoverArguments(placed, outer, inner, &frames[caller], &frames[caller-1], snapshot.Word)
		u.complete = !frames[caller-1].Interrupted
	}
	u.current, u.failures = true, 0
	return true
}

// outermostCall finds the outermost traced function on a stack, and the frame that called it.
func (t *Tracer) outermostCall(p *process, frames []unwind.Frame, memory unwind.Memory) (*placement, int) {
	for i := len(frames) - 1; i > 0; i-- {
		placed := p.functionAt(frames[i-1].Function)
		// After a tail call, the function has no frame of its own any more.
		if m, ok := t.codeAt(p, frames[i].Within()); ok && !frames[i].Interrupted {
			if callee, ok := pauseOf(&frames[i], m, memory).Callee(m.file.elf); ok && p.functionAt(callee) != nil {
				placed = p.functionAt(callee)
			}
		}
		if placed != nil {
			return placed, i
		}
	}
	return nil, 0
}

// encoded lists the registers in the order of their numbers in instructions.
var encoded = [...]unwind.Register{
	unwind.RAX, unwind.RCX, unwind.RDX, unwind.RBX, unwind.RSP, unwind.RBP, unwind.RSI, unwind.RDI,
	unwind.R8, unwind.R9, unwind.R10, unwind.R11, unwind.R12, unwind.R13, unwind.R14, unwind.R15,
}

func pauseOf(frame *unwind.Frame, m mapping, memory unwind.Memory) x86.Pause {
	pause := x86.Pause{Address: frame.PC() - m.bias, Bias: m.bias, Registers: map[x86.Register]uint64{}, Word: memory}
	for number, register := range encoded {
		if value, ok := frame.Get(register); ok {
			pause.Registers[x86.Register(number)] = value
		}
	}
	return pause
}

// recoverArguments takes what the caller's code shows it to have passed, and what the
// function still keeps. An argument on which any two of these disagree stays unknown.
func recoverArguments(placed *placement, outer, inner mapping, caller, callee *unwind.Frame, memory unwind.Memory) map[int]uint64 {
	arguments, disputed := map[int]uint64{}, map[int]bool{}
	if caller.Function != 0 {
		if body, err := x86.ReadBody(outer.file.elf, caller.Function-outer.bias); err == nil {
			arguments = body.Passed(pauseOf(caller, outer, memory), placed.row.Arguments)
		}
	}
	if inner.file != nil && !callee.Interrupted {
		for _, keep := range inner.file.kept(placed, callee.PC()-inner.bias) {
			value, ok := callee.Get(encoded[keep.Register])
			if keep.Register == x86.RSP {
				value, ok = memory(caller.SP() - 8 + uint64(keep.Offset))
			}
			// Above an int, a register or a word of the stack may hold anything.
			if other, known := arguments[keep.Argument]; ok && known {
				disputed[keep.Argument] = disputed[keep.Argument] || uint32(other) != uint32(value)
			} else if ok {
				arguments[keep.Argument] = value
			}
		}
	}
	maps.DeleteFunc(arguments, func(index int, _ uint64) bool { return disputed[index] })
	return arguments
}

// kept says where a traced function keeps its arguments at a return address in this file. Only the lookout calls it.
func (f *file) kept(placed *placement, address uint64) []x86.Keep {
	if !slices.ContainsFunc(f.plans, func(p *plan) bool { return p.functionAt(placed.address) == placed }) {
		return nil
	}
	key := [2]uint64{placed.address, address}
	if _, known := f.keeps[key]; !known {
		f.keeps[key] = nil
		if body, err := x86.ReadBody(f.elf, placed.address); err == nil {
			f.keeps[key] = body.Kept(address, placed.row.Arguments)
		}
	}
	return f.keeps[key]
}
