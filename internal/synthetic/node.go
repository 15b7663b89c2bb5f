package synthetic

import (
	"fmt"
	"math"
	"time"

	"github.com/dmbpf/dmbpf/trace"
)

const (
	sockets      = 2
	samplePeriod = 100 * time.Millisecond
)

// A meter gives a level, or an amount for each second.
type meter struct {
	value    float64
	additive bool
	// steady values do not wander, and are sampled once in many periods.
	steady bool
}

func (p *player) gpus() int { return min(p.Ranks, 8) }

func (p *player) addMeter(entry trace.Meter, value float64) {
	p.meters = append(p.meters, meter{value, entry.Additive, entry.Process != 0})
	entry.ID = trace.MeterID(len(p.meters))
	p.batch.Meters = append(p.batch.Meters, entry)
}

func (p *player) addComponent(c trace.Component, link, parent string) {
	p.batch.Components = append(p.batch.Components, c)
	if parent != "" {
		p.addLink(parent, c.ID, link)
	}
}

func (p *player) addLink(from, to, kind string) {
	p.batch.Links = append(p.batch.Links, trace.Link{From: from, To: to, Kind: kind})
}

func (p *player) addPort(component, name string, tx, rx float64) {
	p.addMeter(trace.Meter{Name: name + "_tx", Unit: "bytes", Additive: true, Component: component}, tx)
	p.addMeter(trace.Meter{Name: name + "_rx", Unit: "bytes", Additive: true, Component: component}, rx)
}

// describeNode gives each rank a CPU of its own, and each socket a network port and half of the GPUs.
func (p *player) describeNode() {
	cpus := make([][]int32, sockets)
	for rank := range p.Ranks {
		socket := rank * sockets / p.Ranks
		if p.GPU {
			socket = rank % p.gpus() * sockets / p.gpus()
		}
		cpus[socket] = append(cpus[socket], int32(rank))
		p.addMeter(trace.Meter{Name: "last_cpu", Unit: "index", Process: processID(rank)}, float64(rank))
	}
	for socket := range sockets {
		id, numa, port := fmt.Sprint("socket", socket), fmt.Sprint("numa", socket), fmt.Sprintf("mlx5_%d:1", socket)
		p.addComponent(trace.Component{ID: id, Kind: "socket", CPUs: cpus[socket]}, "", "")
		p.addComponent(trace.Component{ID: numa, Kind: "numa", CPUs: cpus[socket]}, "contains", id)
		p.addComponent(trace.Component{ID: port, Kind: "nic", Name: "InfiniBand 200 Gb/sec"}, "pcie", numa)
		p.addPort(port, "rdma", 3e9, 2.6e9)
	}
	p.addLink("socket0", "socket1", "interconnect")
	if p.GPU {
		p.describeGPUs()
	}
}

func (p *player) describeGPUs() {
	p.addComponent(trace.Component{ID: "nvswitch", Kind: "switch", Name: "NVSwitch fabric"}, "", "")
	for gpu := range p.gpus() {
		id := fmt.Sprint("gpu", gpu)
		p.addComponent(trace.Component{ID: id, Kind: "gpu", Name: "Synthetic GPU"}, "pcie", fmt.Sprint("numa", gpu*sockets/p.gpus()))
		p.addLink(id, "nvswitch", "nvlink")
		p.addPort(id, "pcie", 4e7, 1.2e9)
		p.addPort(id, "nvlink", 9e9, 9e9)
		p.addMeter(trace.Meter{Name: "utilization", Unit: "ratio", Component: id}, 0.7)
		p.addMeter(trace.Meter{Name: "power", Unit: "watts", Component: id}, 480)
	}
	for rank := range p.Ranks {
		p.addMeter(trace.Meter{Name: "gpu_memory", Unit: "bytes", Component: fmt.Sprint("gpu", rank%p.gpus()), Process: processID(rank)}, 40<<30)
	}
}

// sample reads the meters if a period has passed.
func (p *player) sample() {
	start := p.sampled
	if p.now-start < int64(samplePeriod) {
		return
	}
	p.sampled = p.now
	const steadyPeriod = int64(5 * time.Second)
	for i, m := range p.meters {
		value := m.value
		if !m.steady {
			value *= 1 + 0.2*math.Sin(float64(p.now-Start)/7e8) + 0.1*p.random.Float64()
		} else if start != Start && start/steadyPeriod == p.now/steadyPeriod {
			continue
		}
		if m.additive {
			value = math.Round(value * float64(p.now-start) / 1e9)
		}
		p.batch.Samples = append(p.batch.Samples, trace.Sample{Start: start, End: p.now, Meter: trace.MeterID(i + 1), Value: value})
	}
}
