package nvidia

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/probes/hardware/meters"
	"github.com/dmbpf/dmbpf/trace"
)

const (
	// idleTick is less than a process needs to make a context and start to copy.
	idleTick = 2 * meters.Period
	// busyAfterTraffic is how long PCIe traffic keeps a GPU busy whose processes NVML does not show.
	busyAfterTraffic = int64(5 * time.Second)
)

type gpu struct {
	Node
	component trace.Component
	device    nvml.Device
	nvLinks   []uint32
	// isUnused is true while NVML lists no process on the GPU.
	isUnused      bool
	lastTraffic   int64
	processMemory map[trace.ProcessID]*meters.Meter
	hasWarned     bool
}

// A reading is one question to the driver.
type reading struct {
	// functions are the names of the one that it calls.
	functions []string
	// The time between readings of a GPU that is in use, where 0 is every tick, and of one that is not.
	busy, idle time.Duration
	read       func() nvml.Return
	// otherwise takes its place where it is not supported.
	otherwise *reading
	pace      meters.Pace
}

func (g *gpu) readings(pcie *pcieCounters) []*reading {
	const fast, medium, slow = meters.Period, 5 * meters.Period, time.Second
	row := func(function string, busy time.Duration, read func() nvml.Return) *reading {
		return &reading{functions: []string{"nvmlDevice" + function}, busy: busy, idle: 5 * max(busy, idleTick), read: read}
	}
	either := func(first, second *reading) *reading {
		first.otherwise = second
		return first
	}
	const processes = "nvmlDeviceGetComputeRunningProcesses"
	device := g.device
	energy := g.Board.Counter(g.entry("energy", "joules"), 1e-3)
	return []*reading{
		{functions: []string{processes, processes + "_v2", processes + "_v3"}, busy: medium, idle: idleTick, read: g.readProcesses},
		either(row("GetFieldValues", 0, pcie.read), row("GetPcieThroughput", slow, g.pcieRates())),
		either(
			row("GetFieldValues", fast, g.nvLinkCounters(nvml.FI_DEV_NVLINK_THROUGHPUT_DATA_TX, nvml.FI_DEV_NVLINK_THROUGHPUT_DATA_RX, 1024, []uint32{allLinks})),
			row("GetFieldValues", fast, g.nvLinkCounters(nvml.FI_DEV_NVLINK_COUNT_XMIT_BYTES, nvml.FI_DEV_NVLINK_COUNT_RCV_BYTES, 1, g.nvLinks))),
		row("GetUtilizationRates", fast, level(g, "utilization", "ratio", 0.01, func() (uint32, nvml.Return) {
			rates, result := device.GetUtilizationRates()
			return rates.Gpu, result
		})),
		row("GetMemoryInfo", medium, level(g, "memory", "bytes", 1, func() (uint64, nvml.Return) {
			memory, result := device.GetMemoryInfo()
			return memory.Used, result
		})),
		either(
			row("GetFieldValues", fast, level(g, "power", "watts", 1e-3, func() (uint64, nvml.Return) {
				power := []nvml.FieldValue{{FieldId: nvml.FI_DEV_POWER_INSTANT}}
				result := readFields(device, power)
				return number(power[0]), result
			})),
			row("GetPowerUsage", fast, level(g, "power", "watts", 1e-3, device.GetPowerUsage))),
		row("GetTotalEnergyConsumption", slow, func() nvml.Return {
			millijoules, result := device.GetTotalEnergyConsumption()
			if result == nvml.SUCCESS {
				energy.Read(millijoules, false)
			}
			return result
		}),
		row("GetClockInfo", fast, level(g, "sm_clock", "hertz", 1e6, func() (uint32, nvml.Return) { return device.GetClockInfo(nvml.CLOCK_SM) })),
		row("GetClockInfo", medium, level(g, "memory_clock", "hertz", 1e6, func() (uint32, nvml.Return) { return device.GetClockInfo(nvml.CLOCK_MEM) })),
		either(
			row("GetCurrentClocksEventReasons", fast, level(g, "throttle", "flags", 1, device.GetCurrentClocksEventReasons)),
			row("GetCurrentClocksThrottleReasons", fast, level(g, "throttle", "flags", 1, device.GetCurrentClocksThrottleReasons))),
	}
}

