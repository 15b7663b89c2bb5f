package analyze

import "github.com/dmbpf/dmbpf/trace"

// A Flight bounds the time of the GPU transfers that were seen to finish. Each took place between
// the start of its call and the return of that call or of the first synchronisation that covered it.
type Flight struct {
	Count int64 `json:"count"`
	Bytes int64 `json:"bytes"`
	// MaxSeconds is the time in which any of them may have been under way, waiting for its turn included.
	MaxSeconds        float64 `json:"max_seconds"`
	MinBytesPerSecond float64 `json:"min_bytes_per_second"`
}

type flightCounter struct {
	count, bytes, nanoseconds int64
	// recent holds the last stretches that make up nanoseconds, in order and apart.
	recent [][2]int64
}

// Past these, an overlap counts twice and a transfer is left out, which only loosens the bound.
const (
	maxStretches = 64
	maxInFlight  = 1 << 17
)

// add takes transfers in the order of their ends.
func (c *flightCounter) add(bytes, start, end int64) {
	for n := len(c.recent); n > 0 && c.recent[n-1][1] >= start; n-- {
		last := c.recent[n-1]
		c.nanoseconds -= last[1] - last[0]
		c.recent, start, end = c.recent[:n-1], min(start, last[0]), max(end, last[1])
	}
	if len(c.recent) == maxStretches {
		c.recent = append(c.recent[:0], c.recent[maxStretches/2:]...)
	}
	c.recent = append(c.recent, [2]int64{start, end})
	c.count, c.bytes, c.nanoseconds = c.count+1, c.bytes+bytes, c.nanoseconds+end-start
}

// merge adds another process's time to this one's.
func (c *flightCounter) merge(other *flightCounter) {
	c.count, c.bytes, c.nanoseconds = c.count+other.count, c.bytes+other.bytes, c.nanoseconds+other.nanoseconds
}

func (c *flightCounter) flight() *Flight {
	if c.nanoseconds <= 0 {
		return nil
	}
	return &Flight{c.count, c.bytes, seconds(c.nanoseconds), float64(c.bytes) / seconds(c.nanoseconds)}
}

// inFlight holds the asynchronous transfers of one table until a row completes them.
type inFlight map[posting]flying

type posting struct {
	process int
	thread  int32
	posted  int64
}

type flying struct {
	counter *flightCounter
	bytes   int64
}

// begin takes a transfer. Those of an estimate have no times of their own.
func (f *inFlight) begin(r *row, counter *flightCounter) {
	switch {
	case r.Device == trace.None || r.call.bytes == 0 || r.call.guess != nil:
	case !r.Flags.Has(trace.Async):
		counter.add(r.Bytes, r.Start(), r.End)
	default:
		if *f == nil || len(*f) == maxInFlight {
			*f = inFlight{}
		}
		(*f)[posting{r.process, r.Thread, r.Posted}] = flying{counter, r.Bytes}
	}
}

// end takes any row, of which only a completion matters.
func (f inFlight) end(r *row) {
	if r.Role != trace.Complete || r.Device == trace.None {
		return
	}
	key := posting{r.process, r.Thread, r.Posted}
	if found, ok := f[key]; ok && r.call.guess == nil {
		delete(f, key)
		found.counter.add(found.bytes, r.Posted, r.End)
	}
}
