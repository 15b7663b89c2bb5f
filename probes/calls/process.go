package calls

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/cilium/ebpf/link"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/probes/budget"
	"github.com/dmbpf/dmbpf/probes/follow"
	"github.com/dmbpf/dmbpf/trace"
)

// A process is one program of a traced process, from its exec to its exit or next exec.
type process struct {
	id       trace.ProcessID
	mappings []mapping
	// late holds the files that were mapped since, as far as they have been needed.
	late   []mapping
	probed []*probedLibrary
	// layers holds what concerns each API, by its index.
	layers   []layer
	sites    map[uint64]siteID
	contexts callContexts
	// labeller is nil where it has no regions.
	labeller Labeller
	budget   float64
	// sampler is nil where there is no budget, or nothing to probe.
	sampler *sampler
	// ended is when it was released, or 0, and ending why.
	ended  int64
	ending budget.Ending
}

type layer struct {
	decoder Decoder
	// gap is the time that the library could run unprobed. It enters the history
	// unless the first thing seen is that the library finishes its initialisation.
	gap       trace.Gap
	inherited bool
	// settled is the last gap that entered the history, and all has the process's layers, whose gaps may overlap.
	settled trace.Gap
	all     []layer
	// placed is when a library got its probes, and restored when a sampled function last got them back.
	placed, restored int64
}

// A mapping is a stretch of a process's memory that holds a file's code.
type mapping struct {
	start, end, inode uint64
	bias              uint64
	// file is nil where it could not be read.
	file *file
	// bound is true once the file's probes are in place.
	bound bool
}

// A probedLibrary is one plan in one process.
type probedLibrary struct {
	file *file
	*plan
	bias uint64
	// steady and seldom hold the probes that stay in place, and windowed those of sampled functions. To take
	// one probe away, all of its attachment must be placed anew, so those of [Row.Seldom] functions are apart.
	steady, seldom, windowed attachment
}

