package detail

import (
	"cmp"
	"fmt"
	"math"

	"golang.org/x/sync/errgroup"

	"github.com/dmbpf/dmbpf/trace"
)

// Load indexes a recording from its outline, and reads only the events that come after that.
// The recording must stay open for as long as the index is used.
func Load(dir string, recording *trace.Recording, limits Limits) (*Index, error) {
	x := New(recording.Info.Start, dir, limits)
	var rest errgroup.Group
	rest.Go(func() error { return x.archive.adopt(recording) })
	rest.Go(func() error { return recording.ReplayWithoutEvents(math.MinInt64, math.MaxInt64, x) })
	o := new(outline)
	err := recording.ReplayOutline(func(piece *trace.Outline) error {
		for i := range piece.Classes {
			o.Classes.Number(&piece.Classes[i])
		}
		for i := range piece.Totals {
			if int(piece.Totals[i].Class) >= len(o.Classes.All) {
				return fmt.Errorf("the outline of %s is %w. Copy the whole recording again from where it was made", dir, trace.ErrDamaged)
			}
		}
		o.absorb(piece.Totals, x.limits.Totals)
		return nil
	})
	if err := cmp.Or(rest.Wait(), err); err != nil {
		return nil, err
	}

	x.outline = o
	outlined := o.end()
	o.ResumeAfter(outlined)
	o.totals, o.waiting, x.recent.since = o.totals-len(o.waiting), nil, outlined+1
	err = recording.ReplayRange(outlined+1, math.MaxInt64, trace.SinkFunc(func(batch *trace.Batch) error {
		if len(o.Classes.All) > x.limits.Classes {
			return fmt.Errorf("%s has over %d distinct combinations of thread, call site, peer and size, which is more than the views hold. `dmbpf report` reads it",
				dir, x.limits.Classes)
		}
		return x.Add(&trace.Batch{Events: batch.Events})
	}))
	x.Finish()
	if err != nil {
		return nil, err
	}
	return x, x.findReturns(recording, outlined)
}

// findReturns tells the watch of the calls that returned within the outline, if its threads were seen standing before that ends.
func (x *Index) findReturns(recording *trace.Recording, outlined int64) error {
	from := outlined
	for _, call := range x.watch.running(x.outline.Classes.All) {
		from = min(from, call.End)
	}
	if from == outlined {
		return nil
	}
	return recording.ReplayRange(from, outlined, trace.SinkFunc(func(batch *trace.Batch) error {
		for i := range batch.Events {
			if class, ok := x.outline.Classes.Find(&batch.Events[i]); ok {
				x.watch.addReturn(class, batch.Events[i].End)
			}
		}
		return nil
	}))
}
