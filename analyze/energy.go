package analyze

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/trace"
)

// A RegionEnergy is a region's share of the energy that the node's meters counted.
type RegionEnergy struct {
	Region string `json:"region"`
	// CPUJoules is of the sockets and their memory.
	CPUJoules float64 `json:"cpu_joules"`
	GPUJoules float64 `json:"gpu_joules"`
	// Estimated is always true, because no meter counts by region.
	Estimated bool `json:"estimated"`
}

// An energyLedger shares each energy sample evenly among the processes that
// use the component, and each process's share among its regions by time.
type energyLedger struct {
	// byProcess is indexed as history.processes is, and live lists those that may still be charged.
	byProcess []*consumer
	live      []*consumer
	// beside is the memory of addSample.
	beside []*consumer
}

// A consumer is a process that makes calls. It is known to be in a region during
// a call, and taken to be so between two calls of the same region.
type consumer struct {
	process *process
	// lastEnd and region are of its last call.
	lastEnd int64
	region  trace.RegionID
	// stay is the time in that region that the accounts have not been told of.
	stay     int64
	accounts map[*series]*account
	// stays is all of its time by region, for an account that opens late.
	stays  map[trace.RegionID]int64
	joules map[trace.RegionID]*RegionEnergy
}

// An account is a process's share of one meter.
type account struct {
	// held is the energy since settled, which waits until the calls of that time have returned.
	held    float64
	settled int64
	stays   map[trace.RegionID]int64
}

func (l *energyLedger) addEvent(h *history, p *process, e *trace.Event) {
	for p.index >= len(l.byProcess) {
		l.byProcess = append(l.byProcess, nil)
	}
	c := l.byProcess[p.index]
	if c == nil {
		c = &consumer{process: p, accounts: map[*series]*account{}, stays: map[trace.RegionID]int64{}, joules: map[trace.RegionID]*RegionEnergy{}}
		l.byProcess[p.index], l.live = c, append(l.live, c)
	}
	start := c.lastEnd
	if e.Region != c.region {
		c.tellAccounts()
		c.region, start = e.Region, max(start, e.End-duration(e))
	}
	if c.region != 0 {
		from, to := h.selection.clip(start, e.End)
		c.stay += to - from
	}
	c.lastEnd = max(c.lastEnd, e.End)
}

func (c *consumer) tellAccounts() {
	if c.stay == 0 {
		return
	}
	c.stays[c.region] += c.stay
	for _, a := range c.accounts {
		a.stays[c.region] += c.stay
	}
	c.stay = 0
}

func (l *energyLedger) addSample(h *history, s *series, joules float64, start, end int64, component *Component, users gpuUsers) {
	l.live = slices.DeleteFunc(l.live, func(c *consumer) bool { return c.process.End != 0 && c.process.End < start-longestSample })
	isGPU := component != nil && component.Kind == "gpu"
	uses := func(c *consumer) bool {
		isAlive := c.process.End == 0 || c.process.End > start
		return isAlive && (!isGPU || slices.Contains(users[c.process], s.component))
	}
	// A process has no account with another node's meters.
	l.beside = l.beside[:0]
	sharers := 0
	for _, c := range l.live {
		if !h.isBeside(c.process, s.component) {
			continue
		}
		if l.beside = append(l.beside, c); uses(c) {
			sharers++
		}
	}
	for _, c := range l.beside {
		share := 0.0
		if uses(c) {
			share = joules / float64(sharers)
		}
		c.charge(s, isGPU, share, start, end)
	}
}

// charge settles a share of a sample as far as the process's last call, and holds the rest.
func (c *consumer) charge(s *series, isGPU bool, joules float64, start, end int64) {
	c.tellAccounts()
	a := c.accounts[s]
	if a == nil {
		a = &account{settled: start, stays: maps.Clone(c.stays)}
		c.accounts[s] = a
	}
	a.held += joules
	known := min(c.lastEnd, end)
	if known <= a.settled {
		return
	}
	later := joules * float64(end-max(known, start)) / float64(max(end-start, 1))
	var inRegions int64
	for _, stay := range a.stays {
		inRegions += stay
	}
	perNanosecond := (a.held - later) / float64(max(known-a.settled, inRegions))
	for region, stay := range a.stays {
		if total := keyed.Entry(c.joules, region); isGPU {
			total.GPUJoules += perNanosecond * float64(stay)
		} else {
			total.CPUJoules += perNanosecond * float64(stay)
		}
	}
	clear(a.stays)
	a.held, a.settled = later, known
}

func (l *energyLedger) report(v *view) []RegionEnergy {
	byName := map[string]*RegionEnergy{}
	for _, p := range v.selected {
		if p.index >= len(l.byProcess) || l.byProcess[p.index] == nil {
			continue
		}
		joules := l.byProcess[p.index].joules
		for _, region := range slices.Sorted(maps.Keys(joules)) {
			if name := v.regions[region]; len(v.selection.Regions) == 0 || v.selectedRegions[region] {
				total := keyed.Entry(byName, name)
				total.CPUJoules += joules[region].CPUJoules
				total.GPUJoules += joules[region].GPUJoules
			}
		}
	}
	return sortedRows(byName,
		func(name string, e *RegionEnergy) RegionEnergy {
			return RegionEnergy{name, e.CPUJoules, e.GPUJoules, true}
		},
		func(a, b RegionEnergy) int {
			return cmp.Or(cmp.Compare(b.CPUJoules+b.GPUJoules, a.CPUJoules+a.GPUJoules), cmp.Compare(a.Region, b.Region))
		})
}
