package meters

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/probes"
)

// Period is the usual time between two samples.
const Period = 100 * time.Millisecond

const (
	// A reading may take one part in costRatio of a core, on average over costWindow.
	costRatio  = 400
	costWindow = int64(2 * time.Second)
	longestGap = int64(10 * time.Second)
)

// A Pace spaces out a reading, further than asked where it turns out to be costly.
type Pace struct {
	last, lastCost int64
	// paidUntil is when the readings so far will have been worth their cost.
	paidUntil int64
}

// Do calls read if the clock has passed a multiple of every since the last call.
// An every of 0 forces it.
func (p *Pace) Do(every time.Duration, read func()) {
	now := probes.Now()
	if every != 0 && (now/int64(every) == p.last/int64(every) || now < p.paidUntil) {
		return
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before := threadTime()
	read()
	cost := threadTime() - before
	// One costly call says little: NVML spins for as long as a job takes to make its context.
	p.paidUntil = min(max(p.paidUntil, now-costWindow)+min(cost, p.lastCost)*costRatio, now+longestGap)
	p.last, p.lastCost = now, cost
}

func threadTime() int64 {
	var spent unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &spent) // It fails only for an unknown clock.
	return spent.Nano()
}
