package detail

import (
	"math"

	"github.com/dmbpf/dmbpf/trace"
)

// A call is what an event has beyond its class. One that was read from an outline has no match, tag or result.
type call struct {
	// duration is the event's own time, and bytes are 0 where they are unknown.
	end, duration, bytes int64
	match                uint64
	class                trace.ClassID
	tag, result          int32
}

func newCall(e *trace.Event, class trace.ClassID) call {
	return call{e.End, e.OwnTime(), max(e.Bytes, 0), e.Match, class, e.Tag, e.Result}
}

func (c *call) start() int64 { return c.end - c.duration }
func (c *call) sum() sum     { return sum{c.class, 1, c.bytes, c.duration} }

// An interval runs from from up to, and not including, to.
type interval struct{ from, to int64 }

var always = interval{math.MinInt64, math.MaxInt64}

// touches reports whether the interval has any instant from start to end, both included.
func (i interval) touches(start, end int64) bool { return end >= i.from && start < i.to }
func (i interval) holds(start, end int64) bool   { return start >= i.from && end < i.to }

// A run is some calls that came one after another.
type run struct {
	start, end int64
	calls      []call
}

const runLength = 1 << 12

// recent holds every call that ends at since or later.
type recent struct {
	since int64
	runs  []run
}

func (r *recent) add(c call) {
	if n := len(r.runs); n == 0 || len(r.runs[n-1].calls) == runLength {
		r.runs = append(r.runs, run{start: math.MaxInt64, calls: make([]call, 0, runLength)})
	}
	last := &r.runs[len(r.runs)-1]
	last.start, last.end, last.calls = min(last.start, c.start()), max(last.end, c.end), append(last.calls, c)
}

// trim drops the oldest calls beyond a limit, but none that the outline does not have yet.
func (r *recent) trim(limit int, outlined int64) {
	for len(r.runs)*runLength > limit+runLength && r.runs[0].end <= outlined {
		r.since = max(r.since, r.runs[0].end+1)
		r.runs[0], r.runs = run{}, r.runs[1:]
	}
}
