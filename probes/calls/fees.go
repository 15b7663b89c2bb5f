package calls

import (
	"errors"
	"math"
	"os"
	"reflect"
	"sync"
	"time"

	"github.com/cilium/ebpf/link"
)

// fees are what probes cost a thread on this machine, in nanoseconds.
type fees struct {
	emulated, stepped float64
	// removal is how long the kernel takes to remove one probe, where each has a perf event of its own.
	removal float64
}

// These relate dmbpf's own work to the cost of a trap, as `make bench` measures it.
const (
	tickWork = 0.5
	// callWork covers decoding in the kernel and the tracer's pipeline.
	callWork = 1.5
)

func (f fees) trap(stepped bool) float64 {
	if stepped {
		return f.stepped
	}
	return f.emulated
}

func (f fees) ofTick(placed *placement) float64 {
	return f.trap(placed.steppedEntry) + tickWork*f.emulated
}

// usual is the cost of a call with two emulated probes.
func (f fees) usual() float64 { return (2 + callWork) * f.emulated }

func (f fees) ofTraps(placed *placement) float64 {
	if len(placed.exits) == 0 {
		return f.trap(placed.steppedEntry)
	}
	return f.trap(placed.steppedEntry) + f.trap(placed.steppedExit)
}

func (f fees) ofCall(placed *placement) float64 { return f.ofTraps(placed) + callWork*f.emulated }

// emulatedTarget opens with a push, and steppedTarget is a bare return.
//
//go:nosplit
//go:noinline
func emulatedTarget() { unprobed() }

//go:nosplit
//go:noinline
func steppedTarget() {}

//go:noinline
func unprobed() {}

// measureFees probes two functions of the tracer itself.
func measureFees(closing *sync.WaitGroup) (measured fees, err error) {
	program, err := emptyProgram(attachType())
	if err != nil {
		return measured, err
	}
	defer func() { _ = program.Close() }()
	executable, err := link.OpenExecutable("/proc/self/exe")
	if err != nil {
		return measured, err
	}
	code, err := codeMappings(os.Getpid())
	var targets []probe
	for _, target := range []func(){emulatedTarget, steppedTarget} {
		address := reflect.ValueOf(target).Pointer()
		for _, c := range code {
			if address >= c.StartAddr && address < c.EndAddr {
				targets = append(targets, probe{offset: uint64(address-c.StartAddr) + uint64(c.Offset)})
			}
		}
	}
	if err != nil || len(targets) != 2 {
		return measured, errors.Join(errors.New("cannot find the tracer's own code"), err)
	}
	own := attachment{executable: executable, program: program, pid: os.Getpid(), closing: closing}
	defer own.clear()
	if err := own.set(targets); err != nil {
		return measured, err
	}
	measured = fees{emulated: fastest(emulatedTarget), stepped: fastest(steppedTarget)}
	if !HaveMultiLinks() {
		started := time.Now()
		own.clear()
		closing.Wait()
		measured.removal = float64(time.Since(started)) / float64(len(targets))
	}
	return measured, nil
}

// fastest times short batches and keeps the best, which no other process interrupted.
func fastest(target func()) float64 {
	const batches, calls = 12, 16
	best := math.Inf(1)
	for range batches {
		started := time.Now()
		for range calls {
			target()
		}
		best = min(best, float64(time.Since(started))/calls)
	}
	return best
}
