package clocks

import (
	"testing"

	"pgregory.net/rapid"
)

func TestAStraightStretchKeepsTwoKnotsAndEveryTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, last := &Clock{}, knot{1e12, 18e17}
		c.Extend(last.time, last.offset)
		converted, stretches := map[int64]int64{}, rapid.IntRange(1, 5).Draw(t, "stretches")
		for range stretches {
			step, gain := rapid.Int64Range(1, 1e12).Draw(t, "step"), rapid.Int64Range(-1e9, 1e9).Draw(t, "gain")
			for range rapid.IntRange(1, 30).Draw(t, "knots") {
				last = knot{last.time + 2*step, last.offset + gain}
				if c.Extend(last.time, last.offset); c.At(last.time) != last.time+last.offset {
					t.Fatalf("%v misses its last knot, %v", c, last)
				}
				// Half-way, an odd gain must be rounded.
				for _, time := range []int64{last.time, last.time - step, last.time - rapid.Int64Range(0, 2*step).Draw(t, "before")} {
					converted[time] = c.At(time)
				}
			}
		}
		if len(c.knots) > stretches+1 {
			t.Fatalf("%d stretches have %d knots", stretches, len(c.knots))
		}
		for time, want := range converted {
			if got := c.At(time); got != want {
				t.Fatalf("%d was %d, and is now %d", time, want, got)
			}
		}
	})
}
