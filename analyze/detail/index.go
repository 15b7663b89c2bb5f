// Package detail keeps a history at several levels of detail, in bounded
// memory, and answers what a view asks about any part of it.
//
// Figures come from an [analyze.Summary], which is given the totals of the
// slices that lie within a range and the single events at its ends. Times in
// queries and answers are nanoseconds since the index's origin.
package detail

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

// Limits bound an index's memory. The zero value of a field is its default.
type Limits struct {
	// Totals and Classes are those of the outline.
	Totals, Classes int
	// Events and Rows are the recent events, and samples and the like, that are kept one by one.
	Events, Rows int
}

// An Index is a [trace.Sink] that any number of goroutines may query while it grows.
// A query works on a snapshot, so however long it takes it never holds up Add.
type Index struct {
	origin   int64
	limits   Limits
	archive  *archive
	activity activity
	// laid is the last window of a finished history that was put in logical time.
	laid atomic.Pointer[laidOut]
	// similar has the clusters of a finished history, and tree the last of its call trees.
	similar atomic.Pointer[[]analyze.Cluster]
	tree    atomic.Pointer[selectedTree]

	mutex    sync.RWMutex
	catalog  trace.Batch
	nodes    []trace.Node
	until    int64
	finished bool
	// horizon is the time before which nothing is known any more.
	horizon int64
	// cpuMeters names the process of each meter that says where one runs, and cpus holds their last values.
	cpuMeters map[trace.MeterID]trace.ProcessID
	cpus      map[trace.ProcessID]int32
	outline   *outline
	recent    recent
	book      book
	watch     watch
}

// New makes an empty index. If the same history is being recorded, dir names
// the recording, and the detail that no longer fits in memory is read from it.
func New(origin int64, dir string, limits Limits) *Index {
	limits = Limits{
		Totals: cmp.Or(limits.Totals, 6<<20), Classes: cmp.Or(limits.Classes, 2<<20),
		Events: cmp.Or(limits.Events, 1<<20), Rows: cmp.Or(limits.Rows, 1<<20),
	}
	return &Index{
		origin: origin, limits: limits, archive: &archive{dir: dir}, until: origin, horizon: origin,
		cpuMeters: map[trace.MeterID]trace.ProcessID{}, cpus: map[trace.ProcessID]int32{}, outline: new(outline),
		book: book{additive: map[trace.MeterID]bool{}}, watch: newWatch(),
	}
}

// Add takes the next batch. It never fails.
func (x *Index) Add(batch *trace.Batch) error {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.addCatalog(batch)
	x.book.add(batch, x.limits.Rows)
	x.watch.add(batch)
	if len(x.outline.Classes.All) > x.limits.Classes {
		x.horizon, x.outline, x.recent, x.watch.returned = x.until+1, new(outline), recent{}, nil
	}
	for i := range batch.Events {
		e := &batch.Events[i]
		class := x.outline.Add(e)
		x.recent.add(newCall(e, class))
		x.watch.addReturn(class, e.End)
		x.until = max(x.until, e.End)
	}
	x.outline.absorb(x.outline.Done, x.limits.Totals)
	x.outline.Done = x.outline.Done[:0]
	x.recent.trim(x.limits.Events, x.outline.end())
	if batch.Until != math.MaxInt64 {
		x.until = max(x.until, batch.Until)
	}
	return nil
}

func (x *Index) addCatalog(batch *trace.Batch) {
	c := &x.catalog
	c.Ops, c.Sites, c.Regions = append(c.Ops, batch.Ops...), append(c.Sites, batch.Sites...), append(c.Regions, batch.Regions...)
	c.Paths = append(c.Paths, batch.Paths...)
	c.Processes, c.Meters, c.Links = append(c.Processes, batch.Processes...), append(c.Meters, batch.Meters...), append(c.Links, batch.Links...)
	for _, component := range batch.Components {
		component.CPUs = slices.Clone(component.CPUs)
		c.Components = append(c.Components, component)
	}
	for _, meter := range batch.Meters {
		if meter.Name == "last_cpu" {
			x.cpuMeters[meter.ID] = meter.Process
		}
	}
	for _, sample := range batch.Samples {
		if process, ok := x.cpuMeters[sample.Meter]; ok {
			x.cpus[process] = int32(sample.Value)
		}
	}
}

// Finish says that the history is complete.
func (x *Index) Finish() {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.finished = true
}

// Close releases the recording, if a query has opened it.
func (x *Index) Close() error { return x.archive.close() }

// An Extent is how far a history reaches.
type Extent struct {
	// Start is above 0 once the index has had to forget the beginning.
	Start    int64 `json:"start"`
	End      int64 `json:"end"`
	Finished bool  `json:"finished"`
}

// Extent says how far the history reaches now.
func (x *Index) Extent() Extent {
	x.mutex.RLock()
	defer x.mutex.RUnlock()
	return Extent{x.horizon - x.origin, x.until + 1 - x.origin, x.finished}
}

// A snapshot is an index at one moment. What it shares with the index is only ever appended to.
type snapshot struct {
	index   *Index
	catalog trace.Batch
	nodes   []trace.Node
	horizon int64
	cpus    map[trace.ProcessID]int32
	// numbering may have grown past classes since.
	numbering *trace.Classes
	classes   []trace.Class
	slices    []slice
	recent    recent
	pages     []page
	running   []running
	finished  bool
	// tellsPaths has summaries keep call paths apart, which multiplies their rows.
	tellsPaths bool
}

func (x *Index) snapshot() *snapshot {
	x.activity.note()
	x.mutex.RLock()
	defer x.mutex.RUnlock()
	s := &snapshot{
		index: x, catalog: x.catalog, nodes: x.nodes, horizon: x.horizon, finished: x.finished, cpus: maps.Clone(x.cpus),
		numbering: &x.outline.Classes, classes: x.outline.Classes.All, slices: slices.Clone(x.outline.slices),
		recent: x.recent, pages: append(slices.Clone(x.book.pages), x.book.open), running: x.watch.running(x.outline.Classes.All),
	}
	s.catalog.Until, s.recent.runs = x.until, slices.Clone(x.recent.runs)
	return s
}

// farthest keeps sums of times from overflowing.
const farthest = 1 << 60

func (s *snapshot) absolute(time int64) int64 { return s.index.origin + min(max(time, 0), farthest) }
func (s *snapshot) relative(time int64) int64 { return time - s.index.origin }

// thin joins the lighter neighbours of a list, so that its items stay about equally heavy.
func thin[T any](items []T, weight func(*T) int64, join func(a, b *T) T) (thinned []T) {
	var total int64
	for i := range items {
		total += weight(&items[i])
	}
	limit := 2*total/int64(max(len(items)-1, 1)) + 1
	for i := 0; i < len(items); i++ {
		if i+1 < len(items) && weight(&items[i])+weight(&items[i+1]) <= limit {
			thinned = append(thinned, join(&items[i], &items[i+1]))
			i++
		} else {
			thinned = append(thinned, items[i])
		}
	}
	return thinned
}
