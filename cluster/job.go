// Package cluster makes one history of many nodes': on one clock, in time order, and matched across nodes.
package cluster

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dmbpf/dmbpf/cluster/clocks"
	"github.com/dmbpf/dmbpf/correlate"
	"github.com/dmbpf/dmbpf/trace"
)

// A Job is one or many recordings, read as one history. Several goroutines may replay it at once.
type Job struct {
	// Info is that of the earliest part, but its times and Closed cover all.
	Info trace.Info
	// Events counts those of all parts.
	Events int64
	// Parts are numbered as [trace.ProcessID.Node] numbers them.
	Parts []Part

	nodes []trace.Node
	// skew is how far a message may still seem to arrive before it was sent.
	skew int64
}

// A Part is one tracer's recording.
type Part struct {
	Dir string
	*trace.Recording
	clock *clocks.Clock
}

// Open takes recordings, and folders that many tracers shared. If that makes
// several parts, it reads them once to work out their clocks.
func Open(dirs ...string) (*Job, error) {
	j := &Job{}
	if err := j.open(dirs); err != nil {
		return nil, errors.Join(err, j.Close())
	}
	return j, nil
}

func (j *Job) open(dirs []string) error {
	for _, dir := range dirs {
		parts, err := trace.Partitions(dir)
		if err != nil {
			return err
		}
		for _, part := range parts {
			recording, err := trace.Open(part)
			if err != nil {
				return err
			}
			j.Parts, j.Events = append(j.Parts, Part{Dir: part, Recording: recording}), j.Events+recording.Events
		}
	}
	if len(j.Parts) == 0 || len(j.Parts) > trace.MaxNodes {
		return fmt.Errorf("%d recordings cannot be read as one job; give from 1 to %d", len(j.Parts), trace.MaxNodes)
	}
	slices.SortStableFunc(j.Parts, func(a, b Part) int { return strings.Compare(a.Info.Host, b.Info.Host) })
	j.Info = slices.MinFunc(j.Parts, func(a, b Part) int { return a.Info.WallStart.Compare(b.Info.WallStart) }).Info
	if len(j.Parts) == 1 {
		return nil
	}
	return j.setClocks()
}

// surveySkew is more than wall clocks differ by, unless they were never set.
const surveySkew = int64(24 * time.Hour)

// setClocks lays the parts side by side by their wall clocks, and corrects that by what they exchanged.
func (j *Job) setClocks() error {
	origin, shifts := j.Info, make([]int64, len(j.Parts))
	for i := range j.Parts {
		p := &j.Parts[i]
		shifts[i] = origin.Start + int64(p.Info.WallStart.Sub(origin.WallStart)) - p.Info.Start
		p.clock = clocks.Shifted(shifts[i])
		j.Info.End, j.Info.Closed = max(j.Info.End, p.Info.End+shifts[i]), j.Info.Closed && p.Info.Closed
	}
	survey := clocks.NewSurvey(len(j.Parts), j.Info.Start, j.Info.End)
	if err := j.join(surveySkew, survey); err != nil {
		return err
	}
	fits, skew := survey.Solve()
	j.skew, j.Info.Start, j.Info.End = skew, math.MaxInt64, math.MinInt64
	var names Names
	for i, fit := range fits {
		p, node := &j.Parts[i], fit.Node
		p.clock = fit.Clock.After(shifts[i])
		node.Name, node.Finished = names.Next(p.Info.Host), p.Info.Closed
		node.Start, node.End = p.clock.At(p.Info.Start), p.clock.At(p.Info.End)
		node.Ahead = p.Info.Start + shifts[i] - node.Start
		j.nodes, j.Info.Start, j.Info.End = append(j.nodes, node), min(j.Info.Start, node.Start), max(j.Info.End, node.End)
	}
	j.Info.WallStart = origin.WallStart.Add(time.Duration(j.Info.Start - origin.Start))
	j.Info.Host = fmt.Sprintf("%d nodes", len(names))
	if len(names) == 1 {
		j.Info.Host = origin.Host
	}
	return nil
}

// Close releases the files.
func (j *Job) Close() (err error) {
	for _, p := range j.Parts {
		err = errors.Join(err, p.Close())
	}
	return err
}

// Start is the time from which a selection counts.
func (j *Job) Start() int64 { return j.Info.Start }

// Nodes describes the parts and their clocks. It is empty if there is only one.
func (j *Job) Nodes() []trace.Node { return j.nodes }

// Replay hands out the whole history: first the catalog, then the other rows in the order of their ends.
func (j *Job) Replay(out trace.Sink) error { return j.ReplayRange(math.MinInt64, math.MaxInt64, out) }

// ReplayRange is like Replay, but after the catalog it gives only the rows that overlap the time from
// from to to. Of several parts it still reads all, since a match depends on every message before it.
func (j *Job) ReplayRange(from, to int64, out trace.Sink) error {
	switch {
	case len(j.Parts) == 1:
		return j.Parts[0].ReplayRange(from, to, out)
	case from > j.Info.Start || to < j.Info.End:
		out = &excerpt{from: from, to: to, out: out}
	}
	return j.join(j.skew, out)
}

// join always reads on in the part that is furthest behind.
func (j *Job) join(skew int64, out trace.Sink) error {
	matcher := correlate.NewSkewedMatcher(out, skew)
	merger, catalog := NewMerger(matcher), NewCatalog()
	type reader struct {
		*Translator
		next func() (*trace.Batch, error, bool)
	}
	readers, untils := make([]reader, len(j.Parts)), make([]int64, len(j.Parts))
	for i, p := range j.Parts {
		next, stop := iter.Pull2(p.batches)
		defer stop()
		readers[i], untils[i] = reader{catalog.Join(p.Dir, p.Info.Host, p.clock), next}, math.MinInt64
	}
	for {
		horizon := slices.Min(untils)
		if err := merger.Pass(min(horizon, j.Info.End)); err != nil {
			return err
		}
		if horizon == math.MaxInt64 {
			return errors.Join(merger.Close(j.Info.End), matcher.Close())
		}
		i := slices.Index(untils, horizon)
		batch, err, more := readers[i].next()
		if !more {
			untils[i] = math.MaxInt64
			continue
		}
		if err != nil {
			return err
		}
		if batch, err = readers[i].Translate(batch); err != nil {
			return err
		}
		merger.Take(i, batch)
		if batch.Until != 0 {
			untils[i] = min(batch.Until, j.Info.End)
		}
	}
}

var errStopped = errors.New("stopped")

func (p Part) batches(yield func(*trace.Batch, error) bool) {
	err := p.Replay(trace.SinkFunc(func(batch *trace.Batch) error {
		if !yield(batch, nil) {
			return errStopped
		}
		return nil
	}))
	if err != nil && !errors.Is(err, errStopped) {
		yield(nil, err)
	}
}
