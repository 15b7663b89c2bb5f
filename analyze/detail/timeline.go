package detail

import (
	"context"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

// A Viewport is the part of the timeline that a screen shows.
type Viewport struct {
	// Selection decides what is drawn in colour. Its range is not used.
	Selection analyze.Selection `json:"selection"`
	// A To of 0 is the end of the history, and a From below 0 counts back from To.
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// Columns and Lanes are the most that there is room for.
	Columns int `json:"columns"`
	Lanes   int `json:"lanes"`
	// Open lists the pids whose threads and streams have lanes.
	Open []int `json:"open"`
	// Sketch asks for the picture alone, and only as far as the outline has it.
	Sketch bool `json:"sketch"`
}

// A Timeline is a viewport's content.
type Timeline struct {
	From    int64  `json:"from"`
	To      int64  `json:"to"`
	Columns int    `json:"columns"`
	Lanes   []Lane `json:"lanes"`
	// Picture has, for each lane and column, the share of the time out of 255 that went to
	// each category, then to calls that are not selected, then the share that was not probed.
	Picture []byte `json:"picture"`
	// Grain is the length of the longest slice over which calls are spread evenly, if that is wider than two columns.
	Grain int64 `json:"grain"`
	// Spans has every call in view, or is nil where they are too many.
	Spans  []Span  `json:"spans"`
	Arrows []Arrow `json:"arrows"`
	// Running has the calls that have not returned, up to when they were last seen.
	Running []Span  `json:"running,omitempty"`
	Charts  []Chart `json:"charts"`
	// Stops are times between which a range is counted without reading events, where that saves time.
	Stops []int64 `json:"stops"`
}

const (
	maxColumns = 2048
	maxLanes   = 256
	maxCells   = 1 << 15
	// A picture that needs more than quickEvents decoded has a draft, and past patientEvents only that.
	quickEvents   = 3 << 16
	patientEvents = 12 << 20
)

// Timeline answers for a viewport, once or with a draft first.
func (x *Index) Timeline(ctx context.Context, view Viewport, out func(t *Timeline, isDraft bool) error) error {
	s := x.snapshot()
	l := s.through(view.Selection, always)
	layout := l.layOut(min(max(view.Lanes, 1), maxLanes), view.Open)
	axis := newAxis(s.windowOf(view), min(max(view.Columns, 1), maxColumns, maxCells/max(len(layout.lanes), 1)))

	fine := s.plan(axis.interval, func(one *slice) bool { return axis.isWide(one.start, one.end) })
	toDecode, ok, err := fine.locate()
	if err != nil {
		return err
	}
	rough := s.plan(axis.interval, func(one *slice) bool { return axis.isWide(one.start, one.end) && one.start >= s.recent.since })
	plans := []*scan{rough, fine}
	switch {
	case ok && toDecode <= quickEvents:
		plans = plans[1:]
	case !ok || view.Sketch || toDecode > patientEvents:
		plans = plans[:1]
	}
	for i, p := range plans {
		t, err := l.draw(ctx, p, layout, axis, view.Sketch)
		if err == nil {
			err = out(t, i < len(plans)-1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *snapshot) windowOf(view Viewport) interval {
	window := interval{s.absolute(view.From), s.absolute(view.To)}
	if view.To <= 0 {
		window.to = s.catalog.Until + 1
	}
	if view.From < 0 {
		window.from = window.to + max(view.From, -farthest)
	}
	window.from = max(window.from, s.horizon)
	window.to = max(window.to, window.from+1)
	return window
}

func (l *lens) draw(ctx context.Context, p *scan, layout *layout, axis axis, isSketch bool) (*Timeline, error) {
	t := &Timeline{From: l.relative(axis.from), To: l.relative(axis.to), Columns: axis.columns, Charts: []Chart{}, Stops: []int64{}}
	picture, spans, charts := newPicture(l, layout, axis), newSpanList(l, layout), newChartMaker(l, axis)
	spans.tooMany = isSketch
	err := p.visit(ctx,
		func(s *slice) {
			picture.addSlice(s)
			spans.tooMany = true
			if axis.isWide(s.start, s.end) {
				t.Grain = max(t.Grain, s.end-s.start)
			}
		},
		func(c *call) {
			picture.addCall(c)
			spans.add(c)
		})
	if err != nil {
		return nil, err
	}
	_, err = l.readPages(axis.interval,
		func(p *page) bool {
			return axis.isWide(p.start, p.end) && (p.hasFine() || !isSketch && axis.isMostly(p.start, p.end))
		},
		func(p *page, rows *trace.Batch) {
			picture.addGaps(p, rows)
			if !isSketch {
				charts.add(rows)
			}
		})
	t.Spans, t.Arrows = spans.finish()
	for _, r := range l.running {
		if lane := laneOf(layout.byProcess, r.Process); lane != noLane && axis.touches(r.Start, r.End) {
			picture.paint(lane, int(l.categoryOfRunning(&r)), r.Start, r.End, 1)
			t.Running = append(t.Running, Span{
				Lane: lane, PID: r.Process.PID(), Start: l.relative(r.Start), End: l.relative(r.End),
				Op: l.ops[r.op], Category: l.categoryOfRunning(&r), Selected: l.members[r.Process].Selected,
			})
		}
	}
	t.Lanes, t.Picture = picture.finish()
	if !isSketch {
		t.Charts = charts.finish(picture.moved[:])
	}
	for _, s := range l.slices {
		if axis.holds(s.start, s.start) && s.events > promptEvents && s.start < l.recent.since && len(t.Stops) < maxColumns {
			t.Stops = append(t.Stops, l.relative(s.start))
		}
	}
	return t, err
}
