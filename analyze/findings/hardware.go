package findings

import (
	"fmt"
	"slices"

	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/trace"
)

// hardware is what the samples say about a process.
type hardware struct {
	strain strain
	// asleep is the latest run of samples in which it used next to no CPU, and sampled the end of the last of any kind.
	asleep  interval
	sampled int64
	gpus    []*gpu
}

// strain totals what can make a process slow, from its first call on.
type strain struct {
	// queued is the time that its threads were ready to run, but had no CPU.
	queued, throttled, retransmits int64
	// communicating is its time in calls that communicate, where a wait for a CPU delays no work.
	communicating int64
}

func (s strain) plus(other strain, sign int64) strain {
	return strain{
		s.queued + sign*other.queued, s.throttled + sign*other.throttled,
		s.retransmits + sign*other.retransmits, s.communicating + sign*other.communicating,
	}
}

type gpu struct {
	users []*process
	// idle is its latest run of samples without work.
	idle interval
}

type meter struct {
	name    string
	process *process
	gpu     *gpu
}

const (
	// Below idleShare a CPU or a GPU is taken to do nothing.
	idleShare = 0.05
	// throttleReasons are NVML's bits for a power cap, heat, a power brake and a slowdown by the hardware.
	throttleReasons = 1<<2 | 1<<3 | 1<<5 | 1<<6 | 1<<7
	// retransmitTimeout is the least that Linux waits before it sends a segment again unasked.
	retransmitTimeout = 200 * millisecond
)

func (d *Detector) addMeters(rows []trace.Meter) {
	for _, row := range rows {
		switch m := (meter{name: row.Name}); {
		case row.Process != 0 && row.Name == "gpu_memory":
			p, g := d.process(row.Process), keyed.Entry(d.gpus, row.Component)
			if !slices.Contains(p.gpus, g) {
				p.gpus, g.users = append(p.gpus, g), append(g.users, p)
			}
		case row.Process != 0 && (row.Name == "cpu" || row.Name == "run_queue"):
			m.process = d.process(row.Process)
			d.meters[row.ID] = m
		case row.Name == "throttle" || row.Name == "utilization":
			m.gpu = keyed.Entry(d.gpus, row.Component)
			d.meters[row.ID] = m
		}
	}
}

func (d *Detector) addSample(s *trace.Sample) {
	if !d.selects(s.End) || s.End <= s.Start {
		return
	}
	switch m := d.meters[s.Meter]; m.name {
	case "cpu":
		m.process.sampled = s.End
		if s.Value < idleShare*seconds(s.End-s.Start) {
			m.process.asleep.extend(s)
		}
	case "run_queue":
		m.process.strain.queued += int64(s.Value * 1e9 * m.process.activeShare(s))
	case "utilization":
		if s.Value < idleShare {
			m.gpu.idle.extend(s)
		}
	case "throttle":
		for _, p := range m.gpu.users {
			if int64(s.Value)&throttleReasons != 0 {
				p.strain.throttled += int64(float64(s.End-s.Start) * p.activeShare(s))
			}
		}
	}
}

// extend adds a sample to a run of them, or begins another.
func (run *interval) extend(s *trace.Sample) {
	if s.Start > run.end {
		run.start = s.Start
	}
	run.end = s.End
}

// activeShare is the part of a sample that lies between the process's first call and its exit.
func (p *process) activeShare(s *trace.Sample) float64 {
	if p.first == 0 || p.End != 0 && p.End < s.Start {
		return 0
	}
	return float64(max(s.End-max(s.Start, p.first), 0)) / float64(s.End-s.Start)
}

func (d *Detector) addTraffic(row *trace.Traffic) {
	if row.Retransmits > 0 && d.selects(row.End) {
		d.process(row.Process).strain.retransmits += row.Retransmits
	}
}

// explain adds a cause to a finding if the strain can account for half of the time that was lost.
func (s strain) explain(f *Finding, lost int64) {
	var sign, evidence string
	switch {
	case 2*(s.queued-s.communicating) >= lost:
		f.Cause, sign = "cpu_contention", "CPU contention"
		evidence = fmt.Sprintf("it was ready to run but had no CPU for %s", duration(s.queued))
		f.Advice = "Find what else runs on its CPUs, and bind each rank to cores of its own."
	case 2*s.throttled >= lost:
		f.Cause, sign = "gpu_throttling", "GPU throttling"
		evidence = fmt.Sprintf("its GPU was throttled for %s", duration(s.throttled))
		f.Advice = "Check the GPU's cooling and power limit with `nvidia-smi -q -d PERFORMANCE`."
	case 2*s.retransmits*retransmitTimeout >= lost:
		f.Cause, sign = "retransmits", "TCP retransmits"
		evidence = fmt.Sprintf("its sockets sent %d segments again", s.retransmits)
		f.Advice = "Check its link and the switch port for drops and errors."
	default:
		return
	}
	f.Text += "; the samples show " + sign
	f.Evidence = append(f.Evidence, evidence)
}
