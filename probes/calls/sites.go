package calls

import (
	"github.com/ianlancetaylor/demangle"

	"github.com/dmbpf/dmbpf/trace"
)

type siteID = trace.SiteID

// maxSites bounds the call sites of a history; calls from further ones have none.
const maxSites = 1 << 20

// siteAt names the place that a call returns to, or gives 0 for code that is in no file.
func (t *Tracer) siteAt(p *process, address uint64) siteID {
	if id, ok := p.sites[address]; ok {
		return id
	}
	m, ok := p.mappingAt(address)
	if !ok && p.ended == 0 {
		m, ok = t.lateMapping(p, address)
	}
	var id siteID
	if ok && m.file != nil && m.file.elf != nil {
		id = t.siteIn(m.file, address-m.bias)
	}
	if len(p.sites) < maxSites {
		p.sites[address] = id
	}
	return id
}

// lateMapping finds a file that was mapped without a scan, as those are that hold nothing to probe.
// They were read for an earlier process, so this reads none.
func (t *Tracer) lateMapping(p *process, address uint64) (mapping, bool) {
	code, _ := codeMappings(p.id.PID())
	for _, c := range code {
		if address < uint64(c.StartAddr) || address >= uint64(c.EndAddr) {
			continue
		}
		key, err := patiently(c.identify, func(fileKey) {})
		if f := t.files[key]; err == nil && f != nil && f.elf != nil {
			bias, ok := f.elf.Bias(uint64(c.StartAddr), uint64(c.Offset))
			return mapping{bias: bias, file: f}, ok
		}
	}
	return mapping{}, false
}

func (t *Tracer) siteIn(f *file, address uint64) siteID {
	if id, ok := f.sites[address]; ok {
		return id
	}
	// The call lies just before its return address, which may already be in the next function.
	site := trace.Site{File: f.elf.Path, Offset: address, Function: demangle.Filter(f.elf.FunctionName(address-1), demangle.NoParams)}
	id, ok := t.sites[site]
	if !ok && len(t.sites) < maxSites {
		id = siteID(len(t.sites) + 1)
		t.sites[site] = id
		site.ID = id
		t.out.Sites = append(t.out.Sites, site)
	}
	f.sites[address] = id
	return id
}
