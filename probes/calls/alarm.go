package calls

import (
	"context"
	"time"

	"github.com/cilium/ebpf/ringbuf"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes"
)

// alarmLoad is the share of a thread's time in probes above which the kernel wakes the tracer at once.
const alarmLoad = 0.2

// An alarm ends the tracer's sleep when a thread has become hot.
type alarm struct {
	ring *ringbuf.Reader
	rang chan struct{}
}

func (t *Tracer) newAlarm() (*alarm, error) {
	ring, err := ringbuf.NewReader(t.maps.Alarms)
	if err != nil {
		return nil, err
	}
	if t.budget > 0 {
		t.setEdge(bpf.CallsEdgeEDGE_ALARM, int64(float64(bpf.CallsAlarmALARM_CALLS)*t.fees.usual()/max(alarmLoad, t.budget)))
	}
	a := &alarm{ring, make(chan struct{}, 1)}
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

// sleep waits for the next poll or the alarm. It returns false once ctx has ended.
func (a *alarm) sleep(ctx context.Context) bool {
	timer := time.NewTimer(probes.UntilNext(pollPeriod))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-a.rang:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (a *alarm) close() { _ = a.ring.Close() }
