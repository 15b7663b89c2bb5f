package stream

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"slices"

	"github.com/dmbpf/dmbpf/correlate"
	"github.com/dmbpf/dmbpf/trace"
)

// A Decoder makes a history of its own out of a stream: it has each entry once, numbered
// from 1, and its messages are matched among its own processes alone.
type Decoder struct {
	window
	out     *correlate.Matcher
	buffer  bytes.Buffer
	decoder *gob.Decoder

	ops        map[trace.OpID]bool
	comms      map[trace.CommID]bool
	components map[string]bool
	links      map[trace.Link]bool
	processes  map[trace.ProcessID]trace.Process
	siteRows   map[trace.SiteID]trace.Site
	sites      numbering[trace.SiteID]
	paths      numbering[trace.PathID]
	regions    numbering[trace.RegionID]
	meters     numbering[trace.MeterID]
}

// NewDecoder hands the rows from a time on to out.
func NewDecoder(since int64, out trace.Sink) *Decoder {
	return &Decoder{
		window: newWindow(since), out: correlate.NewMatcher(out),
		ops: map[trace.OpID]bool{}, comms: map[trace.CommID]bool{}, components: map[string]bool{},
		links: map[trace.Link]bool{}, processes: map[trace.ProcessID]trace.Process{},
		siteRows: map[trace.SiteID]trace.Site{}, paths: numbering[trace.PathID]{},
		sites: numbering[trace.SiteID]{}, regions: numbering[trace.RegionID]{}, meters: numbering[trace.MeterID]{},
	}
}

// Add takes the next frame.
func (d *Decoder) Add(frame Frame) error {
	data, err := frame.unpack()
	if frame.Since != 0 {
		d.decoder = gob.NewDecoder(&d.buffer)
	} else if d.decoder == nil {
		err = errors.New("it begins inside a segment")
	}
	for d.buffer.Write(data); err == nil && d.buffer.Len() > 0; {
		var batch trace.Batch // gob would leave the old values of a reused row where the new are zero.
		if err = d.decoder.Decode(&batch); err != nil {
			break
		}
		d.clip(&batch)
		d.renumber(&batch)
		if err := d.out.Add(&batch); err != nil {
			return err
		}
	}
	if err != nil {
		return fmt.Errorf("read the node's history: %w", err)
	}
	return nil
}

// Close hands on what is held back. It does not close out.
func (d *Decoder) Close() error {
	return errors.Join(d.out.Add(&trace.Batch{Gaps: d.unestimated()}), d.out.Close())
}

func (d *Decoder) renumber(b *trace.Batch) {
	b.Ops = slices.DeleteFunc(b.Ops, func(op trace.Op) bool { return repeats(d.ops, op.ID) })
	b.Comms = slices.DeleteFunc(b.Comms, func(comm trace.Comm) bool { return repeats(d.comms, comm.ID) })
	b.Components = slices.DeleteFunc(b.Components, func(c trace.Component) bool { return repeats(d.components, c.ID) })
	b.Links = slices.DeleteFunc(b.Links, func(link trace.Link) bool { return repeats(d.links, link) })
	b.Processes = slices.DeleteFunc(b.Processes, func(p trace.Process) bool { return unchanged(d.processes, p.ID, p) })
	b.Sites = slices.DeleteFunc(b.Sites, func(site trace.Site) bool { return unchanged(d.siteRows, site.ID, site) })
	for i := range b.Sites {
		d.sites.number(&b.Sites[i].ID)
	}
	b.Paths = numberNew(d.paths, b.Paths, func(path *trace.Path) *trace.PathID { return &path.ID })
	for i := range b.Paths {
		d.paths.translate(&b.Paths[i].Caller)
		d.sites.translate(&b.Paths[i].Site)
	}
	b.Regions = numberNew(d.regions, b.Regions, func(region *trace.Region) *trace.RegionID { return &region.ID })
	b.Meters = numberNew(d.meters, b.Meters, func(meter *trace.Meter) *trace.MeterID { return &meter.ID })
	references{
		op: func(trace.OpID) {}, comm: func(trace.CommID) {},
		site: d.sites.translate, path: d.paths.translate, region: d.regions.translate, meter: d.meters.translate,
	}.visit(b)
}

func unchanged[ID, Row comparable](known map[ID]Row, id ID, row Row) bool {
	earlier := known[id]
	known[id] = row
	return earlier == row
}

func repeats[ID comparable](seen map[ID]bool, id ID) bool { return unchanged(seen, id, true) }

// A numbering maps the node's numbers to the history's.
type numbering[ID ~uint32] map[ID]ID

func (n numbering[ID]) translate(id *ID) { *id = n[*id] }

// number translates an ID, and reports whether it is new.
func (n numbering[ID]) number(id *ID) (isNew bool) {
	if isNew = n[*id] == 0; isNew {
		n[*id] = ID(len(n) + 1)
	}
	n.translate(id)
	return isNew
}

func numberNew[ID ~uint32, Entry any](n numbering[ID], entries []Entry, idOf func(*Entry) *ID) []Entry {
	kept := entries[:0]
	for _, entry := range entries {
		if n.number(idOf(&entry)) {
			kept = append(kept, entry)
		}
	}
	return kept
}
