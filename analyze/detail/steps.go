package detail

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/logical"
	"github.com/dmbpf/dmbpf/trace"
)

// A StepView is a [Viewport] in logical time. All of its selection decides what is drawn in full colour.
type StepView struct {
	Viewport
	// Differential asks for that measure, and not for lateness.
	Differential bool `json:"differential"`
	// Unfolded lists the clusters, by their lowest ranks, whose members have lanes of their own.
	Unfolded []int32 `json:"unfolded"`
}

// Steps are the operations that returned in a viewport, in logical time.
type Steps struct {
	// Refusal is set, and nothing else, where the steps would be wrong or take too long.
	Refusal *Refusal `json:"refusal,omitempty"`
	// Operations and Steps count those in view.
	Operations int `json:"operations"`
	Steps      int `json:"steps"`
	// Loose counts the operations that have no match, and the receives whose sends are not at hand.
	Loose int `json:"loose"`
	// Mark is About where an operation is loose, a match is inferred, or the times are of several nodes' clocks.
	Mark    analyze.Certainty `json:"mark"`
	Lanes   []StepLane        `json:"lanes"`
	Columns []StepColumn      `json:"columns"`
	// Cells has the latest operation of each lane and column, and of the selected ones if it has any.
	Cells []StepCell `json:"cells"`
	// Latest has the latest few of all selected operations, and Most is the greatest measure of any.
	Latest []StepCell `json:"latest"`
	Most   int64      `json:"most"`
	// Messages has the lane and column of a send and then of its receive, where each column is one step and they are few.
	Messages [][4]int `json:"messages"`
}

