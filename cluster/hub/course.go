package hub

import (
	"time"

	"github.com/dmbpf/dmbpf/cluster/clocks"
	"github.com/dmbpf/dmbpf/trace"
)

// shortestBaseline keeps the jitter of round trips from passing for drift.
const shortestBaseline = int64(10 * time.Second)

// A course is the straight line that a node's offset from the hub is held to. The hub keeps
// every bend for as long as it runs, so the line moves only when a reading rules it out.
type course struct {
	through reading
	// gain is what the offset grows by in a slice, as measured up to baseline.
	gain     int64
	baseline reading
}

// offsetAt takes a time on the hub's clock. From the end of one slice to the next, it grows by exactly the gain.
func (c *course) offsetAt(time int64) int64 {
	gained := func(time int64) int64 { return c.gain*(time/slice) + c.gain*(time%slice)/slice }
	return c.through.offset + gained(time) - gained(c.through.time+c.through.offset)
}

func (c *course) follow(r reading) {
	if c.through.doubt == trace.Unknown {
		c.through, c.baseline = r, r
	}
	if miss := c.offsetAt(r.time+r.offset) - r.offset; max(miss, -miss) <= r.doubt {
		return
	}
	c.through = r
	if elapsed := r.time - c.baseline.time; elapsed >= shortestBaseline {
		drift := float64(r.offset-c.baseline.offset) / float64(elapsed)
		c.gain, c.baseline = int64(min(max(drift, -clocks.MaxDrift), clocks.MaxDrift)*float64(slice)), r
	}
}
