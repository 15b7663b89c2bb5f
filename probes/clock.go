package probes

import (
	"context"
	"time"

	"golang.org/x/sys/unix"
)

// UntilNext is how long it is until the clock is at a multiple of period.
func UntilNext(period time.Duration) time.Duration { return period - time.Duration(Now())%period }

// SleepToNext waits until the clock is at a multiple of period, so that all
// samplers share one wake-up. It returns false as soon as ctx ends.
func SleepToNext(ctx context.Context, period time.Duration) bool {
	timer := time.NewTimer(UntilNext(period))
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// CPUTime is the nanoseconds that all threads of a process have run, ended ones too.
func CPUTime(pid int) (int64, error) {
	// This is the clock that clock_getcpuclockid(3) names.
	const schedulerClock = 2
	var spent unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &spent)
	return spent.Nano(), err
}

// WallTime is the wall clock at a recent time of the history.
func WallTime(at int64) time.Time { return time.Now().Add(time.Duration(at - Now())) }