func (g *gpu) entry(name, unit string) trace.Meter {
	return trace.Meter{Name: name, Unit: unit, Component: g.component.ID}
}

func level[N uint32 | uint64](g *gpu, name, unit string, scale float64, get func() (N, nvml.Return)) func() nvml.Return {
	meter := g.Board.Meter(g.entry(name, unit))
	return func() nvml.Return {
		value, result := get()
		if result == nvml.SUCCESS {
			meter.Record(float64(value)*scale, false)
		}
		return result
	}
}

// sample reads the GPU until ctx ends, and once more then.
func (g *gpu) sample(ctx context.Context) {
	pcie := newPCIeCounters(g)
	readings := g.readings(pcie)
	for i := range readings {
		readings[i] = firstAvailable(readings[i])
	}
	for {
		isLast := ctx.Err() != nil
		for i := range readings {
			if !g.take(&readings[i], isLast) {
				return
			}
		}
		if isLast {
			return
		}
		if g.isIdle() {
			probes.SleepToNext(ctx, idleTick)
		} else {
			probes.SleepToNext(ctx, pcie.tick())
		}
	}
}

func (g *gpu) isIdle() bool { return g.isUnused && probes.Now()-g.lastTraffic > busyAfterTraffic }

func firstAvailable(r *reading) *reading {
	for r != nil && !has(r.functions...) {
		r = r.otherwise
	}
	return r
}

// take makes a reading if it is due, and replaces one that is not supported. It returns false when the GPU is lost.
func (g *gpu) take(slot **reading, force bool) bool {
	r := *slot
	if r == nil {
		return true
	}
	every := r.busy
	if force {
		every = 0
	} else if g.isIdle() {
		every = r.idle
	}
	result := nvml.SUCCESS
	r.pace.Do(every, func() { result = r.read() })
	switch result {
	case nvml.SUCCESS:
	case nvml.ERROR_NOT_SUPPORTED, nvml.ERROR_INVALID_ARGUMENT, nvml.ERROR_FUNCTION_NOT_FOUND, nvml.ERROR_NO_PERMISSION:
		*slot = firstAvailable(r.otherwise)
		return g.take(slot, force)
	case nvml.ERROR_GPU_IS_LOST, nvml.ERROR_RESET_REQUIRED:
		g.Notify("no more samples of %s: NVML says %q", g.component.ID, result)
		return false
	default:
		if !g.hasWarned {
			g.hasWarned = true
			g.Notify("some samples of %s are missing: NVML says %q", g.component.ID, result)
		}
	}
	return true
}

// readProcesses records the memory that each traced process holds on the GPU, which also tells who uses it.
func (g *gpu) readProcesses() nvml.Return {
	users, result := g.device.GetComputeRunningProcesses()
	g.isUnused = result == nvml.SUCCESS && len(users) == 0
	previous := g.processMemory
	g.processMemory = map[trace.ProcessID]*meters.Meter{}
	if len(users) == 0 {
		return result
	}
	for _, process := range g.Processes() {
		i := slices.IndexFunc(users, func(user nvml.ProcessInfo) bool { return int(user.Pid) == process.ID.PID() })
		if i < 0 || users[i].UsedGpuMemory == math.MaxUint64 {
			continue
		}
		meter := previous[process.ID]
		if meter == nil {
			meter = g.Board.Meter(trace.Meter{Name: "gpu_memory", Unit: "bytes", Component: g.component.ID, Process: process.ID})
		}
		g.processMemory[process.ID] = meter
		meter.Record(float64(users[i].UsedGpuMemory), false)
	}
	return result
}
