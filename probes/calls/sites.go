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
	var id siteID
	if m, ok := t.codeAt(p, address); ok {
		id = t.siteIn(m.file, address-m.bias)
	}
	if len(p.sites) < maxSites {
		p.sites[address] = id
	}
	return id
}

func (t *Tracer) siteIn(f *file, address uint64) siteID {
	if id, ok := f.sites[address]; ok {
		return id
	}
	site := trace.Site{File: f.elf.Path, Offset: address, Function: f.functionName(address)}
	id, ok := t.sites[site]
	if !ok && len(t.sites) < maxSites {
		id = siteID(len(t.sites) + 1)
		t.sites[site] = id
		site.ID = id
		if t.out.Sites = append(t.out.Sites, site); f.hasLines {
			t.askLines(f, site)
		}
	}
	f.sites[address] = id
	return id
}

// functionName names the function that a return address lies in, or gives "".
func (f *file) functionName(returnAddress uint64) string {
	name, ok := f.names[returnAddress]
	if !ok {
		// The call lies just before its return address, which may already be in the next function.
		name = demangle.Filter(f.elf.FunctionName(returnAddress-1), demangle.NoParams)
		f.names[returnAddress] = name
	}
	return name
}
