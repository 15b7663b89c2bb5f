package cluster

import (
	"fmt"
	"slices"

	"github.com/dmbpf/dmbpf/cluster/clocks"
	"github.com/dmbpf/dmbpf/trace"
)

// A Catalog is the one space of IDs into which the histories of nodes are put.
// Like functions, sites, paths and regions of different nodes become one.
type Catalog struct {
	sources []string
	hosts   map[string]bool
	owners  map[claim]int

	ops        numbering[[2]string, trace.OpID]
	sites      numbering[siteKey, trace.SiteID]
	paths      numbering[trace.Path, trace.PathID]
	regions    numbering[string, trace.RegionID]
	namespaces numbering[hostNamespace, uint32]
	lastMeter  trace.MeterID
	// described holds the last row of each site, and members how many each communicator is known to have.
	described map[trace.SiteID]trace.Site
	members   map[trace.CommID]int
}

type siteKey struct {
	file   string
	offset uint64
}

type hostNamespace struct {
	host  string
	inode uint32
}

// A claim is a rank, or else a process, that only one node may hold.
type claim struct {
	world   uint64
	rank    int32
	host    string
	process trace.ProcessID
}

// NewCatalog returns an empty one.
func NewCatalog() *Catalog {
	return &Catalog{hosts: map[string]bool{}, owners: map[claim]int{}, described: map[trace.SiteID]trace.Site{}, members: map[trace.CommID]int{}}
}

// A numbering numbers keys from 1 as they come.
type numbering[K comparable, ID ~uint16 | ~uint32] map[K]ID

func (n *numbering[K, ID]) of(key K) (id ID, isNew bool) {
	if id, known := (*n)[key]; known {
		return id, false
	}
	if *n == nil {
		*n = numbering[K, ID]{}
	}
	(*n)[key] = ID(len(*n) + 1)
	return ID(len(*n)), true
}

// Names counts the tracers of each host.
type Names map[string]int

// Next names a host's next tracer.
func (n *Names) Next(host string) string {
	if *n == nil {
		*n = Names{}
	}
	if (*n)[host]++; (*n)[host] > 1 {
		return fmt.Sprintf("%s#%d", host, (*n)[host])
	}
	return host
}

// Join adds the next node. Errors call it by source.
func (c *Catalog) Join(source, host string, clock *clocks.Clock) *Translator {
	t := &Translator{catalog: c, node: len(c.sources), host: host, clock: clock, ownsHardware: !c.hosts[host]}
	c.sources, c.hosts[host] = append(c.sources, source), true
	return t
}

// AppendCatalog adds the catalog entries of one batch to another. They share their lists.
func AppendCatalog(to, from *trace.Batch) {
	to.Ops, to.Sites, to.Paths = append(to.Ops, from.Ops...), append(to.Sites, from.Sites...), append(to.Paths, from.Paths...)
	to.Regions, to.Comms, to.Processes = append(to.Regions, from.Regions...), append(to.Comms, from.Comms...), append(to.Processes, from.Processes...)
	to.Meters, to.Components, to.Links = append(to.Meters, from.Meters...), append(to.Components, from.Components...), append(to.Links, from.Links...)
}

func (t *Translator) addCode(in, out *trace.Batch) {
	c := t.catalog
	for _, op := range in.Ops {
		id, isNew := c.ops.of([2]string{op.API, op.Name})
		t.ops.set(op.ID, id)
		if op.ID = id; isNew {
			out.Ops = append(out.Ops, op)
		}
	}
	for _, site := range in.Sites {
		id, isNew := c.sites.of(siteKey{site.File, site.Offset})
		t.sites.set(site.ID, id)
		if site.ID = id; isNew || site.Source != "" && c.described[id] != site {
			c.described[id], out.Sites = site, append(out.Sites, site)
		}
	}
	for _, path := range in.Paths {
		local := path.ID
		path.ID, path.Caller, path.Site = 0, t.paths.of(path.Caller), t.sites.of(path.Site)
		id, isNew := c.paths.of(path)
		t.paths.set(local, id)
		if path.ID = id; isNew {
			out.Paths = append(out.Paths, path)
		}
	}
	for _, region := range in.Regions {
		id, isNew := c.regions.of(region.Name)
		t.regions.set(region.ID, id)
		if region.ID = id; isNew {
			out.Regions = append(out.Regions, region)
		}
	}
	for _, comm := range in.Comms {
		if members, known := c.members[comm.ID]; !known || len(comm.Members) > members {
			comm.Members = slices.Clone(comm.Members)
			c.members[comm.ID], out.Comms = len(comm.Members), append(out.Comms, comm)
		}
	}
}

// addHardware puts the host's name before that of each component. Tracers
// that share a host have read the same meters, so only the first one's count.
func (t *Translator) addHardware(in, out *trace.Batch) {
	for _, meter := range in.Meters {
		if (meter.Process != 0 || t.ownsHardware) && t.meters.of(meter.ID) == 0 {
			t.catalog.lastMeter++
			t.meters.set(meter.ID, t.catalog.lastMeter)
			meter.ID, meter.Process, meter.Component = t.catalog.lastMeter, meter.Process.OnNode(t.node), trace.OnHost(t.host, meter.Component)
			out.Meters = append(out.Meters, meter)
		}
	}
	if !t.ownsHardware {
		return
	}
	for _, component := range in.Components {
		component.ID, component.CPUs = trace.OnHost(t.host, component.ID), slices.Clone(component.CPUs)
		out.Components = append(out.Components, component)
	}
	for _, link := range in.Links {
		link.From, link.To = trace.OnHost(t.host, link.From), trace.OnHost(t.host, link.To)
		out.Links = append(out.Links, link)
	}
}

// claim refuses a process or a rank that another node holds.
func (t *Translator) claim(p *trace.Process) error {
	c, keys, what := t.catalog, []claim{{host: t.host, process: p.ID}}, fmt.Sprintf("pid %d", p.ID.PID())
	if p.Rank >= 0 {
		keys, what = append(keys, claim{world: p.World, rank: p.Rank}), fmt.Sprintf("rank %d", p.Rank)
	}
	for _, key := range keys {
		if owner, taken := c.owners[key]; taken && owner != t.node {
			return fmt.Errorf("%s and %s both hold %s, so they are not parts of one run and their sum would mislead. Look at each on its own, or set them side by side with `dmbpf compare`",
				c.sources[owner], c.sources[t.node], what)
		}
		c.owners[key] = t.node
	}
	return nil
}
