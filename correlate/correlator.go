// Package correlate makes one history out of many sources: in time order, with
// sends matched to their receives and collectives matched across their members.
package correlate

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/dmbpf/dmbpf/trace"
)

const (
	// An input that is more than patience behind another no longer holds the history back.
	patience = int64(300 * time.Millisecond)
	// maxWaiting rows of one table and input end that patience early, and so bound the memory.
	maxWaiting = 1<<19 - 1<<16
	// batchRows is about the most rows of one table and input in a batch.
	batchRows = 4096
	// never is the Until of an input that has nothing more to come.
	never = math.MaxInt64
)

var errClosed = errors.New("the correlator is closed")

// A Correlator merges its inputs by the end of their rows, and passes them
// through a [Matcher]. Catalog entries, losses and gaps go ahead at once.
//
// It has no goroutine: out is called by one input at a time, and the others wait meanwhile.
type Correlator struct {
	mu      sync.Mutex
	out     trace.Sink
	untils  []int64 // of each input
	passed  int64
	latest  int64 // the last time that any input has named
	events  lanes[trace.Event]
	traffic lanes[trace.Traffic]
	samples lanes[trace.Sample]
	batch   trace.Batch
	err     error
}

// New returns a correlator that hands the history to out.
func New(out trace.Sink) *Correlator { return NewUnmatched(NewMatcher(out)) }

// NewUnmatched returns one that only merges, for a history that is split up before it is matched.
func NewUnmatched(out trace.Sink) *Correlator {
	return &Correlator{
		out: out,
		events: lanes[trace.Event]{
			end: func(e *trace.Event) int64 { return e.End }, markLate: func(e *trace.Event) { e.Flags |= trace.Late },
		},
		traffic: lanes[trace.Traffic]{
			end: func(t *trace.Traffic) int64 { return t.End }, markLate: func(t *trace.Traffic) { t.Late = true },
		},
		samples: lanes[trace.Sample]{
			end: func(s *trace.Sample) int64 { return s.End }, markLate: func(s *trace.Sample) { s.Late = true },
		},
	}
}

// Input returns the sink for one source. Make all inputs before any is used,
// or the first rows of the later ones may be late. A source that ends before
// the others can say so with an Until of [math.MaxInt64].
func (c *Correlator) Input(name string) trace.Sink {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.untils = append(c.untils, 0)
	return &input{c, name, len(c.untils) - 1}
}

type input struct {
	correlator *Correlator
	name       string
	number     int
}

func (in *input) Add(batch *trace.Batch) error {
	c := in.correlator
	c.mu.Lock()
	defer c.mu.Unlock()
	if errors.Is(c.err, errClosed) {
		return fmt.Errorf("%s: %w", in.name, c.err)
	}
	if c.err == nil {
		c.err = c.add(in.number, batch)
	}
	return c.err
}

func (c *Correlator) add(input int, batch *trace.Batch) error {
	c.events.add(input, batch.Events, c.passed)
	c.traffic.add(input, batch.Traffic, c.passed)
	c.samples.add(input, batch.Samples, c.passed)
	c.untils[input] = max(c.untils[input], batch.Until)
	if batch.Until != never {
		c.latest = max(c.latest, batch.Until)
	}
	until := c.latest
	for _, promised := range c.untils {
		until = min(until, max(promised, c.latest-patience))
	}
	return c.pass(*batch, max(until, c.passed, c.timeLeaving(maxWaiting)))
}

func (c *Correlator) timeLeaving(rows int) int64 {
	return max(c.events.timeLeaving(rows), c.traffic.timeLeaving(rows), c.samples.timeLeaving(rows))
}

// pass hands on the rows that end before until, in batches of bounded size.
// The first also carries the other tables of rest.
func (c *Correlator) pass(rest trace.Batch, until int64) error {
	for {
		step := min(until, c.events.timeTaking(batchRows), c.traffic.timeTaking(batchRows), c.samples.timeTaking(batchRows))
		c.passed = max(c.passed, step)
		rest.Until = c.passed
		rest.Events = c.events.take(c.batch.Events[:0], step)
		rest.Traffic = c.traffic.take(c.batch.Traffic[:0], step)
		rest.Samples = c.samples.take(c.batch.Samples[:0], step)
		c.batch = rest
		if err := c.out.Add(&c.batch); err != nil || step == until {
			return err
		}
		rest = trace.Batch{}
	}
}

// Close hands on all that is waiting. It does not close out.
func (c *Correlator) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if errors.Is(c.err, errClosed) {
		return nil
	}
	err := c.err
	c.err = errClosed
	if err == nil {
		err = c.pass(trace.Batch{}, max(c.latest, c.passed, c.timeLeaving(0)))
	}
	if matcher, ok := c.out.(*Matcher); ok && err == nil {
		err = matcher.Close()
	}
	return err
}
