package clocks

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/dmbpf/dmbpf/trace"
)

const (
	// Time is cut into windows of at least shortestWindow, and about maxKnots of them for all nodes together.
	shortestWindow = int64(100 * time.Millisecond)
	maxKnots       = 1 << 16
	fewestWindows  = 16
	// A message whose other half is messageSlots matches away is passed over.
	messageSlots = 1 << 18
	// Past maxOpen collectives that lack a member, all are taken as they are.
	maxOpen = 1 << 10
	// exitGroup collectives in a row make one estimate of how far apart two nodes leave them.
	exitGroup = 7
)

// A Survey is a sink that gathers what a matched history, laid out by wall clocks, says about those clocks.
type Survey struct {
	nodes, windows int
	start, window  int64
	// proven holds the bounds that causality sets. Those in likely rest on ranks leaving collectives together.
	proven, likely map[link]*hull

	sizes    map[trace.CommID]int32
	messages []half
	open     map[uint64][]stay
	exits    map[[2]int][]exit
	rhythms  map[trace.CommID]*rhythm
}

// A link is the bounds of one node's offset over another's, in one window.
type link struct{ from, to, window int }

// A half is a send's beginning or a receive's end.
type half struct {
	match uint64
	time  int64
	node  int
}

// A stay is the time that a rank, or all the ranks of a node, spent in a collective.
type stay struct {
	node       int
	start, end int64
}

// An exit compares two nodes' stays in one collective.
type exit struct{ time, lead, shorter int64 }

// NewSurvey is for a history of some nodes that lasts from start to end.
func NewSurvey(nodes int, start, end int64) *Survey {
	window := max(shortestWindow, (end-start)/int64(max(maxKnots/nodes, fewestWindows)))
	return &Survey{
		nodes: nodes, start: start, window: window, windows: int((end-start)/window) + 1,
		proven: map[link]*hull{}, likely: map[link]*hull{}, sizes: map[trace.CommID]int32{}, messages: make([]half, messageSlots),
		open: map[uint64][]stay{}, exits: map[[2]int][]exit{}, rhythms: map[trace.CommID]*rhythm{},
	}
}

// Add takes the next batch. It never fails.
func (s *Survey) Add(batch *trace.Batch) error {
	for _, comm := range batch.Comms {
		s.sizes[comm.ID] = comm.Size
	}
	for i := range batch.Events {
		e := &batch.Events[i]
		// An inferred match was made by the very clocks that are in question.
		isCertain := e.Match != 0 && !e.Flags.Has(trace.Inferred)
		switch {
		case e.Flags.Has(trace.Failed | trace.Unfinished):
		case e.Role == trace.Collective && e.Flags&(trace.Synchronizing|trace.Async|trace.Part) == trace.Synchronizing && e.Comm != 0:
			if s.addBeat(e, isCertain); isCertain {
				s.addMember(e)
			}
		case !isCertain:
		case e.Role == trace.Send:
			s.addHalf(e, e.Posted)
		case e.Role == trace.Receive && (!e.Flags.Has(trace.Async) || e.Flags.Has(trace.Part) && e.Device < 0):
			s.addHalf(e, e.End)
		}
	}
	return nil
}

func (s *Survey) addHalf(e *trace.Event, time int64) {
	own, slot := half{e.Match, time, e.Process.Node()}, &s.messages[e.Match%messageSlots]
	switch {
	case slot.match != e.Match:
		*slot = own
	case slot.node == own.node:
	case e.Role == trace.Send:
		s.precedes(s.proven, own.node, own.time, slot.node, slot.time)
	default:
		s.precedes(s.proven, slot.node, slot.time, own.node, own.time)
	}
}

// precedes notes that a moment on one node came no later than a moment on another.
func (s *Survey) precedes(bounds map[link]*hull, from int, cause int64, to int, effect int64) {
	key := link{from, to, s.windowOf(float64(cause - s.start))}
	h := bounds[key]
	if h == nil {
		h = new(hull)
		bounds[key] = h
	}
	h.add(bound{float64(cause - s.start), float64(cause - effect)})
}

func (s *Survey) windowOf(time float64) int {
	return min(max(int(time/float64(s.window)), 0), s.windows-1)
}

func (s *Survey) addMember(e *trace.Event) {
	s.open[e.Match] = append(s.open[e.Match], stay{e.Process.Node(), e.Start(), e.End})
	if stays := s.open[e.Match]; len(stays) == int(s.sizes[e.Comm]) {
		s.addCollective(stays)
		delete(s.open, e.Match)
	} else if len(s.open) > maxOpen {
		s.closeCollectives()
	}
}

func (s *Survey) closeCollectives() {
	for _, match := range slices.Sorted(maps.Keys(s.open)) {
		s.addCollective(s.open[match])
	}
	clear(s.open)
}

// addCollective ties each node to the first, since all pairs would be too many.
func (s *Survey) addCollective(stays []stay) {
	slices.SortFunc(stays, func(a, b stay) int { return a.node - b.node })
	nodes := stays[:1]
	for _, rank := range stays[1:] {
		if last := &nodes[len(nodes)-1]; last.node == rank.node {
			last.start, last.end = max(last.start, rank.start), min(last.end, rank.end)
		} else {
			nodes = append(nodes, rank)
		}
	}
	for _, other := range nodes[1:] {
		s.addMeeting(s.proven, nodes[0], other)
	}
}

// addMeeting takes two nodes' stays in one collective, which neither left before the other had entered.
//
// That alone leaves a clock as uncertain as a straggler is late. But ranks also leave at about the same time:
// within what the last to enter spends inside, and within the scatter from one collective to the next.
func (s *Survey) addMeeting(bounds map[link]*hull, a, b stay) {
	s.precedes(bounds, a.node, a.start, b.node, b.end)
	s.precedes(bounds, b.node, b.start, a.node, a.end)

	pair := [2]int{a.node, b.node}
	s.exits[pair] = append(s.exits[pair], exit{a.end, a.end - b.end, min(a.end-a.start, b.end-b.start)})
	exits := s.exits[pair]
	if len(exits) < exitGroup {
		return
	}
	const middle = exitGroup / 2
	slices.SortFunc(exits, func(x, y exit) int { return cmp.Compare(x.shorter, y.shorter) })
	tolerance := exits[middle].shorter
	slices.SortFunc(exits, func(x, y exit) int { return cmp.Compare(x.lead, y.lead) })
	tolerance += exits[exitGroup-2].lead - exits[1].lead
	leftA, leftB := exits[middle].time, exits[middle].time-exits[middle].lead
	s.precedes(s.likely, a.node, leftA, b.node, leftB+tolerance)
	s.precedes(s.likely, b.node, leftB, a.node, leftA+tolerance)
	s.exits[pair] = exits[:0]
}