// A Refusal says why a viewport has no steps.
type Refusal struct {
	// Cause is "gaps", "losses", "not_kept" or "too_many".
	Cause string `json:"cause"`
	Limit int    `json:"limit"`
	// From and To are a part of the viewport that can be shown. Both are 0 if none was found.
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// A StepColumn is some steps in a row. Step is the first, counted from the viewport's, and its operations returned from From until before To.
type StepColumn struct {
	Step int   `json:"step"`
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// A StepCell is one operation.
type StepCell struct {
	Pick
	Lane   int    `json:"lane"`
	Column int    `json:"column"`
	Who    string `json:"who"`
	// Op is the function that returned, such as the wait for a receive.
	Op string `json:"op"`
	// Work is the measure for the computation before the operation, and Call for the operation.
	Work     int64 `json:"work"`
	Call     int64 `json:"call"`
	Selected bool  `json:"selected"`
}

const (
	maxStepLanes = 64
	maxStepCells = 1 << 13
	latestCells  = 12
)

// Steps answers for a viewport in logical time.
func (x *Index) Steps(ctx context.Context, view StepView) (*Steps, error) {
	s := x.snapshot()
	laid := x.laid.Load()
	if window := s.windowOf(view.Viewport); laid == nil || laid.window != window {
		var err error
		if laid, err = s.lay(ctx, window, s); err != nil {
			return nil, err
		}
		if s.finished {
			x.laid.Store(laid)
		}
	}
	return laid.paint(s, view), nil
}

// A stepPainter turns the operations that returned in a window into [Steps].
type stepPainter struct {
	*lens
	*laidOut
	view StepView
	// lanes has the lane of each process, and each column has stride steps from first on.
	lanes         map[trace.ProcessID]int32
	first, stride int
}

// A contender is an operation by its place, with what decides whether it is shown.
type contender struct {
	at       int
	late     int64
	selected bool
}

func (laid *laidOut) paint(s *snapshot, view StepView) *Steps {
	if laid.refusal != nil {
		return &Steps{Refusal: laid.refusal}
	}
	p := stepPainter{lens: s.through(view.Selection, always), laidOut: laid, view: view}
	t := &Steps{Columns: []StepColumn{}, Cells: []StepCell{}, Messages: [][4]int{}}
	shown := p.contenders()
	last := -1
	p.first = math.MaxInt
	for _, c := range shown {
		o := &p.operations[c.at]
		p.first, last, t.Most = min(p.first, o.Step), max(last, o.Step), max(t.Most, c.late)
		if o.Match == 0 || o.Role == trace.Receive && o.Send == logical.None {
			t.Loose++
		}
		if t.Loose > 0 || o.Flags.Has(trace.Inferred) || len(p.nodes) > 1 {
			t.Mark = analyze.About
		}
	}
	t.Lanes, p.lanes = p.foldSimilar(p.processes, p.similar, p.view.Unfolded, min(max(p.view.Lanes, 1), maxStepLanes))
	if t.Latest = []StepCell{}; len(shown) == 0 {
		return t
	}
	t.Operations, t.Steps = len(shown), last+1-p.first
	room := max(min(p.view.Columns, maxStepCells/len(t.Lanes)), 1)
	p.stride = (t.Steps + room - 1) / room
	for step := 0; step < t.Steps; step += p.stride {
		t.Columns = append(t.Columns, StepColumn{Step: step})
	}

	best := make([]*contender, len(t.Lanes)*len(t.Columns))
	var latest []contender
	for i := range shown {
		c, o := &shown[i], &p.operations[shown[i].at]
		lane, column := p.place(o)
		// Operations are in the order of their ends.
		if t.Columns[column].To == 0 {
			t.Columns[column].From = p.relative(o.End)
		}
		t.Columns[column].To = p.relative(o.End) + 1
		if held := &best[lane*len(t.Columns)+column]; *held == nil || c.beats(*held) {
			*held = c
		}
		if c.selected && c.late > 0 {
			at, _ := slices.BinarySearchFunc(latest, c.late, func(other contender, late int64) int { return cmp.Or(cmp.Compare(late, other.late), -1) })
			latest = slices.Insert(latest, at, *c)[:min(len(latest)+1, latestCells)]
		}
	}
	for _, c := range best {
		if c != nil {
			t.Cells = append(t.Cells, p.cell(c))
		}
	}
	t.Latest, t.Messages = convert(latest, p.cell), p.messages(shown)
	return t
}

func (c *contender) beats(other *contender) bool {
	if c.selected != other.selected {
		return c.selected
	}
	return c.late > other.late
}

func (p *stepPainter) contenders() []contender {
	var classes trace.Classes
	shown, ids := make([]contender, 0, len(p.operations)), make([]trace.ClassID, 0, len(p.operations))
	for i := range p.operations {
		if o := &p.operations[i]; p.window.holds(o.End, o.End) {
			work, call := p.measure(o)
			shown, ids = append(shown, contender{at: i, late: max(work, call)}), append(ids, classes.Of(&o.Event))
		}
	}
	memberships, _ := p.summary.Memberships(classes.All)
	selected := p.rangeOf(p.view.Selection)
	for i := range shown {
		end := p.operations[shown[i].at].End
		shown[i].selected = memberships[ids[i]].Selected && selected.holds(end, end)
	}
	return shown
}

func (p *stepPainter) measure(o *logical.Operation) (work, call int64) {
	if p.view.Differential {
		return o.WorkDifferential, o.Differential
	}
	return o.WorkLateness, o.Lateness
}

func (p *stepPainter) place(o *logical.Operation) (lane, column int) {
	return int(p.lanes[o.Process]), (o.Step - p.first) / p.stride
}

func (p *stepPainter) cell(c *contender) StepCell {
	o := &p.operations[c.at]
	cell := StepCell{Pick: Pick{o.Process.PID(), p.relative(o.End)}, Who: nameOf(p.members[o.Process].Who), Op: p.ops[o.Op], Selected: c.selected}
	if o.Flags.Has(trace.Part) && o.Within != 0 {
		cell.Op = p.ops[o.Within]
	}
	cell.Lane, cell.Column = p.place(o)
	cell.Work, cell.Call = p.measure(o)
	return cell
}

func (p *stepPainter) messages(shown []contender) [][4]int {
	messages, seen := [][4]int{}, map[[4]int]bool{}
	for _, c := range shown {
		receive := &p.operations[c.at]
		if receive.Send == logical.None {
			continue
		}
		if send := &p.operations[receive.Send]; p.window.holds(send.End, send.End) && p.lanes[send.Process] != p.lanes[receive.Process] {
			var m [4]int
			m[0], m[1] = p.place(send)
			m[2], m[3] = p.place(receive)
			if seen[m] {
				continue
			}
			if messages, seen[m] = append(messages, m), true; p.stride > 1 || len(messages) > maxArrows {
				return [][4]int{}
			}
		}
	}
	return messages
}
