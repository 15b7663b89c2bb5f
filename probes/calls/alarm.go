package calls

import (
	"context"
	"time"

	"github.com/cilium/ebpf/ringbuf"

	"github.com/dmbpf/dmbpf/bpf"
)

const (
	// The ring is read every slowPoll, or every fastPoll while it fills quickly or a thread is hot. No record wakes the tracer.
	slowPoll, fastPoll = 100 * time.Millisecond, 20 * time.Millisecond
	// leastSleep keeps a thread that is hot, but not yet over budget, from waking the tracer all the time.
	leastSleep = 3 * time.Millisecond
)

// An alarm ends the tracer's sleep when a thread has become hot.
type alarm struct {
	ring *ringbuf.Reader
	rang chan struct{}
	// rest is how long the tracer sleeps at least.
	rest time.Duration
	// lap is the time in which a thread has to make its calls to ring it.
	lap    int64
	tracer *Tracer
}

func (t *Tracer) newAlarm() (*alarm, error) {
	ring, err := ringbuf.NewReader(t.maps.Alarms)
	if err != nil {
		return nil, err
	}
	a, lap := &alarm{ring: ring, rang: make(chan struct{}, 1), rest: fastPoll, tracer: t}, float64(fastPoll)
	if t.budget > 0 {
		a.rest, lap = leastSleep, float64(bpf.CallsAlarmALARM_CALLS)*t.fees.usual()/t.budget
	}
	a.lap = int64(lap)
	go func() {
		var record ringbuf.Record
		for ring.ReadInto(&record) == nil {
			select {
			case a.rang <- struct{}{}:
			default:
			}
		}
	}()
	return a, nil
}

// sleep waits for a while, or for less if the alarm rings. It returns false once ctx has ended.
func (a *alarm) sleep(ctx context.Context, length time.Duration) bool {
	lap := a.lap
	if length <= a.rest {
		lap = 0 // It could not shorten this sleep, and each ring costs a wake-up.
	}
	a.tracer.setEdge(bpf.CallsEdgeEDGE_ALARM, lap)
	began, timer := time.Now(), time.NewTimer(length)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-a.rang:
		time.Sleep(min(a.rest, length) - time.Since(began))
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (a *alarm) close() { _ = a.ring.Close() }
