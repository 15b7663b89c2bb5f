package probes

import (
	"context"
	"time"
)

// SleepToNext waits until the clock is at a multiple of period, so that all
// samplers share one wake-up. It returns false as soon as ctx ends.
func SleepToNext(ctx context.Context, period time.Duration) bool {
	timer := time.NewTimer(period - time.Duration(Now())%period)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
