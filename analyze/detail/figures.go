package detail

import (
	"context"
	"slices"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

// Figures are the numbers of every view that has no time axis, for one selection.
type Figures struct {
	// From and To are the range that they are of. Widened is set where that is more than was asked for.
	From    int64 `json:"from"`
	To      int64 `json:"to"`
	Widened bool  `json:"widened"`
	// Rough is set where the ends of the range cut samples, traffic or gaps that are kept only in sum.
	Rough      bool    `json:"rough"`
	Seconds    float64 `json:"seconds"`
	Exact      bool    `json:"exact"`
	LostEvents int64   `json:"lost_events"`
	Total      Amount  `json:"total"`
	Unpaired   Amount  `json:"unpaired"`

	Movement []Movement     `json:"movement"`
	Sockets  []Movement     `json:"sockets"`
	Ranks    []Rank         `json:"ranks"`
	Ops      []Row          `json:"ops"`
	Sites    []Row          `json:"sites"`
	Regions  []Row          `json:"regions"`
	Losses   []analyze.Loss `json:"losses"`
	Gaps     []Gap          `json:"gaps"`

	Pairs   Matrix       `json:"pairs"`
	Devices Matrix       `json:"devices"`
	Chord   Matrix       `json:"chord"`
	Node    Node         `json:"node"`
	Sizes   Distribution `json:"sizes"`
}

// A Movement totals the transfers of one kind.
type Movement struct {
	analyze.Kind
	Amount
	Category       Category `json:"category"`
	BytesPerSecond float64  `json:"bytes_per_second"`
	CountPerSecond float64  `json:"count_per_second"`
}

// A Rank totals one process.
type Rank struct {
	Group
	Amount
	PID     int     `json:"pid"`
	Program string  `json:"program"`
	Share   float64 `json:"share"`
	// Split divides Share among the categories, by the time of the calls that returned in the range.
	Split [categories]float32 `json:"split"`
}

// A Row totals a function, its calls from one site, or a region.
type Row struct {
	Name string `json:"name"`
	API  string `json:"api,omitempty"`
	// File, Offset and Caller are those of a site.
	File   string `json:"file,omitempty"`
	Offset uint64 `json:"offset,omitempty"`
	Caller string `json:"caller,omitempty"`
	Amount
}

// A Gap totals the time in which processes were not probed for one cause.
type Gap struct {
	Op        string  `json:"op"`
	Cause     string  `json:"cause"`
	Processes int     `json:"processes"`
	Seconds   float64 `json:"seconds"`
}

// Figures answers for a selection, once or with a draft first.
func (x *Index) Figures(ctx context.Context, selection analyze.Selection, out func(f *Figures, isDraft bool) error) error {
	s := x.snapshot()
	return s.countInSteps(ctx, selection, func(c *count, isDraft bool) error {
		c.Report = c.summary.Report()
		places := c.places()
		f := &Figures{
			Widened: c.window != s.rangeOf(selection), Rough: c.roughRows,
			Seconds: c.Seconds, Exact: c.Exact, LostEvents: c.LostEvents, Total: AmountOf(c.Total), Unpaired: AmountOf(c.Unpaired),
			Movement: convert(c.Movement, c.movement), Sockets: c.sockets(), Ranks: c.rankRows(), Losses: c.Losses, Gaps: c.gaps(),
			Ops: convert(c.Ops, func(o *analyze.OpTotal) Row { return Row{Name: o.Op, API: o.API, Amount: AmountOf(o.Tally)} }),
			Sites: convert(c.Sites, func(s *analyze.Site) Row {
				return Row{s.Op, s.API, s.File, s.Offset, s.Caller, AmountOf(s.Tally)}
			}),
			Regions: convert(c.Regions, func(r *analyze.Region) Row { return Row{Name: r.Name, Amount: AmountOf(r.Tally)} }),
			Pairs:   c.pairMatrix(), Devices: c.deviceMatrix(), Chord: c.chord(places), Node: c.node(places), Sizes: c.distribution(),
		}
		f.From, f.To = c.ends()
		return out(f, isDraft)
	})
}

func (c *count) movement(m *analyze.Movement) Movement {
	category := categoryOf(trace.Role(slices.Index(trace.RoleNames[:], m.Role)), false)
	return Movement{m.Kind, AmountOf(m.Tally), category, perSecond(m.Bytes, c.Seconds), perSecond(m.Count, c.Seconds)}
}

// sockets gives what all flows sent and received, unless there are none.
func (c *count) sockets() []Movement {
	if len(c.Flows) == 0 {
		return []Movement{}
	}
	var sent, received Amount
	for _, flow := range c.Flows {
		marks := Marks{Bytes: flow.Certainty()}
		if c.roughRows {
			marks.Bytes = analyze.About
		}
		sent, received = sent.plus(Amount{Bytes: flow.SentBytes, Marks: marks}), received.plus(Amount{Bytes: flow.ReceivedBytes, Marks: marks})
	}
	row := func(role trace.Role, a Amount) Movement {
		return Movement{Kind: analyze.Kind{API: "sockets", Role: role.String()}, Amount: a, Category: OtherCall, BytesPerSecond: perSecond(a.Bytes, c.Seconds)}
	}
	return []Movement{row(trace.Send, sent), row(trace.Receive, received)}
}

func (c *count) rankRows() []Rank {
	times := map[trace.ProcessID][categories]int64{}
	add := func(process trace.ProcessID, category Category, time int64) {
		own := times[process]
		own[category] += time
		times[process] = own
	}
	for class, s := range c.sums {
		if m := c.memberships[class]; s.duration > 0 && m.Selected && !m.Nested {
			add(c.classes[class].Process, c.categories[class], s.duration)
		}
	}
	for _, e := range c.selectEstimates(c.estimates, c.window) {
		if inside := min(e.End, c.window.to) - max(e.Since, c.window.from); !e.Nested {
			add(e.Process, e.category, int64(float64(e.Count*e.OwnTime())*float64(inside)/float64(e.End-e.Since)))
		}
	}
	for _, r := range c.running {
		if c.window.to == always.to {
			add(r.Process, c.categoryOfRunning(&r), max(r.End-max(r.Start, c.window.from), 0))
		}
	}
	return convert(c.Ranks, func(r *analyze.Rank) Rank {
		row := Rank{Group: processGroup(r.Who), Amount: AmountOf(r.Tally), PID: r.PID, Program: r.Name, Share: r.Share}
		own, total := times[r.Process()], int64(0)
		for _, time := range own {
			total += time
		}
		for category, time := range own {
			row.Split[category] = float32(r.Share * float64(time) / float64(max(total, 1)))
		}
		return row
	})
}

func processGroup(who analyze.Who) Group {
	g := Group{Label: nameOf(who), World: who.World}
	if who.Rank != nil {
		g.Ranks = []int32{*who.Rank}
	}
	return g
}

func (c *count) gaps() []Gap {
	sums := fold(convert(c.Gaps, func(g *analyze.Gap) Gap { return Gap{g.Op, g.Cause, 1, g.Seconds} }),
		func(g *Gap, _ int) Gap { return Gap{Op: g.Op, Cause: g.Cause} },
		func(sum, g *Gap) { sum.Processes, sum.Seconds = sum.Processes+1, sum.Seconds+g.Seconds })
	return append([]Gap{}, sums...)
}
