package detail

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/logical"
	"github.com/dmbpf/dmbpf/internal/timesort"
	"github.com/dmbpf/dmbpf/trace"
)

// A laidOut is a window in logical time: all that no selection or measure changes.
type laidOut struct {
	window  interval
	refusal *Refusal
	// operations has some from around the window too.
	operations []logical.Operation
	processes  map[trace.ProcessID]bool
	similar    []analyze.Cluster
}

// lay takes the similar ranks from whole, which need not have single events.
func (s *snapshot) lay(ctx context.Context, window interval, whole *snapshot) (*laidOut, error) {
	g := newGatherer(s)
	refuse := func(cause string, parts ...interval) (*laidOut, error) {
		refusal := &Refusal{Cause: cause, Limit: logical.MaxOperations}
		part, err := g.bestPart(ctx, parts)
		if part.from < part.to {
			refusal.From, refusal.To = s.relative(part.from), s.relative(part.to)
		}
		return &laidOut{window: window, refusal: refusal}, err
	}
	blind, err := s.blindnesses(window)
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(blind, func(b blindness) bool { return b.from < window.to && b.to > window.from }); at >= 0 {
		return refuse(blind[at].cause, clearParts(window, blind)...)
	}
	inside, err := g.gather(ctx, window, logical.MaxOperations)
	switch {
	case errors.Is(err, errNotKept):
		return refuse("not_kept", interval{max(window.from, s.recent.since), window.to})
	case err != nil:
		return nil, err
	case len(inside) > logical.MaxOperations:
		return refuse("too_many", window)
	}
	stretch := window
	for _, part := range clearParts(interval{s.horizon, max(s.catalog.Until+1, window.to)}, blind) {
		if part.holds(window.from, window.from) {
			stretch = part
		}
	}
	events, err := g.withMargins(ctx, inside, window, stretch)
	if err != nil {
		return nil, err
	}
	similar, err := whole.clusters(ctx)
	return &laidOut{window, nil, logical.Lay(events), g.processes(), similar}, err
}

// A blindness is a time in which sends, receives or collectives may be missing.
type blindness struct {
	interval
	// cause is that of a [Refusal].
	cause string
}

// blindnesses lists all by their starts. Those outside a window may be given as longer than they were.
func (s *snapshot) blindnesses(window interval) (all []blindness, err error) {
	harmless := map[trace.OpID]bool{}
	for _, op := range s.catalog.Ops {
		harmless[op.ID] = op.API == "cuda" || logical.Roles&^op.Never == 0
	}
	isTooCoarse := func(p *page) bool { return len(p.coarse.Gaps) > 0 && (p.hasFine() || window.touches(p.start, p.end)) }
	_, err = s.readPages(always, isTooCoarse, func(p *page, rows *trace.Batch) {
		for _, gap := range rows.Gaps {
			if rows == &p.coarse {
				gap.Start, gap.End = p.start, p.end
			}
			if !harmless[gap.Op] {
				all = append(all, blindness{interval{gap.Start, gap.End}, "gaps"})
			}
		}
		// As in the report, a loss may lie anywhere before it was noticed.
		for _, loss := range rows.Losses {
			if loss.Count > 0 {
				all = append(all, blindness{interval{always.from, loss.Time + 1}, "losses"})
			}
		}
	})
	slices.SortFunc(all, func(a, b blindness) int { return cmp.Compare(a.from, b.from) })
	return all, err
}

// clearParts gives what the blindnesses leave of a window, in order.
func clearParts(window interval, all []blindness) (parts []interval) {
	for _, b := range append(slices.Clip(all), blindness{interval: interval{window.to, window.to}}) {
		if to := min(b.from, window.to); to > window.from {
			parts = append(parts, interval{window.from, to})
		}
		window.from = max(window.from, b.to)
	}
	return parts
}

var (
	errNotKept = errors.New("the single events are not kept")
	errEnough  = errors.New("enough operations")
)

// A gatherer reads the operations of a snapshot.
type gatherer struct {
	*snapshot
	// isOperation is indexed by class.
	isOperation []bool
}

func newGatherer(s *snapshot) gatherer {
	return gatherer{s, convert(s.classes, func(c *trace.Class) bool { return logical.IsOperation(new(c.Event())) })}
}

// processes holds those that have an operation at any time, so that lanes hold still under a zoom.
func (g gatherer) processes() map[trace.ProcessID]bool {
	processes := map[trace.ProcessID]bool{}
	for class, is := range g.isOperation {
		if is {
			processes[g.classes[class].Process] = true
		}
	}
	return processes
}

func (g gatherer) hasOperations(s *slice) bool {
	return slices.ContainsFunc(s.sums, func(one sum) bool { return g.isOperation[one.class] }) ||
		slices.ContainsFunc(s.alone, func(one call) bool { return g.isOperation[one.class] })
}

