package trace

import (
	"net/netip"
	"slices"
)

// tables is the recording's format. A new table or column is one more entry
// here; recordings that lack it read as empty. Names and slots never change.
//
// Tables are saved in this order, so a row never reaches the disk before the
// catalog entries that it refers to, or before a gap that qualifies it.
var tables = []anyTable{
	&table[Op]{
		name: "ops", rows: func(b *Batch) *[]Op { return &b.Ops },
		key: func(o *Op) uint64 { return uint64(o.ID) },
		columns: []column[Op]{
			integer("op_id", steady, func(o *Op) *OpID { return &o.ID }),
			text("api", func(o *Op) *string { return &o.API }),
			text("name", func(o *Op) *string { return &o.Name }),
		},
	},
	&table[Site]{
		name: "sites", rows: func(b *Batch) *[]Site { return &b.Sites },
		key: func(s *Site) uint64 { return uint64(s.ID) },
		columns: []column[Site]{
			integer("site_id", steady, func(s *Site) *SiteID { return &s.ID }),
			text("file", func(s *Site) *string { return &s.File }),
			integer("offset_bytes", steady, func(s *Site) *uint64 { return &s.Offset }),
			text("function", func(s *Site) *string { return &s.Function }),
		},
	},
	&table[Region]{
		name: "regions", rows: func(b *Batch) *[]Region { return &b.Regions },
		key: func(r *Region) uint64 { return uint64(r.ID) },
		columns: []column[Region]{
			integer("region_id", steady, func(r *Region) *RegionID { return &r.ID }),
			text("name", func(r *Region) *string { return &r.Name }),
		},
	},
	&table[Comm]{
		name: "comms", rows: func(b *Batch) *[]Comm { return &b.Comms },
		key:    func(c *Comm) uint64 { return uint64(c.ID) },
		detach: func(c *Comm) int { c.Members = slices.Clone(c.Members); return len(c.Members) },
		columns: []column[Comm]{
			integer("comm_id", repeating, func(c *Comm) *CommID { return &c.ID }),
			text("api", func(c *Comm) *string { return &c.API }),
			text("name", func(c *Comm) *string { return &c.Name }),
			observed("size", 1, repeating, func(c *Comm) *int32 { return &c.Size }),
			list("members", func(c *Comm) *[]int32 { return &c.Members }),
		},
	},
	&table[Process]{
		name: "processes", rows: func(b *Batch) *[]Process { return &b.Processes },
		key:         func(p *Process) uint64 { return uint64(p.ID) },
		provisional: func(p *Process) bool { return p.End == 0 },
		columns: []column[Process]{
			integer("process_id", steady, func(p *Process) *ProcessID { return &p.ID }),
			pid(func(p *Process) *ProcessID { return &p.ID }),
			optional("parent_id", steady, func(p *Process) *ProcessID { return &p.Parent }),
			text("name", func(p *Process) *string { return &p.Name }),
			observed("rank", 1, steady, func(p *Process) *int32 { return &p.Rank }),
			integer("world", repeating, func(p *Process) *uint64 { return &p.World }),
			integer("start_ns", steady, func(p *Process) *int64 { return &p.Start }),
			optional("end_ns", steady, func(p *Process) *int64 { return &p.End }),
			boolean("from_birth", func(p *Process) *bool { return &p.FromBirth }),
		},
	},
	&table[Meter]{
		name: "meters", rows: func(b *Batch) *[]Meter { return &b.Meters },
		key: func(m *Meter) uint64 { return uint64(m.ID) },
		columns: []column[Meter]{
			integer("meter_id", steady, func(m *Meter) *MeterID { return &m.ID }),
			text("name", func(m *Meter) *string { return &m.Name }),
			text("unit", func(m *Meter) *string { return &m.Unit }),
			boolean("additive", func(m *Meter) *bool { return &m.Additive }),
			text("component_id", func(m *Meter) *string { return &m.Component }),
			optional("process_id", repeating, func(m *Meter) *ProcessID { return &m.Process }),
		},
	},
	&table[Component]{
		name: "components", rows: func(b *Batch) *[]Component { return &b.Components },
		detach: func(c *Component) int { c.CPUs = slices.Clone(c.CPUs); return len(c.CPUs) },
		columns: []column[Component]{
			text("component_id", func(c *Component) *string { return &c.ID }),
			text("kind", func(c *Component) *string { return &c.Kind }),
			text("name", func(c *Component) *string { return &c.Name }),
			text("address", func(c *Component) *string { return &c.Address }),
			text("uuid", func(c *Component) *string { return &c.UUID }),
			list("cpus", func(c *Component) *[]int32 { return &c.CPUs }),
		},
	},
	&table[Link]{
		name: "links", rows: func(b *Batch) *[]Link { return &b.Links },
		columns: []column[Link]{
			text("from_id", func(l *Link) *string { return &l.From }),
			text("to_id", func(l *Link) *string { return &l.To }),
			text("kind", func(l *Link) *string { return &l.Kind }),
		},
	},
	&table[Loss]{
		name: "losses", rows: func(b *Batch) *[]Loss { return &b.Losses },
		span: func(l *Loss) (int64, int64) { return l.Time, l.Time },
		columns: []column[Loss]{
			integer(endColumn, steady, func(l *Loss) *int64 { return &l.Time }),
			text("cause", func(l *Loss) *string { return &l.Cause }),
			observed("count", 1, steady, func(l *Loss) *int64 { return &l.Count }),
		},
	},
	&table[Gap]{
		name: "gaps", rows: func(b *Batch) *[]Gap { return &b.Gaps },
		span: func(g *Gap) (int64, int64) { return g.Start, g.End },
		columns: []column[Gap]{
			integer(startColumn, steady, func(g *Gap) *int64 { return &g.Start }),
			integer(endColumn, steady, func(g *Gap) *int64 { return &g.End }),
			integer("process_id", repeating, func(g *Gap) *ProcessID { return &g.Process }),
			pid(func(g *Gap) *ProcessID { return &g.Process }),
			opName("op", func(g *Gap) *OpID { return &g.Op }),
			optional("op_id", repeating, func(g *Gap) *OpID { return &g.Op }),
			text("cause", func(g *Gap) *string { return &g.Cause }),
		},
	},
	&table[Sample]{
		name: "samples", rows: func(b *Batch) *[]Sample { return &b.Samples },
		span: func(s *Sample) (int64, int64) { return s.Start, s.End },
		columns: []column[Sample]{
			integer(startColumn, steady, func(s *Sample) *int64 { return &s.Start }),
			integer(endColumn, steady, func(s *Sample) *int64 { return &s.End }),
			integer("meter_id", steady, func(s *Sample) *MeterID { return &s.Meter }),
			float("value", func(s *Sample) *float64 { return &s.Value }),
			boolean("at_least", func(s *Sample) *bool { return &s.AtLeast }),
			boolean("late", func(s *Sample) *bool { return &s.Late }),
		},
	},
	&table[Traffic]{
		name: "traffic", rows: func(b *Batch) *[]Traffic { return &b.Traffic },
		span: func(t *Traffic) (int64, int64) { return t.Start, t.End },
		columns: []column[Traffic]{
			integer(startColumn, steady, func(t *Traffic) *int64 { return &t.Start }),
			integer(endColumn, steady, func(t *Traffic) *int64 { return &t.End }),
			integer("process_id", repeating, func(t *Traffic) *ProcessID { return &t.Process }),
			pid(func(t *Traffic) *ProcessID { return &t.Process }),
			text("protocol", func(t *Traffic) *string { return &t.Protocol }),
			endpoint("local", func(t *Traffic) *netip.AddrPort { return &t.Local }),
			endpoint("remote", func(t *Traffic) *netip.AddrPort { return &t.Remote }),
			integer("namespace", repeating, func(t *Traffic) *uint32 { return &t.Namespace }),
			opName("within_op", func(t *Traffic) *OpID { return &t.Within }),
			optional("within_op_id", repeating, func(t *Traffic) *OpID { return &t.Within }),
			integer("sent_bytes", repeating, func(t *Traffic) *int64 { return &t.SentBytes }),
			integer("received_bytes", repeating, func(t *Traffic) *int64 { return &t.ReceivedBytes }),
			observed("retransmits", 1, repeating, func(t *Traffic) *int64 { return &t.Retransmits }),
			observed("round_trip_ns", 2, repeating, func(t *Traffic) *int64 { return &t.RoundTrip }),
			boolean("late", func(t *Traffic) *bool { return &t.Late }),
		},
	},
	&table[Event]{
		name: eventsTable, rows: func(b *Batch) *[]Event { return &b.Events },
		span:   func(e *Event) (int64, int64) { return e.Start(), e.End },
		series: func(e *Event) uint64 { return uint64(e.Process)<<pidBits ^ uint64(e.Thread) },
		columns: []column[Event]{
			integer(endColumn, steady, func(e *Event) *int64 { return &e.End }),
			integer(durationColumn, repeating, func(e *Event) *int64 { return &e.Duration }),
			integer("process_id", repeating, func(e *Event) *ProcessID { return &e.Process }),
			pid(func(e *Event) *ProcessID { return &e.Process }),
			integer("thread", repeating, func(e *Event) *int32 { return &e.Thread }),
			opName("op", func(e *Event) *OpID { return &e.Op }),
			named("role", RoleNames[:], func(e *Event) *Role { return &e.Role }),
			derived("part", booleanNode, func(e *Event) int64 { return bit(e.Flags.Has(Part)) }),
			observed("bytes", 1, repeating, func(e *Event) *int64 { return &e.Bytes }),
			observed("peer", 2, repeating, func(e *Event) *int32 { return &e.Peer }),
			observed("tag", 3, repeating, func(e *Event) *int32 { return &e.Tag }),
			optional("comm_id", repeating, func(e *Event) *CommID { return &e.Comm }),
			optional("match_id", steady, func(e *Event) *uint64 { return &e.Match }),
			observedBefore("posted_before_ns", 4, repeating, func(e *Event) *int64 { return &e.Posted }, (*Event).Start),
			opName("within_op", func(e *Event) *OpID { return &e.Within }),
			integer("result", repeating, func(e *Event) *int32 { return &e.Result }),
			integer("flags", repeating, func(e *Event) *Flags { return &e.Flags }),
			observed("device", 5, repeating, func(e *Event) *int8 { return &e.Device }),
			observed("peer_device", 6, repeating, func(e *Event) *int8 { return &e.PeerDevice }),
			optional("stream", repeating, func(e *Event) *uint64 { return &e.Stream }),
			optional("site_id", repeating, func(e *Event) *SiteID { return &e.Site }),
			optional("region_id", repeating, func(e *Event) *RegionID { return &e.Region }),
			integer("op_id", repeating, func(e *Event) *OpID { return &e.Op }),
			optional("within_op_id", repeating, func(e *Event) *OpID { return &e.Within }),
		},
	},
}
