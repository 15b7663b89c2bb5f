// Package clocks works out how the clocks of a job's nodes differ, from the messages and collectives between them.
package clocks

import "sort"

// MaxDrift is the most that one clock is taken to gain on another. It is also the most that NTP corrects.
const MaxDrift = 500e-6

// A Clock turns a node's times into those of the joined history. It adds an
// offset that runs straight from knot to knot, and is level beyond the ends.
type Clock struct{ knots []knot }

type knot struct{ time, offset int64 }

// Shifted returns a clock with a constant offset.
func Shifted(offset int64) *Clock { return &Clock{[]knot{{0, offset}}} }

// Extend adds a knot after all others. The zero Clock needs one before it is used.
// A knot at which the line no longer bends is dropped, which changes no time.
func (c *Clock) Extend(time, offset int64) {
	next := knot{time, offset}
	if n := len(c.knots); n >= 2 && c.knots[n-2].time < c.knots[n-1].time && c.knots[n-1].time < time {
		if straight, rest := between(c.knots[n-2], next, c.knots[n-1].time); straight == c.knots[n-1].offset && rest == 0 {
			c.knots = c.knots[:n-1]
		}
	}
	c.knots = append(c.knots, next)
}

// After returns the clock that shifts a time first, and then does what c does.
func (c *Clock) After(shift int64) *Clock {
	after := &Clock{}
	for _, k := range c.knots {
		after.Extend(k.time-shift, k.offset+shift)
	}
	return after
}

// At gives the joined time.
func (c *Clock) At(time int64) int64 {
	next := sort.Search(len(c.knots), func(i int) bool { return c.knots[i].time > time })
	a, b := c.knots[max(next-1, 0)], c.knots[min(next, len(c.knots)-1)]
	if a.offset == b.offset {
		return time + a.offset
	}
	offset, _ := between(a, b, time)
	return time + offset
}

// between gives the offset on the line from a to b, and what was rounded off, times the line's length.
// The rounding is exact, so any two knots on one line give the same offset.
func between(a, b knot, time int64) (offset, rest int64) {
	rise, length, along := b.offset-a.offset, b.time-a.time, time-a.time
	gained := int64(float64(rise) * float64(along) / float64(length))
	// The products may overflow, but their small difference is right.
	rest = rise*along - gained*length
	switch {
	case 2*rest >= length:
		gained, rest = gained+1, rest-length
	case 2*rest < -length:
		gained, rest = gained-1, rest+length
	}
	return a.offset + gained, rest
}

// Own gives the node's time at a joined one.
func (c *Clock) Own(joined int64) int64 {
	back := Clock{make([]knot, len(c.knots))}
	for i, k := range c.knots {
		back.knots[i] = knot{k.time + k.offset, -k.offset}
	}
	return back.At(joined)
}
