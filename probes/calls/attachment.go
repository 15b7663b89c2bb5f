package calls

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"

	"github.com/dmbpf/dmbpf/bpf"
)

// An attachment is a set of probes in one file for one process.
type attachment struct {
	executable *link.Executable
	program    *ebpf.Program
	relays     *relays
	pid        int
	// closing counts the links that are still being closed. That takes the
	// kernel tens of milliseconds each, though the probes go first.
	closing *sync.WaitGroup

	generation uint8
	multi      []link.Link
	single     map[probe]link.Link
}

// set makes the attachment hold the given probes. No call of a function that is
// in both the old and the new set is missed. After an error it holds the old set or part of the new.
func (a *attachment) set(wanted []probe) error {
	unique := make(map[probe]bool, len(wanted))
	var entries, exits, returns []probe
	for _, p := range wanted {
		switch {
		case unique[p]:
		case p.isEntry():
			entries = append(entries, p)
		case p.isReturn():
			returns = append(returns, p)
		default:
			exits = append(exits, p)
		}
		unique[p] = true
	}
	// Exits go in first, so that no call is seen to begin and not to end.
	if HaveMultiLinks() {
		return a.setMulti(returns, exits, entries)
	}
	unwanted := slices.DeleteFunc(slices.Collect(maps.Keys(a.single)), func(p probe) bool { return unique[p] })
	a.removeSingles(unwanted)
	return a.addSingles(slices.Concat(returns, exits, entries))
}

func (a *attachment) setMulti(returns, exits, entries []probe) error {
	a.advanceGeneration()
	for i := range entries {
		entries[i].Condition = generationOf(entries[i], a.generation)
	}
	var links []link.Link
	for _, group := range [][]probe{returns, append(exits, entries...)} {
		if len(group) == 0 {
			continue
		}
		options := link.UprobeMultiOptions{PID: uint32(a.pid)}
		for _, p := range group {
			options.Addresses, options.Cookies = append(options.Addresses, p.offset), append(options.Cookies, p.cookie())
		}
		attach := a.executable.UprobeMulti
		if group[0].isReturn() {
			attach = a.executable.UretprobeMulti
		}
		attached, err := attach(nil, a.program, &options)
		if err != nil {
			a.close(links...)
			return err
		}
		links = append(links, attached)
	}
	a.close(a.multi...)
	a.multi = links
	return nil
}

func (a *attachment) addSingles(wanted []probe) error {
	if a.single == nil {
		a.single = map[probe]link.Link{}
	}
	if a.generation == 0 {
		a.advanceGeneration()
	}
	for _, p := range wanted {
		if a.single[p] != nil {
			continue
		}
		marked := p
		if p.isEntry() {
			marked.Condition = generationOf(p, a.generation)
		}
		program, cookie, err := a.relays.deliver(a.program, marked.cookie())
		if err != nil {
			return err
		}
		attach := a.executable.Uprobe
		if p.isReturn() {
			attach = a.executable.Uretprobe
		}
		attached, err := attach("dmbpf", program, &link.UprobeOptions{Address: p.offset, PID: a.pid, Cookie: cookie})
		if err != nil {
			return err
		}
		a.single[p] = attached
	}
	return nil
}

// manySingles is how many perf events are worth a process of their own to close.
const manySingles = 32

// removals counts the sets of perf events that are being closed. Their probes may fire until then.
var removals atomic.Int32

func (a *attachment) removeSingles(unwanted []probe) {
	var links []link.Link
	for _, p := range unwanted {
		if attached := a.single[p]; attached != nil {
			links = append(links, attached)
			delete(a.single, p)
		}
	}
	if len(links) == 0 {
		return
	}
	removals.Add(1)
	a.closing.Go(func() {
		if len(links) < manySingles {
			bpf.CloseTogether(links)
			removals.Add(-1)
		} else {
			closeElsewhere(links, func() { removals.Add(-1) })
		}
	})
}

// clear removes all probes, and where that is slow the given ones first.
func (a *attachment) clear(first ...probe) {
	a.removeSingles(slices.AppendSeq(first, maps.Keys(a.single)))
	a.close(a.multi...)
	a.multi = nil
}

func (a *attachment) close(links ...link.Link) {
	for _, attached := range links {
		a.closing.Go(func() { _ = attached.Close() }) // Closing a descriptor of our own cannot fail.
	}
}
