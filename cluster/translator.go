package cluster

import (
	"math"

	"github.com/dmbpf/dmbpf/cluster/clocks"
	"github.com/dmbpf/dmbpf/trace"
)

// A Translator puts one node's history into the joined IDs, and onto the joined clock.
type Translator struct {
	catalog      *Catalog
	node         int
	host         string
	clock        *clocks.Clock
	ownsHardware bool

	ops     renumbering[trace.OpID]
	sites   renumbering[trace.SiteID]
	paths   renumbering[trace.PathID]
	regions renumbering[trace.RegionID]
	meters  renumbering[trace.MeterID]
	batch   trace.Batch
}

// A renumbering is indexed by a node's own ID. An ID that was never described becomes 0.
type renumbering[ID ~uint16 | ~uint32] []ID

// maxID keeps a damaged ID from filling the memory. IDs are dense, and no tracer holds as many.
const maxID = 1 << 24

func (r *renumbering[ID]) set(own, joined ID) {
	if own != 0 && int(own) < maxID {
		*r = append(*r, make([]ID, max(int(own)+1-len(*r), 0))...)
		(*r)[own] = joined
	}
}

func (r renumbering[ID]) of(own ID) ID {
	if int(own) >= len(r) {
		return 0
	}
	return r[own]
}

// time keeps the values that stand for no time.
func (t *Translator) time(own int64) int64 {
	if own == 0 || own == trace.Unknown || own == math.MaxInt64 {
		return own
	}
	return t.clock.At(own)
}

// Event translates an event in place, and leaves it unmatched.
func (t *Translator) Event(e *trace.Event) {
	start := t.time(e.Start())
	if e.End, e.Posted = t.time(e.End), t.time(e.Posted); e.Duration > 0 {
		e.Duration = e.End - start
	}
	e.Process, e.Match = e.Process.OnNode(t.node), 0
	e.Op, e.Within = t.ops.of(e.Op), t.ops.of(e.Within)
	e.Site, e.Path, e.Region = t.sites.of(e.Site), t.paths.of(e.Path), t.regions.of(e.Region)
}

// Translate gives the node's next batch. It is good until the next call, and the lists in its catalog for ever.
func (t *Translator) Translate(in *trace.Batch) (*trace.Batch, error) {
	out := &t.batch
	out.Reset()
	out.Until = t.time(in.Until)
	t.addCode(in, out)
	t.addHardware(in, out)
	for _, p := range in.Processes {
		if err := t.claim(&p); err != nil {
			return nil, err
		}
		p.ID, p.Parent, p.Start, p.End = p.ID.OnNode(t.node), p.Parent.OnNode(t.node), t.time(p.Start), t.time(p.End)
		out.Processes = append(out.Processes, p)
	}
	out.Events = append(out.Events, in.Events...)
	for i := range out.Events {
		t.Event(&out.Events[i])
	}
	for _, e := range in.Estimates {
		t.Event(&e.Event)
		e.Since = t.time(e.Since)
		out.Estimates = append(out.Estimates, e)
	}
	for _, row := range in.Traffic {
		row.Start, row.End, row.Process, row.Within = t.time(row.Start), t.time(row.End), row.Process.OnNode(t.node), t.ops.of(row.Within)
		row.Namespace, _ = t.catalog.namespaces.of(hostNamespace{t.host, row.Namespace})
		out.Traffic = append(out.Traffic, row)
	}
	for _, s := range in.Samples {
		if s.Start, s.End, s.Meter = t.time(s.Start), t.time(s.End), t.meters.of(s.Meter); s.Meter != 0 {
			out.Samples = append(out.Samples, s)
		}
	}
	for _, loss := range in.Losses {
		loss.Time = t.time(loss.Time)
		out.Losses = append(out.Losses, loss)
	}
	for _, gap := range in.Gaps {
		gap.Start, gap.End, gap.Process, gap.Op = t.time(gap.Start), t.time(gap.End), gap.Process.OnNode(t.node), t.ops.of(gap.Op)
		out.Gaps = append(out.Gaps, gap)
	}
	for _, s := range in.Standings {
		s.Time, s.Since, s.Process = t.time(s.Time), t.time(s.Since), s.Process.OnNode(t.node)
		s.Site, s.Op = t.sites.of(s.Site), t.ops.of(s.Op)
		out.Standings = append(out.Standings, s)
	}
	return out, nil
}