// Scan implements [follow.Watcher].
func (t *Tracer) Scan(id trace.ProcessID, arrival follow.Arrival) []follow.Mapping {
	code, err := codeMappings(id.PID())
	if err != nil && !gone(err) {
		t.notify("cannot see what pid %d maps, so its calls are not traced: %v", id.PID(), err)
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if len(code) == 0 || t.closed {
		return nil
	}
	p := t.processes[id]
	if p == nil {
		p = &process{id: id, layers: make([]layer, len(t.apis)), sites: map[uint64]siteID{}}
		t.processes[id], p.budget = p, *cmp.Or(arrival.Budget, &t.budget)
	}
	t.remap(p, code)
	var judged []follow.Mapping
	for i := range p.mappings {
		m := &p.mappings[i]
		if m.file == nil || t.closed {
			continue
		}
		if !m.bound {
			m.bound = true
			t.probeFile(p, *m, arrival)
		}
		judged = append(judged, follow.Mapping{
			Start: m.start, End: m.end, Device: m.file.key.device, Inode: m.file.key.inode, Size: m.file.key.size, Probed: len(m.file.plans) > 0,
		})
	}
	return judged
}

// remap brings the process's mappings up to date. It lets go of the mutex while it reads a new file.
func (t *Tracer) remap(p *process, code []codeMapping) {
	var current []mapping
	for _, c := range code {
		m := mapping{start: uint64(c.StartAddr), end: uint64(c.EndAddr), inode: c.Inode}
		if known, ok := p.mappingAt(m.start); ok && known.start == m.start && known.inode == m.inode {
			m.bias, m.file, m.bound = known.bias, known.file, known.bound
		} else if m.file = t.fileOf(p, c); m.file != nil && m.file.elf != nil {
			m.bias, _ = m.file.elf.Bias(m.start, uint64(c.Offset))
		}
		if m.file != nil {
			m.file.users, m.file.idle = m.file.users+1, false
		}
		current = append(current, m)
	}
	t.unmap(p)
	p.mappings = current
	clear(p.sites)
}

func (p *process) mappingAt(address uint64) (mapping, bool) {
	i := sort.Search(len(p.mappings), func(i int) bool { return p.mappings[i].end > address })
	if i == len(p.mappings) || p.mappings[i].start > address {
		return mapping{}, false
	}
	return p.mappings[i], true
}

func (t *Tracer) fileOf(p *process, c codeMapping) *file {
	f, err := t.findOrRead(c)
	if err != nil && !gone(err) && !errors.Is(err, errNotRegular) {
		t.notify("cannot read %s of pid %d, so no call into it is traced: %v", c.name(), p.id.PID(), err)
	}
	if err != nil {
		return nil
	}
	return f
}

func (t *Tracer) addFile(f *file) {
	t.files[f.key] = f
	if f.refusal != nil {
		t.notify("%v; no call into it is traced", f.refusal)
		t.out.Losses = append(t.out.Losses, trace.Loss{Time: probes.Now(), Cause: "a library could not be probed", Count: 1})
	}
	for _, plan := range f.plans {
		if plan.library.Problem != "" {
			t.notify("%s: %s", f.elf.Path, plan.library.Problem)
		}
	}
}

// maxIdleFiles is how many files stay open that no process maps, for the next process that does.
const maxIdleFiles = 512

func (t *Tracer) unmap(p *process) {
	for _, m := range slices.Concat(p.mappings, p.late) {
		if m.file != nil {
			t.drop(m.file)
		}
	}
	p.mappings, p.late = nil, nil
}

func (t *Tracer) drop(f *file) {
	if f.users--; f.users == 0 && len(t.files) > maxIdleFiles {
		delete(t.files, f.key)
		f.close()
	}
}

func (t *Tracer) probeFile(p *process, m mapping, arrival follow.Arrival) {
	for _, plan := range m.file.plans {
		err := t.probePlan(p, m, plan)
		if err != nil && !gone(err) {
			t.notify("cannot probe %s in pid %d: %v", m.file.elf.Path, p.id.PID(), err)
			t.out.Losses = append(t.out.Losses, trace.Loss{Time: probes.Now(), Cause: "a library could not be probed", Count: 1})
		}
		if t.apis[plan.api].Layer() == bpf.CallsLayerLAYER_REGION {
			continue // Its marks are no calls that could be missing.
		}
		if l := &p.layers[plan.api]; arrival.Unheld != 0 && len(plan.placements) > 0 && l.gap.Process == 0 {
			p.noteGap(plan.api, max(arrival.Unheld, arrival.InGapUntil), probes.Now())
			l.inherited = arrival.Inherited
		}
	}
}

func (p *process) noteGap(api int, start, end int64) {
	if l := &p.layers[api]; start < end {
		l.gap, l.all = trace.Gap{Process: p.id, Start: start, End: end, Cause: "a library had just been loaded"}, p.layers
	}
}

func (t *Tracer) probePlan(p *process, m mapping, plan *plan) error {
	i := slices.IndexFunc(p.probed, func(l *probedLibrary) bool { return l.plan == plan })
	if i >= 0 && p.probed[i].bias == m.bias {
		return nil // It is another part of a file that is probed already.
	}
	program, err := t.program(plan.api)
	if err != nil {
		return err
	}
	l := &p.layers[plan.api]
	if l.decoder == nil {
		l.decoder = t.apis[plan.api].NewDecoder(p.id)
		if labeller, ok := l.decoder.(Labeller); ok {
			p.labeller = labeller
		}
	}
	if err := l.decoder.Bind(plan.library, m.bias); err != nil {
		return fmt.Errorf("describe it to the kernel: %w", err)
	}
	if i >= 0 {
		p.probed[i].bias = m.bias // Probes belong to the file, so they follow it to its new address.
		return nil
	}
	for i := range plan.placements {
		if plan.placements[i].entry.Value, err = t.number(plan.api, plan.placements[i].row); err != nil {
			return err
		}
	}
	executable, err := link.OpenExecutable(m.file.elf.DescriptorPath())
	if err != nil {
		return err
	}
	library := &probedLibrary{file: m.file, plan: plan, bias: m.bias}
	library.steady = attachment{executable: executable, program: program, relays: t.relays[plan.api], pid: p.id.PID(), closing: &t.closing}
	library.seldom, library.windowed = library.steady, library.steady
	m.file.users++
	p.probed = append(p.probed, library)
	if p.budget > 0 {
		if p.sampler == nil {
			p.sampler = newSampler(p.id, p.budget, probes.Now())
		}
		p.sampler.addLibrary(library)
	}
	defer func() { l.placed = probes.Now() }()
	return errors.Join(library.placeExact(p, true), library.placeExact(p, false))
}

// isSeldom is false where each probe comes and goes on its own.
func (p *placement) isSeldom() bool { return p.row.Seldom && HaveMultiLinks() }

// placeExact leaves in place the probes of the functions that are not sampled, among the seldom ones or the others.
func (l *probedLibrary) placeExact(p *process, seldom bool) error {
	a := &l.steady
	if seldom {
		a = &l.seldom
	}
	return a.set(l.probes(func(placed *placement) bool {
		return placed.isSeldom() == seldom && (p.sampler == nil || !p.sampler.isSampled(placed))
	}, 0))
}

// probes lists the probes of the chosen functions, with flags added to their entries.
func (l *probedLibrary) probes(chosen func(*placement) bool, flags uint8) []probe {
	var list []probe
	for i := range l.placements {
		if placed := &l.placements[i]; chosen(placed) {
			entry := placed.entry
			entry.Flags |= flags
			if list = append(list, entry); flags&probeTick == 0 {
				list = append(list, placed.exits...)
			}
		}
	}
	return list
}

// Release implements [follow.Watcher].
func (t *Tracer) Release(id trace.ProcessID) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if p := t.processes[id]; p != nil {
		t.release(p, budget.Exited)
	}
}