// gather gives, in the order of their ends, the operations that returned in a window. It stops somewhere past a limit.
func (g gatherer) gather(ctx context.Context, window interval, limit int) (operations []call, err error) {
	p := g.plan(window, g.hasOperations)
	// What returned after the window is of no use, however early it began.
	for i := range p.single {
		p.single[i].to = min(p.single[i].to, window.to)
	}
	if _, ok, err := p.locate(); !ok {
		return nil, cmp.Or(err, errNotKept)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	// A part has no time of its own. It takes that of its call, which returned with it and may come before or after it.
	var returned []call
	first := 0
	finishInstant := func() {
		for i := range operations[first:] {
			o := &operations[first+i]
			for _, c := range returned {
				if own, its := &g.classes[o.class], &g.classes[c.class]; own.Flags.Has(trace.Part) && own.Process == its.Process && own.Thread == its.Thread {
					o.duration = max(o.duration, c.duration)
				}
			}
		}
		returned, first = returned[:0], len(operations)
	}
	var instant, latest int64
	err = p.visit(ctx, func(*slice) {}, func(c *call) {
		if c.end >= window.to {
			return
		}
		if c.end != instant {
			finishInstant()
		}
		if instant = c.end; c.duration > 0 {
			returned = append(returned, *c)
		}
		if g.isOperation[c.class] {
			if len(operations) == cap(operations) {
				operations = slices.Grow(operations, len(operations)) // Append would copy them five times over.
			}
			// A stored block is in the order of threads, so the rest of it may hold earlier ones.
			if operations, latest = append(operations, *c), max(latest, c.end); len(operations) > limit {
				window.to = latest + 1
				stop(errEnough)
			}
		}
	})
	if finishInstant(); errors.Is(context.Cause(ctx), errEnough) {
		err = nil
	}
	order := timesort.Sorter{Keys: make([]timesort.Key, len(operations))}
	for i := range operations {
		order.Keys[i] = timesort.Key{Time: operations[i].end, Row: i}
	}
	order.Sort()
	return convert(order.Keys, func(k *timesort.Key) call { return operations[k.Row] }), err
}

// marginOperations is about how many are laid out on each side of a window.
const marginOperations = 1 << 14

// withMargins adds the operations around those of a window, as far as a clear stretch has them. Without
// those, each rank would begin at step 0 wherever the window cuts it, and messages across its ends would be loose.
func (g gatherer) withMargins(ctx context.Context, inside []call, window, stretch interval) ([]trace.Event, error) {
	reach := int64(min(float64(window.to-window.from)*marginOperations/float64(max(len(inside), 1)), farthest))
	stretch = interval{max(stretch.from, window.from-reach), min(stretch.to, window.to+reach)}
	// A quiet window may lie after a busy time, of which a slice is enough.
	if at := slices.IndexFunc(g.slices, func(s slice) bool { return s.end >= window.from }); at > 0 {
		stretch.from = max(stretch.from, g.slices[at-1].start)
	} else if n := len(g.slices); at < 0 && n > 0 {
		stretch.from = max(stretch.from, g.slices[n-1].start)
	}
	before, err := g.gather(ctx, interval{stretch.from, window.from}, farthest)
	if err != nil && !errors.Is(err, errNotKept) {
		return nil, err
	}
	after, err := g.gather(ctx, interval{window.to, stretch.to}, marginOperations)
	if err != nil && !errors.Is(err, errNotKept) {
		return nil, err
	}
	before, after = before[max(len(before)-2*marginOperations, 0):], after[:min(len(after), marginOperations)]
	events := make([]trace.Event, 0, len(before)+len(inside)+len(after))
	for _, calls := range [][]call{before, inside, after} {
		for _, c := range calls {
			e := g.classes[c.class].Event()
			e.End, e.Duration, e.Match = c.end, c.duration, c.match
			events = append(events, e)
		}
	}
	return events, nil
}

const (
	// triedParts is how many stretches are read to find one to offer. The longest may be the job's start, which has no operation.
	triedParts        = 3
	offeredOperations = logical.MaxOperations / 4
)

// bestPart gives the start of the stretch that has most operations, as far as is quick to lay out. It is empty if none has any.
func (g gatherer) bestPart(ctx context.Context, parts []interval) (best interval, err error) {
	slices.SortStableFunc(parts, func(a, b interval) int { return cmp.Compare(b.to-b.from, a.to-a.from) })
	most := 0
	for _, part := range parts[:min(len(parts), triedParts)] {
		operations, err := g.gather(ctx, part, offeredOperations)
		if err != nil && !errors.Is(err, errNotKept) {
			return best, err
		}
		if n := min(len(operations), offeredOperations); n > most {
			best, most = interval{max(part.from, operations[0].start()), operations[n-1].end + 1}, n
		}
	}
	return best, nil
}
