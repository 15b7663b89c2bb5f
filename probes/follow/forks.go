package follow

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/cilium/ebpf"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/trace"
)

const (
	// forkCost is about what it takes to give a child its parent's probes and to remove them, many times a fork's own time.
	forkCost = 10 * time.Millisecond
	// shortLife is how long a child must live to be probed, once its parent forks faster than its budget allows.
	shortLife = 200 * time.Millisecond
)

// probeChildrenOf has the kernel report the forks of a process that has probes.
func (f *Follower) probeChildrenOf(id trace.ProcessID, budget float64) {
	var allowance bpf.FollowAllowance
	if budget > 0 {
		allowance.PriceNs = uint64(float64(forkCost) / budget)
	}
	if err := f.objects.Probed.Update(uint32(id.PID()), allowance, ebpf.UpdateNoExist); err != nil && !errors.Is(err, ebpf.ErrKeyExist) {
		f.notify("the children of pid %d may be probed late: %v", id.PID(), err)
	}
}

// probeIfItLasts spares a job the work on children that end at once. What they called is then unknown.
func (f *Follower) probeIfItLasts(id trace.ProcessID, born int64) {
	f.setGapEnd(id, math.MaxInt64)
	f.unprobed = append(f.unprobed, trace.Gap{Process: id, Start: born, Cause: "it was forked faster than the budget allows"})
}

// endGapAtExec is for a child that may not have been probed yet: its new program is, like any other.
// A launcher's child is not taken to have made calls before that, or the later ranks of a large node would never be exact.
func (f *Follower) endGapAtExec(id trace.ProcessID, time int64) {
	i := slices.IndexFunc(f.unprobed, func(gap trace.Gap) bool { return gap.Process == id })
	if i < 0 {
		return
	}
	if f.setGapEnd(id, time); !f.IsLauncher(f.Process(id).Parent) {
		f.addGap(f.unprobed[i], time)
	}
	f.unprobed = slices.Delete(f.unprobed, i, i+1)
}

func (f *Follower) setGapEnd(id trace.ProcessID, end int64) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if p := f.processes[id]; p != nil {
		p.inGapUntil = end
	}
}

func (f *Follower) addGap(gap trace.Gap, end int64) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	gap.End = end
	f.batch.Gaps = append(f.batch.Gaps, gap)
}

// probeLasting ends the gaps of the children that have exited or lived long enough, or all of them as tracing ends.
func (f *Follower) probeLasting(now int64, all bool) {
	for ; len(f.unprobed) > 0 && (all || now-f.unprobed[0].Start >= int64(shortLife)); f.unprobed = f.unprobed[1:] {
		gap := f.unprobed[0]
		f.later(gap.Process, func() {
			if !all {
				f.scan(gap.Process, Arrival{Unheld: gap.Start, Inherited: true})
			}
			end := cmp.Or(f.Process(gap.Process).End, probes.Now())
			f.setGapEnd(gap.Process, end)
			f.addGap(gap, end)
		})
	}
}
