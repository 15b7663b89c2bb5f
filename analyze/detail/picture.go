package detail

import (
	"slices"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

// The channels of a picture that follow the categories.
const (
	unselected = int(categories) + iota
	unprobed
	channels
)

// A stroke is how the events of one class are drawn.
type stroke struct {
	// lanes are those in which their time shows.
	lanes   [3]int32
	channel uint8
	// moves is set where their bytes count in the chart of what was moved.
	moves  bool
	region trace.RegionID
}

// A picture bins the time in calls by lane and column.
type picture struct {
	*lens
	*layout
	axis    axis
	strokes []stroke
	// shares is indexed by lane and column, and so is inRegion, which is nil for a history without regions.
	shares   [][channels]float32
	inRegion []trace.RegionID
	// moved holds bytes by category and column.
	moved [categories][]float64
	// times is the memory of addSlice.
	times [][channels]int64
}

func newPicture(l *lens, y *layout, a axis) *picture {
	p := &picture{
		lens: l, layout: y, axis: a, strokes: make([]stroke, len(l.classes)),
		shares: make([][channels]float32, len(y.lanes)*a.columns), times: make([][channels]int64, len(y.lanes)),
	}
	if len(l.regions) > 0 {
		p.inRegion = make([]trace.RegionID, len(p.shares))
	}
	for category := range p.moved {
		p.moved[category] = make([]float64, a.columns)
	}
	for i, m := range l.memberships {
		class := &l.classes[i]
		s := stroke{y.byClass[i], uint8(l.categories[i]), isMoved(m, class.Role, class.Flags), class.Region}
		if !m.Selected {
			s.channel = uint8(unselected)
		}
		if m.Nested {
			s.lanes[0], s.lanes[1] = noLane, noLane
		}
		p.strokes[i] = s
	}
	return p
}

// isMoved counts a message once, at its sender.
func isMoved(m analyze.Membership, role trace.Role, flags trace.Flags) bool {
	return m.Selected && m.Transfer && role != trace.Receive && !flags.Has(trace.Failed|trace.Unfinished)
}

func (p *picture) paint(lane int32, channel int, start, end int64, density float64) {
	row := p.shares[int(lane)*p.axis.columns:]
	p.axis.spread(start, end, func(column int, part float64) { row[column][channel] += float32(part * density) })
}

func (p *picture) markRegion(s *stroke, start, end int64) {
	if lane := int(s.lanes[0]); p.inRegion != nil && lane != noLane {
		for column := p.axis.column(start); column <= p.axis.column(end); column++ {
			p.inRegion[lane*p.axis.columns+column] = s.region + 1
		}
	}
}

func (p *picture) addCall(c *call) {
	s := &p.strokes[c.class]
	if s.moves && c.end < p.axis.to {
		p.moved[s.channel][p.axis.column(c.end)] += float64(c.bytes)
	}
	p.markRegion(s, c.start(), c.end)
	for _, lane := range s.lanes {
		if lane != noLane && c.duration > 0 {
			p.paint(lane, int(s.channel), c.start(), c.end, 1)
		}
	}
}

// addSlice spreads a slice's sums evenly over it. Regions come and go within one, so it shows none.
func (p *picture) addSlice(one *slice) {
	clear(p.times)
	var bytes [categories]int64
	for i := range one.sums {
		sum := &one.sums[i]
		s := &p.strokes[sum.class]
		if s.moves {
			bytes[s.channel] += sum.bytes
		}
		for _, lane := range &s.lanes {
			if lane != noLane {
				p.times[lane][s.channel] += sum.duration
			}
		}
	}
	start, end := one.start, one.end+1
	length := float64(end - start)
	for lane := range p.times {
		for channel, time := range &p.times[lane] {
			if time > 0 {
				p.paint(int32(lane), channel, start, end, float64(time)/length)
			}
		}
	}
	for category, moved := range bytes {
		p.axis.share(p.moved[category], moved, start, end)
	}
}

func (p *picture) addGaps(of *page, rows *trace.Batch) {
	for _, gap := range rows.Gaps {
		lane := laneOf(p.byProcess, gap.Process)
		switch {
		case lane == noLane:
		case rows == &of.coarse:
			p.paint(lane, unprobed, of.start, of.end+1, float64(gap.End-gap.Start)/float64(of.end+1-of.start))
		default:
			p.paint(lane, unprobed, gap.Start, gap.End, 1)
		}
	}
}

// finish scales each cell to its lane's processes. Threads that are in calls at once fill it and no more.
func (p *picture) finish() ([]Lane, []byte) {
	lanes, cells, outer := slices.Clone(p.lanes), make([]byte, 0, len(p.shares)*channels), 0
	for i := range lanes {
		if !lanes[i].Inner {
			outer = i
		}
		for column, shares := range p.shares[i*p.axis.columns:][:p.axis.columns] {
			var busy float32
			for _, share := range shares[:unprobed] {
				busy += share
			}
			processes := float32(lanes[i].processes)
			for _, share := range shares[:unprobed] {
				cells = append(cells, byte(255*share/max(busy, processes)+0.5))
			}
			cells = append(cells, byte(255*min(p.shares[outer*p.axis.columns+column][unprobed]/processes, 1)+0.5))
		}
		if p.inRegion != nil && lanes[i].processes == 1 {
			lanes[i].Regions = p.periods(p.inRegion[i*p.axis.columns:][:p.axis.columns])
		}
	}
	return lanes, cells
}

// periods joins the columns of a region, across those that have no call. The columns hold IDs plus one.
func (p *picture) periods(columns []trace.RegionID) (periods []Period) {
	var last trace.RegionID
	for column, region := range columns {
		switch region {
		case 0:
			continue
		case 1:
		case last:
			periods[len(periods)-1].To = column + 1
		default:
			periods = append(periods, Period{p.regions[region-1], column, column + 1})
		}
		last = region
	}
	// Regions that change every few columns would be noise.
	if len(periods) > len(columns)/8 {
		return nil
	}
	return periods
}
