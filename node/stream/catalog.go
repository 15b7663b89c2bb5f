// Package stream carries a part of a node's history, such as one job's, as frames of
// bytes. They hold the entries of the node's catalog that their rows refer to, and no others.
package stream

import (
	"slices"

	"github.com/dmbpf/dmbpf/trace"
)

// commsPerGeneration is no less than a source remembers having listed, so that it lists again any that is forgotten here.
const commsPerGeneration = 1 << 16

// A Catalog holds a node's entries, for the encoders of its parts.
type Catalog struct {
	Ops    map[trace.OpID]trace.Op
	Meters map[trace.MeterID]trace.Meter

	sites             map[trace.SiteID]trace.Site
	paths             map[trace.PathID]trace.Path
	regions           map[trace.RegionID]trace.Region
	comms, olderComms map[trace.CommID]trace.Comm
	components        []trace.Component
	links             []trace.Link
}

// NewCatalog returns an empty one.
func NewCatalog() *Catalog {
	return &Catalog{
		Ops: map[trace.OpID]trace.Op{}, Meters: map[trace.MeterID]trace.Meter{}, sites: map[trace.SiteID]trace.Site{},
		paths: map[trace.PathID]trace.Path{}, regions: map[trace.RegionID]trace.Region{}, comms: map[trace.CommID]trace.Comm{},
	}
}

// Add takes a batch's entries.
func (c *Catalog) Add(batch *trace.Batch) {
	for _, op := range batch.Ops {
		c.Ops[op.ID] = op
	}
	for _, site := range batch.Sites {
		c.sites[site.ID] = site
	}
	for _, path := range batch.Paths {
		c.paths[path.ID] = path
	}
	for _, region := range batch.Regions {
		c.regions[region.ID] = region
	}
	for _, meter := range batch.Meters {
		c.Meters[meter.ID] = meter
	}
	for _, comm := range batch.Comms {
		comm.Members = slices.Clone(comm.Members)
		c.keepComm(comm)
	}
	for _, component := range batch.Components {
		component.CPUs = slices.Clone(component.CPUs)
		c.components = append(c.components, component)
	}
	c.links = append(c.links, batch.Links...)
}

func (c *Catalog) keepComm(comm trace.Comm) {
	if len(c.comms) == commsPerGeneration {
		c.comms, c.olderComms = map[trace.CommID]trace.Comm{}, c.comms
	}
	c.comms[comm.ID] = comm
}

// references are the places in a batch's rows that name entries of the catalog.
type references struct {
	op     func(trace.OpID)
	comm   func(trace.CommID)
	site   func(*trace.SiteID)
	path   func(*trace.PathID)
	region func(*trace.RegionID)
	meter  func(*trace.MeterID)
}

func (r references) visit(batch *trace.Batch) {
	event := func(e *trace.Event) {
		r.op(e.Op)
		r.op(e.Within)
		r.comm(e.Comm)
		r.site(&e.Site)
		r.path(&e.Path)
		r.region(&e.Region)
	}
	for i := range batch.Events {
		event(&batch.Events[i])
	}
	for i := range batch.Estimates {
		event(&batch.Estimates[i].Event)
	}
	for i := range batch.Standings {
		s := &batch.Standings[i]
		r.op(s.Op)
		r.comm(s.Comm)
		r.site(&s.Site)
	}
	for i := range batch.Traffic {
		r.op(batch.Traffic[i].Within)
	}
	for i := range batch.Gaps {
		r.op(batch.Gaps[i].Op)
	}
	for i := range batch.Samples {
		r.meter(&batch.Samples[i].Meter)
	}
}
