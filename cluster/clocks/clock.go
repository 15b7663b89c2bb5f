// Package clocks works out how the clocks of a job's nodes differ, from the messages and collectives between them.
package clocks

import (
	"math"
	"sort"
)

// MaxDrift is the most that one clock is taken to gain on another. It is also the most that NTP corrects.
const MaxDrift = 500e-6

// A Clock turns a node's times into those of the joined history. It adds an
// offset that runs straight from knot to knot, and is level beyond the ends.
type Clock struct{ knots []knot }

type knot struct{ time, offset int64 }

// Shifted returns a clock with a constant offset.
func Shifted(offset int64) *Clock { return &Clock{[]knot{{0, offset}}} }

// Extend adds a knot after all others. The zero Clock needs one before it is used.
func (c *Clock) Extend(time, offset int64) { c.knots = append(c.knots, knot{time, offset}) }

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
	return time + a.offset + int64(math.Round(float64(b.offset-a.offset)*float64(time-a.time)/float64(b.time-a.time)))
}

// Own gives the node's time at a joined one.
func (c *Clock) Own(joined int64) int64 {
	back := Clock{make([]knot, len(c.knots))}
	for i, k := range c.knots {
		back.knots[i] = knot{k.time + k.offset, -k.offset}
	}
	return back.At(joined)
}
