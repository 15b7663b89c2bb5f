package detail

import (
	"sync/atomic"
	"time"

	"github.com/dmbpf/dmbpf/trace"
)

// lull is long enough for a query's answer to be made and drawn.
const lull = 300 * time.Millisecond

// An activity remembers when a query last did some work.
type activity struct{ last atomic.Pointer[time.Time] }

func (a *activity) note() { a.last.Store(new(time.Now())) }

// GiveWay returns a sink that only holds up a replay for as long as the index is being queried,
// so that background work leaves the processors to someone who is zooming.
func (x *Index) GiveWay() trace.Sink {
	return trace.SinkFunc(func(*trace.Batch) error {
		for last := x.activity.last.Load(); last != nil && time.Since(*last) < lull; last = x.activity.last.Load() {
			time.Sleep(lull - time.Since(*last))
		}
		return nil
	})
}
