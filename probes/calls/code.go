package calls

import (
	"path"
	"regexp"
	"slices"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes/unwind"
)

// maxLate bounds the stretches of code that a process is remembered to have mapped without a scan.
const maxLate = 1024

// codeAt finds the ELF file whose code lies at an address.
func (t *Tracer) codeAt(p *process, address uint64) (mapping, bool) {
	m, ok := p.mappingAt(address)
	if !ok {
		if i := slices.IndexFunc(p.late, func(m mapping) bool { return m.start <= address && address < m.end }); i >= 0 {
			m = p.late[i]
		} else if p.ended == 0 && len(p.late) < maxLate {
			if m = t.lateMapping(p, address); m.file != nil {
				m.file.users++
			}
			p.late = append(p.late, m)
		}
	}
	if m.file == nil || m.file.elf == nil {
		return mapping{}, false
	}
	return m, true
}

// lateMapping finds a file that was mapped without a scan, as those are that hold nothing to probe.
// They were read for an earlier process, so this reads none. Where there is no file, it gives the address's page.
func (t *Tracer) lateMapping(p *process, address uint64) mapping {
	code, _ := codeMappings(p.id.PID())
	for _, c := range code {
		if address < uint64(c.StartAddr) || address >= uint64(c.EndAddr) {
			continue
		}
		key, err := patiently(c.identifyFromCache, func(fileKey) {})
		if f := t.files[key]; err == nil && f != nil && f.elf != nil {
			if bias, ok := f.elf.Bias(uint64(c.StartAddr), uint64(c.Offset)); ok {
				return mapping{start: uint64(c.StartAddr), end: uint64(c.EndAddr), bias: bias, file: f}
			}
		}
	}
	const pageBytes = 4096
	return mapping{start: address &^ (pageBytes - 1), end: address | (pageBytes - 1) + 1}
}

func (t *Tracer) codeOf(p *process) unwind.Code {
	return func(address uint64) (*unwind.Table, uint64) {
		if m, ok := t.codeAt(p, address); ok {
			return m.file.frames, m.bias
		}
		return nil, 0
	}
}

// functionAt returns the traced function that starts at an address of the process, or nil. Regions do not count.
func (p *process) functionAt(address uint64) *placement {
	m, ok := p.mappingAt(address)
	if !ok || m.file == nil {
		return nil
	}
	for _, library := range p.probed {
		if library.file != m.file {
			continue
		}
		if placed := library.functionAt(address - m.bias); placed != nil && !placed.isRegion() {
			return placed
		}
	}
	return nil
}

func (p *plan) functionAt(address uint64) *placement {
	for i := range p.placements {
		if p.placements[i].address == address {
			return &p.placements[i]
		}
	}
	return nil
}

var (
	// tracedLibrary tells the libraries themselves from programs that hold a copy of one.
	tracedLibrary = regexp.MustCompile(`^lib(mpi|mpich|cuda|cudart|nccl)[-._]`)
	// bindingFunction matches the bindings and profilers that such a program holds. MPI reserves these prefixes.
	bindingFunction = regexp.MustCompile(`^((?i:[po]?mpi_)|MPI::|__cudart|libcudart_static)`)
)

// isBinding tells whether no function of a file is the application's.
func isBinding(f *file) bool {
	for _, symbol := range f.elf.Symbols("pmpi_finalize_", "PyInit_MPI", "_ZN3MPI8FinalizeEv") {
		if symbol.Function && !f.holdsAPI() {
			return true
		}
	}
	return f.holdsAPI() && tracedLibrary.MatchString(path.Base(f.elf.Path))
}

// applicationFrame returns the frame of the application that made a call, given the frame that it was made from.
// Where the frames end before that, it returns their number.
func (t *Tracer) applicationFrame(p *process, frames []unwind.Frame, from int) int {
	for i := from; i < len(frames); i++ {
		if p.functionAt(frames[i].Function) != nil {
			from = i + 1
		}
	}
	for from < len(frames) && t.inBinding(p, frames[from].PC()) {
		from++
	}
	return from
}

func (t *Tracer) inBinding(p *process, returnAddress uint64) bool {
	m, ok := t.codeAt(p, returnAddress)
	return ok && (m.file.binding || m.file.holdsAPI() && bindingFunction.MatchString(m.file.functionName(returnAddress-m.bias)))
}

// holdsAPI reports whether the file has traced functions other than regions.
func (f *file) holdsAPI() bool {
	return slices.ContainsFunc(f.plans, func(p *plan) bool { return len(p.placements) > 0 && !p.placements[0].isRegion() })
}

func (p *placement) isRegion() bool { return p.entry.Layer == uint8(bpf.CallsLayerLAYER_REGION) }
