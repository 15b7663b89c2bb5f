package term

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dmbpf/dmbpf/analyze"
)

// A part is a component or a process, with its meters.
type part struct {
	name   string
	meters []analyze.Meter
	// isLive shows each meter's present value in place of its mean.
	isLive bool
}

// partsOf leaves out launchers and shells, unless nothing else was traced, and ports that moved nothing.
func partsOf(r *analyze.Report, isLive bool) (components, processes []part) {
	listed := map[int]bool{}
	for _, rank := range r.Ranks {
		listed[rank.PID] = true
	}
	for _, m := range r.Hardware {
		parts, name := &components, m.Component
		if m.Who != nil {
			parts, name = &processes, processName(*m.Who, "rank ")
		}
		isIdlePort := m.Unit == "bytes" && m.Total != nil && *m.Total == 0
		if isLive && m.Now == nil || isIdlePort || m.Who != nil && len(listed) > 0 && !listed[m.PID] {
			continue
		}
		if n := len(*parts); n == 0 || (*parts)[n-1].name != name {
			*parts = append(*parts, part{name: name, isLive: isLive})
		}
		last := &(*parts)[len(*parts)-1]
		last.meters = append(last.meters, m)
	}
	return components, processes
}

// figures draws the meters whose names match, one after another.
func (p part) figures(draw func(analyze.Meter) string, names ...string) string {
	var figures []string
	for _, m := range p.meters {
		if slices.Contains(names, m.Name) {
			figures = append(figures, draw(m))
		}
	}
	return strings.Join(figures, "+")
}

func (p part) value(m analyze.Meter) *float64 {
	if p.isLive {
		return m.Now
	}
	return m.Mean
}

func (p part) draw(m analyze.Meter, format func(float64) string) string {
	return ifKnown(p.value(m), func(value float64) string { return mark(m.Certainty(), value, format) })
}

func meterColumn(title string, optional int, format func(float64) string, names ...string) column[part] {
	return column[part]{title: title, optional: optional, text: func(p part) string {
		return p.figures(func(m analyze.Meter) string { return p.draw(m, format) }, names...)
	}}
}

// valuesColumn shows what an index or a set of flags is, or all that it has been.
func valuesColumn(title, name string, optional int, format func([]int64) string) column[part] {
	return column[part]{title: title, left: true, name: true, optional: optional, text: func(p part) string {
		return p.figures(func(m analyze.Meter) string {
			if p.isLive {
				return format([]int64{int64(*m.Now)})
			}
			return format(m.Values)
		}, name)
	}}
}

var (
	partColumn = column[part]{title: "PART", left: true, name: true, style: bold, text: func(p part) string { return p.name }}
	busyColumn = meterColumn("BUSY", 0, percent, "utilization", "cpu")
	// A socket has no meter of power, and its energy each second is that.
	powerColumn = column[part]{title: "POWER", text: func(p part) string {
		if power := meterColumn("", 0, watts, "power").text(p); power != "" {
			return power
		}
		return meterColumn("", 0, watts, p.energyMeters()...).text(p)
	}}
	energyColumn = column[part]{title: "ENERGY", optional: 1, text: func(p part) string {
		return p.figures(func(m analyze.Meter) string { return mark(m.Certainty(), *m.Total, joules) }, p.energyMeters()...)
	}}
	memoryColumn     = meterColumn("MEMORY", 3, size, "memory")
	componentColumns = []column[part]{
		meterColumn("OUT/s", 0, size, "pcie_tx", "pcie_tx_rate", "net_tx", "rdma_tx"),
		meterColumn("IN/s", 0, size, "pcie_rx", "pcie_rx_rate", "net_rx", "rdma_rx"),
		meterColumn("NVLINK OUT/s", 2, size, "nvlink_tx"),
		meterColumn("NVLINK IN/s", 5, size, "nvlink_rx"),
		powerColumn,
		meterColumn("CLOCK", 6, hertz, "sm_clock"),
		valuesColumn("THROTTLED BY", "throttle", 0, throttleReasons),
	}
	processColumns = []column[part]{
		meterColumn("RUN QUEUE", 0, percent, "run_queue"),
		meterColumn("GPU MEMORY", 7, size, "gpu_memory"),
		valuesColumn("ON CPU", "last_cpu", 4, func(cpus []int64) string { return strings.ReplaceAll(strings.Trim(fmt.Sprint(cpus), "[]"), " ", ",") }),
		meterColumn("ALLOWED CPUS", 8, compact, "allowed_cpus"),
	}
)

func (p part) energyMeters() (names []string) {
	for _, m := range p.meters {
		if m.Unit == "joules" {
			names = append(names, m.Name)
		}
	}
	return names
}

// throttleNames are by NVML's bits. An idle GPU and clocks that were set on purpose are left out.
var throttleNames = [...]string{2: "power cap", 3: "hardware", 4: "sync boost", 5: "heat", 6: "heat (hardware)", 7: "power brake"}

func throttleReasons(values []int64) string {
	var names []string
	for bit, name := range throttleNames {
		if name != "" && slices.ContainsFunc(values, func(flags int64) bool { return flags>>bit&1 != 0 }) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

func watts(value float64) string  { return scaled(value, 1000, " W", " kW", " MW") }
func joules(value float64) string { return scaled(value, 1000, " J", " kJ", " MJ", " GJ") }
func hertz(value float64) string  { return scaled(value, 1000, " Hz", " kHz", " MHz", " GHz") }

func printHardware(p *page, r *analyze.Report) {
	components, processes := partsOf(r, false)
	shared := []column[part]{partColumn, busyColumn, memoryColumn}
	printTable(p, "Hardware, on average", components, slices.Concat(shared, componentColumns, []column[part]{energyColumn})...)
	printTable(p, "Processes, on average", processes, slices.Concat(shared, processColumns)...)
}

func hardwarePane() pane {
	return newPane("Hardware", "", func(p *analyze.Pulse) []part { return slices.Concat(partsOf(p.Report, true)) },
		slices.Concat([]column[part]{partColumn, busyColumn, memoryColumn}, componentColumns, processColumns)...)
}

// hardwareParts names the busiest link for a plain line.
func hardwareParts(p *analyze.Pulse) []string {
	var busiest *analyze.Meter
	for i, m := range p.Report.Hardware {
		if m.Peak != nil && m.Now != nil && *m.Now > 0 && (busiest == nil || *m.Now > *busiest.Now) {
			busiest = &p.Report.Hardware[i]
		}
	}
	if busiest == nil {
		return nil
	}
	return []string{linkName(*busiest) + " " + mark(busiest.Certainty(), *busiest.Now, size) + "/s"}
}
