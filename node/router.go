// Package node splits the history of a whole node into jobs, keeps the last minutes
// of each, and gives each user the parts that are theirs.
package node

import (
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/dmbpf/dmbpf/node/jobs"
	"github.com/dmbpf/dmbpf/node/stream"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/probes/follow"
	"github.com/dmbpf/dmbpf/trace"
)

const (
	// A feed makes a frame after frameTime or frameEvents.
	frameTime   = int64(90 * time.Millisecond)
	frameEvents = 4096
	tidyPeriod  = int64(time.Second)
)

// Options adjust a [Router].
type Options struct {
	// Origin asks the follower about a process whose row has come.
	Origin func(trace.ProcessID) follow.Origin
	// History is how far back each job's flight recorder reaches, and how long an ended job is remembered.
	History time.Duration
	// HistoryBytes bounds all flight recorders together.
	HistoryBytes int
	// Began, if set, is given all of each job's history. It must not wait, or call the router.
	Began func(jobs.Key, *Subscription)
}

// A Router is the [trace.Sink] of a node's history, which must not be matched yet. It is safe for concurrent use.
type Router struct {
	options Options

	mutex     sync.Mutex
	catalog   *stream.Catalog
	processes map[trace.ProcessID]*process
	jobs      map[jobs.Key]*job
	feeds     map[*feed]bool
	// trees are the subscriptions to processes and their descendants.
	trees map[*Subscription]bool
	// until is how far the history has been passed on.
	until, tidied int64
	closed        bool

	losses   map[string]int64
	hardware map[HardwareKey]float64
}

// A feed makes the frames of one reader.
type feed struct {
	*stream.Encoder
	// job is nil for a tree of processes.
	job *job
	// deliver makes a frame and passes it on.
	deliver func(until int64) error
	flushed int64
}

// NewRouter takes a history that begins now.
func NewRouter(options Options) *Router {
	return &Router{
		options: options, catalog: stream.NewCatalog(), until: probes.Now(),
		processes: map[trace.ProcessID]*process{}, jobs: map[jobs.Key]*job{}, feeds: map[*feed]bool{}, trees: map[*Subscription]bool{},
		losses: map[string]int64{}, hardware: map[HardwareKey]float64{},
	}
}

// Add implements [trace.Sink].
func (r *Router) Add(batch *trace.Batch) (err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.catalog.Add(batch)
	for _, row := range batch.Processes {
		r.describe(row)
	}
	r.routeRows(batch)
	r.routeSamples(batch.Samples)
	r.routeLosses(batch.Losses)
	r.until = max(r.until, batch.Until)
	for f := range r.feeds {
		if f.Revise(batch.Sites); r.until-f.flushed >= frameTime || len(f.Batch.Events) >= frameEvents {
			err = errors.Join(err, r.flush(f))
		}
	}
	if r.until-r.tidied >= tidyPeriod {
		r.tidied = r.until
		r.forgetProcesses()
		err = errors.Join(err, r.tidyJobs())
	}
	return errors.Join(err, r.endTrees())
}

func (r *Router) flush(f *feed) error {
	f.flushed = r.until
	return f.deliver(r.until)
}

func (r *Router) routeRows(b *trace.Batch) {
	route(r, b.Events, func(e *trace.Event) (trace.ProcessID, int64) { return e.Process, e.Start() },
		func(to *trace.Batch) *[]trace.Event { return &to.Events })
	route(r, b.Traffic, func(t *trace.Traffic) (trace.ProcessID, int64) { return t.Process, t.Start },
		func(to *trace.Batch) *[]trace.Traffic { return &to.Traffic })
	route(r, b.Gaps, func(g *trace.Gap) (trace.ProcessID, int64) { return g.Process, g.Start },
		func(to *trace.Batch) *[]trace.Gap { return &to.Gaps })
	route(r, b.Estimates, func(e *trace.Estimate) (trace.ProcessID, int64) { return e.Process, e.Since },
		func(to *trace.Batch) *[]trace.Estimate { return &to.Estimates })
	route(r, b.Standings, func(s *trace.Standing) (trace.ProcessID, int64) { return s.Process, s.Time },
		func(to *trace.Batch) *[]trace.Standing { return &to.Standings })
}

// route gives each row to the feeds that its process had when the row began.
func route[Row any](r *Router, rows []Row, source func(*Row) (trace.ProcessID, int64), table func(*trace.Batch) *[]Row) {
	for i := range rows {
		id, began := source(&rows[i])
		for _, f := range r.processes[id].feedsAt(began) {
			if r.feeds[f] {
				to := table(&f.Batch)
				*to = append(*to, rows[i])
			}
		}
	}
}

// A HardwareKey names a counter of the node as a whole.
type HardwareKey struct{ Component, Meter, Unit string }

func (r *Router) routeSamples(samples []trace.Sample) {
	for i, sample := range samples {
		meter, ok := r.catalog.Meters[sample.Meter]
		if !ok || meter.Process != 0 {
			route(r, samples[i:i+1], func(s *trace.Sample) (trace.ProcessID, int64) { return meter.Process, s.Start },
				func(to *trace.Batch) *[]trace.Sample { return &to.Samples })
			continue
		}
		if meter.Additive {
			r.hardware[HardwareKey{meter.Component, meter.Name, meter.Unit}] += sample.Value
		}
		for f := range r.feeds {
			f.Batch.Samples = append(f.Batch.Samples, sample)
		}
	}
}

// routeLosses tells everyone, since nobody knows whose events were lost.
func (r *Router) routeLosses(losses []trace.Loss) {
	for _, loss := range losses {
		loss.Cause, _, _ = strings.Cut(loss.Cause, ":") // The details may name someone's file.
		r.losses[loss.Cause] += loss.Count
		for f := range r.feeds {
			f.Batch.Losses = append(f.Batch.Losses, loss)
		}
	}
}

// Close ends every subscription, once the history has ended.
func (r *Router) Close() (err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.closed = true
	for _, j := range r.jobs {
		err = errors.Join(err, r.finish(j))
	}
	for s := range r.trees {
		err = errors.Join(err, r.end(s))
	}
	return err
}
