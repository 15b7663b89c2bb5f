package detail

import "github.com/dmbpf/dmbpf/trace"

// A Span is one call in one lane.
type Span struct {
	Lane     int32    `json:"lane"`
	PID      int      `json:"pid"`
	Start    int64    `json:"start"`
	End      int64    `json:"end"`
	Op       string   `json:"op"`
	Category Category `json:"category"`
	Selected bool     `json:"selected"`
	Nested   bool     `json:"nested,omitempty"`
}

// An Arrow is a message, from the start of its send to the end of its receive.
type Arrow struct {
	FromLane int32 `json:"from_lane"`
	ToLane   int32 `json:"to_lane"`
	Start    int64 `json:"start"`
	End      int64 `json:"end"`
}

// More than these would be a smear.
const (
	maxSpans  = 3000
	maxArrows = 400
)

// A spanList gathers the calls in view, until they are too many to tell apart.
type spanList struct {
	*lens
	*layout
	calls   []call
	tooMany bool
}

func newSpanList(l *lens, y *layout) *spanList { return &spanList{lens: l, layout: y} }

func (s *spanList) add(c *call) {
	if lane := s.byClass[c.class][0]; !s.tooMany && lane != noLane {
		s.calls = append(s.calls, *c)
		s.tooMany = len(s.calls) > maxSpans || s.lanes[lane].processes > 1
	}
}

func (s *spanList) finish() (spans []Span, arrows []Arrow) {
	if s.tooMany {
		return nil, []Arrow{}
	}
	spans = []Span{}
	for _, c := range s.calls {
		class, m := &s.classes[c.class], s.memberships[c.class]
		for _, lane := range s.byClass[c.class] {
			if lane != noLane && !class.Flags.Has(trace.Part) {
				spans = append(spans, Span{
					lane, class.Process.PID(), s.relative(c.start()), s.relative(c.end), s.ops[class.Op], s.categories[c.class], m.Selected, m.Nested,
				})
			}
		}
	}
	return spans, s.arrows()
}

// arrows joins the messages of which both ends are in view, and one is selected.
func (s *spanList) arrows() []Arrow {
	sends, arrows := map[uint64]call{}, []Arrow{}
	for _, c := range s.calls {
		if c.match != 0 && s.classes[c.class].Role == trace.Send {
			sends[c.match] = c
		}
	}
	for _, c := range s.calls {
		send, ok := sends[c.match]
		if ok && s.classes[c.class].Role == trace.Receive && (s.memberships[send.class].Selected || s.memberships[c.class].Selected) {
			arrows = append(arrows, Arrow{s.byClass[send.class][0], s.byClass[c.class][0], s.relative(send.start()), s.relative(c.end)})
		}
	}
	if len(arrows) > maxArrows {
		return []Arrow{}
	}
	return arrows
}