func (t *Tracer) release(p *process, why budget.Ending) {
	for _, library := range p.probed {
		used := library.probes(func(placed *placement) bool { return t.functions[placed.entry.Value].used }, 0)
		library.steady.clear(used...)
		library.seldom.clear()
		library.windowed.clear()
	}
	p.ended, p.ending = probes.Now(), why
	delete(t.processes, p.id)
	t.released = append(t.released, p)
}

func (t *Tracer) releaseAll() {
	t.closed = true
	for _, p := range t.processes {
		t.release(p, budget.Detached)
	}
}

// finish ends a released process, after its last record.
func (t *Tracer) finish(p *process) {
	if p.sampler != nil {
		t.endAllSampling(p)
	}
	for i := range p.layers {
		l := &p.layers[i]
		// No call was seen after the gap. A fork's child only inherits its libraries, and
		// mpirun loads CUDA's only to list the GPUs, so neither is taken to have made any in it.
		if !l.inherited && !t.out.Registry.IsLauncher(p.id) {
			t.settleGap(l)
		}
		if l.decoder != nil {
			l.decoder.Finish(p.ended, &t.out)
		}
	}
	for _, library := range p.probed {
		t.drop(library.file)
	}
	t.unmap(p)
}

func (t *Tracer) settleGap(l *layer) {
	if l.gap.Process != 0 {
		t.addUnsettled(l.gap, l.all)
		l.settled, l.gap = l.gap, trace.Gap{}
	}
}

// addUnsettled adds the parts of a gap that none of some layers has added. A gap is in all functions, whichever library it came of.
func (t *Tracer) addUnsettled(gap trace.Gap, layers []layer) {
	switch {
	case gap.Start >= gap.End:
	case len(layers) == 0:
		t.out.Gaps = append(t.out.Gaps, gap)
	default:
		before, after := gap, gap
		before.End, after.Start = min(gap.End, layers[0].settled.Start), max(gap.Start, layers[0].settled.End)
		t.addUnsettled(before, layers[1:])
		t.addUnsettled(after, layers[1:])
	}
}
