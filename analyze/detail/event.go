package detail

import (
	"context"
	"errors"
	"slices"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

// A Pick names a call by its [Span].
type Pick struct {
	PID int   `json:"pid"`
	End int64 `json:"end"`
}

// An Event is one call in full.
type Event struct {
	Group
	PID    int    `json:"pid"`
	Thread int32  `json:"thread"`
	Op     string `json:"op"`
	Within string `json:"within"`
	Region string `json:"region"`
	Start  int64  `json:"start"`
	End    int64  `json:"end"`
	Result int32  `json:"result"`
	// Notes puts the call's flags into words.
	Notes     []string   `json:"notes"`
	File      string     `json:"file"`
	Offset    uint64     `json:"offset"`
	Caller    string     `json:"caller"`
	Transfers []Transfer `json:"transfers"`
	// Samples sums up the meters of the node, and of the process, over the call.
	Samples []Reading `json:"samples"`
}

// A Transfer is what a call, or a part of it, moved. A number below 0 is [trace.Unknown], [trace.None] or [trace.Any].
type Transfer struct {
	Op     string `json:"op"`
	Role   string `json:"role"`
	Bytes  int64  `json:"bytes"`
	Peer   int32  `json:"peer"`
	Tag    int32  `json:"tag"`
	Device int8   `json:"device"`
}

// A Reading is the mean of the samples of one chart's meter that a call overlaps. Most are longer than the call.
type Reading struct {
	Title string  `json:"title"`
	Of    string  `json:"of"`
	Unit  string  `json:"unit"`
	Value float32 `json:"value"`
}

var flagNotes = []struct {
	flag trace.Flags
	note string
}{
	{trace.Failed, "failed"},
	{trace.Unfinished, "return not seen"},
	{trace.Async, "asynchronous"},
	{trace.Inferred, "partly inferred"},
	{trace.Pinned, "pinned memory"},
	{trace.Pageable, "pageable memory"},
	{trace.Resent, "probably sent before"},
}

// ErrGone is the error for a call that the index does not have, or no longer has.
var ErrGone = errors.New("this call is not in the history; older calls are kept only in a recording (-o)")

// Event describes one call.
func (x *Index) Event(ctx context.Context, pick Pick) (*Event, error) {
	s := x.snapshot()
	end := s.absolute(pick.End)
	p := s.plan(interval{end, end + 1}, func(*slice) bool { return true })
	if _, _, err := p.locate(); err != nil {
		return nil, err
	}
	var calls []call
	err := p.visit(ctx, func(*slice) {}, func(c *call) {
		if c.end == end && s.classes[c.class].Process.PID() == pick.PID {
			calls = append(calls, *c)
		}
	})
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(calls, func(c call) bool { return !s.classes[c.class].Flags.Has(trace.Part) })
	if at < 0 {
		return nil, ErrGone
	}
	l := s.through(analyze.Selection{}, always)
	e := l.describe(&calls[at])
	for _, c := range calls {
		if class := &s.classes[c.class]; class.Role != trace.Call {
			t := Transfer{l.ops[class.Op], class.Role.String(), c.bytes, class.Peer, c.tag, class.Device}
			if class.SizeBits < 0 {
				t.Bytes = trace.Unknown
			}
			e.Transfers = append(e.Transfers, t)
		}
	}
	e.Samples, err = l.readingsUnder(&calls[at])
	return e, err
}

func (l *lens) describe(c *call) *Event {
	class := &l.classes[c.class]
	e := &Event{
		Group: processGroup(l.members[class.Process].Who), PID: class.Process.PID(), Thread: class.Thread,
		Op: l.ops[class.Op], Within: l.ops[class.Within], Region: l.regions[class.Region],
		Start: l.relative(c.start()), End: l.relative(c.end), Result: c.result, Notes: []string{}, Transfers: []Transfer{},
	}
	for _, f := range flagNotes {
		if class.Flags.Has(f.flag) {
			e.Notes = append(e.Notes, f.note)
		}
	}
	for _, site := range l.catalog.Sites {
		if site.ID == class.Site {
			e.File, e.Offset, e.Caller = site.File, site.Offset, site.Function
		}
	}
	return e
}

// readingsUnder charts the call as one column, with its process alone selected.
func (l *lens) readingsUnder(c *call) ([]Reading, error) {
	for id, m := range l.members {
		m.Selected = id == l.classes[c.class].Process
		l.members[id] = m
	}
	window := interval{c.start(), c.end + 1}
	charts := newChartMaker(l, newAxis(window, 1))
	_, err := l.readPages(window, func(*page) bool { return true }, func(_ *page, rows *trace.Batch) { charts.add(rows) })
	readings := []Reading{}
	for _, chart := range charts.finish(nil) {
		for _, series := range chart.Series {
			readings = append(readings, Reading{chart.Title, series.Name, chart.Unit, series.Values[0]})
		}
	}
	return readings, err
}
