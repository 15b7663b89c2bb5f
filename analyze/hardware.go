package analyze

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/trace"
)

// A Meter sums up one series of samples: of a component, a process, or a process on a component.
type Meter struct {
	Component string `json:"component,omitempty"`
	*Who
	Name string `json:"meter"`
	Unit string `json:"unit"`
	// Seconds is the time that the samples cover.
	Seconds float64 `json:"seconds"`
	// An amount has a Total, and its Mean is for each second. A level has a Mean
	// and a Max. An index or a set of flags has only the Values that it took.
	Total  *float64 `json:"total,omitempty"`
	Mean   *float64 `json:"mean,omitempty"`
	Max    *float64 `json:"max,omitempty"`
	Values []int64  `json:"values,omitempty"`
	// Estimated marks a Total with part of a sample in it. Any other that is not exact is a lower bound.
	Exact     bool `json:"exact"`
	Estimated bool `json:"estimated,omitempty"`
	// Peak is set for the bytes of a link.
	Peak *Peak `json:"peak,omitempty"`
	// Now is for a live view: the last level, or an amount's rate over about
	// a second. It is nil once the samples have stopped.
	Now *float64 `json:"-"`
}

// Certainty says how to read the meter's Total and Mean.
func (m Meter) Certainty() Certainty {
	switch {
	case m.Estimated:
		return About
	case !m.Exact:
		return AtLeast
	}
	return Exactly
}

// Topology describes the node.
type Topology struct {
	Components []Component `json:"components"`
	Links      []Link      `json:"links"`
}

// A Component is a [trace.Component] in the report.
type Component struct {
	ID      string  `json:"id"`
	Kind    string  `json:"kind"`
	Name    string  `json:"name,omitempty"`
	Address string  `json:"pci_address,omitempty"`
	UUID    string  `json:"uuid,omitempty"`
	CPUs    []int32 `json:"cpus,omitempty"`
}

// A Link is a [trace.Link] in the report.
type Link struct {
	From string `json:"from"`
	To   string `json:"to"`
	Kind string `json:"kind"`
}

// longestSample is more than any source leaves between two samples.
const longestSample = int64(12 * time.Second)

type hardwareTable struct {
	components map[string]*Component
	links      map[Link]bool
	byID       map[trace.MeterID]*series
	// byName joins the meters of an interface that went away and came back.
	byName map[seriesKey]*series
	users  gpuUsers
	peaks  peakFinder
	energy energyLedger
}

func newHardwareTable() *hardwareTable {
	return &hardwareTable{
		components: map[string]*Component{}, links: map[Link]bool{},
		byID: map[trace.MeterID]*series{}, byName: map[seriesKey]*series{}, users: gpuUsers{},
	}
}

// gpuUsers holds the GPUs on which each process has been seen to hold memory.
type gpuUsers map[*process][]string

type seriesKey struct {
	component, name string
	process         *process
}

type series struct {
	seriesKey
	unit     string
	additive bool

	// sum is of amounts, or of levels times their nanoseconds.
	sum, max, last float64
	nanoseconds    int64
	lastEnd        int64
	values         map[int64]bool
	atLeast, cut   bool
	// window gathers the next rate, of which last is the one before.
	window      struct{ sum, seconds float64 }
	hasFullRate bool
	peak        *peak
}

func (t *hardwareTable) addBatch(h *history, batch *trace.Batch) {
	for _, c := range batch.Components {
		c.CPUs = slices.Clone(c.CPUs)
		t.components[c.ID] = new(Component(c))
	}
	for _, link := range batch.Links {
		t.links[Link(link)] = true
	}
	for _, meter := range batch.Meters {
		key := seriesKey{component: meter.Component, name: meter.Name}
		if meter.Process != 0 {
			key.process = h.process(meter.Process)
		}
		s := keyed.Entry(t.byName, key)
		s.seriesKey, s.unit, s.additive, t.byID[meter.ID] = key, meter.Unit, meter.Additive, s
	}

	events, traffic := batch.Events, batch.Traffic
	if len(t.components) == 0 {
		events, traffic = nil, nil
	}
	narrowed := h.selection.narrowsEvents()
	passTo := func(time int64) {
		for ; len(events) > 0 && events[0].End <= time; events = events[1:] {
			e := &events[0]
			p := h.process(e.Process)
			t.energy.addEvent(h, p, e)
			if !narrowed || h.matches(e) {
				t.peaks.addEvent(p, e)
			}
		}
		for ; len(traffic) > 0 && traffic[0].End <= time; traffic = traffic[1:] {
			if row := &traffic[0]; h.hasTraffic(row) {
				t.peaks.addTraffic(h.process(row.Process), row)
			}
		}
	}
	for i := range batch.Samples {
		passTo(batch.Samples[i].End)
		t.addSample(h, &batch.Samples[i])
	}
	passTo(math.MaxInt64)
}

func (t *hardwareTable) addSample(h *history, sample *trace.Sample) {
	s := t.byID[sample.Meter]
	if s == nil {
		return
	}
	if s.process != nil && s.component != "" && !slices.Contains(t.users[s.process], s.component) {
		t.users[s.process] = append(t.users[s.process], s.component)
	}
	start, end := h.selection.clip(sample.Start, sample.End)
	isInside := start < end || sample.Start == sample.End && h.selection.hasTime(sample.End)
	if isLink(s) {
		t.peaks.addSample(h, s, sample, isInside)
	}
	if !isInside {
		return
	}
	value := sample.Value
	if s.additive && end-start < sample.End-sample.Start {
		s.cut = s.cut || value != 0
		value *= float64(end-start) / float64(sample.End-sample.Start)
	}
	s.add(value, start, end)
	s.atLeast = s.atLeast || sample.AtLeast
	if s.unit == "joules" {
		t.energy.addSample(h, s, value, start, end, t.components[s.component], t.users)
	}
}

func (s *series) add(value float64, start, end int64) {
	s.nanoseconds += end - start
	s.lastEnd = end
	switch {
	case s.additive:
		s.sum += value
		s.window.sum += value
		s.window.seconds += seconds(end - start)
		isFull := s.window.seconds > 0.95
		if s.window.seconds > 0 && (isFull || !s.hasFullRate) {
			s.last = s.window.sum / s.window.seconds
		}
		if isFull {
			s.window.sum, s.window.seconds, s.hasFullRate = 0, 0, true
		}
	case s.unit == "index" || s.unit == "flags":
		if s.values == nil {
			s.values = map[int64]bool{}
		}
		s.values[int64(value)], s.last = true, value
	default:
		s.sum += value * float64(end-start)
		s.max, s.last = max(s.max, value), value
	}
}

// A sampled figure says nothing about the calls, so it leaves the report's own exactness alone.
func (t *hardwareTable) report(v *view, r *Report) {
	var listed []*series
	for _, s := range t.byName {
		if s.lastEnd != 0 && (s.process == nil || v.isSelected(s.process)) {
			listed = append(listed, s)
		}
	}
	slices.SortFunc(listed, func(a, b *series) int {
		return cmp.Or(compareProcesses(v, a.process, b.process), compareIDs(a.component, b.component), cmp.Compare(a.name, b.name))
	})
	r.Hardware = make([]Meter, len(listed))
	for i, s := range listed {
		r.Hardware[i] = s.meter(v)
		if s.peak != nil {
			r.Hardware[i].Peak = s.peak.report(v, s.component, t.users)
		}
	}
	r.Energy = t.energy.report(v)
	r.Topology.Components = sortedRows(t.components,
		func(_ string, c *Component) Component {
			own := *c
			own.CPUs = slices.Clone(c.CPUs)
			return own
		},
		func(a, b Component) int { return compareIDs(a.ID, b.ID) })
	r.Topology.Links = append([]Link{}, slices.SortedFunc(maps.Keys(t.links), func(a, b Link) int {
		return cmp.Or(compareIDs(a.From, b.From), compareIDs(a.To, b.To), cmp.Compare(a.Kind, b.Kind))
	})...)
}

func (s *series) meter(v *view) Meter {
	m := Meter{
		Component: s.component, Name: s.name, Unit: s.unit, Seconds: seconds(s.nanoseconds),
		Exact: !s.atLeast && !s.cut, Estimated: s.cut,
	}
	if s.process != nil {
		m.Who = new(v.who(s.process))
	}
	if v.now-s.lastEnd < longestSample && (s.process == nil || s.process.End == 0) {
		m.Now = new(s.last)
	}
	switch {
	case s.additive:
		m.Total = new(s.sum)
		if s.nanoseconds > 0 {
			m.Mean = new(s.sum / m.Seconds)
		}
	case s.values != nil:
		m.Values = slices.Sorted(maps.Keys(s.values))
	case s.nanoseconds == 0:
		m.Mean, m.Max = new(s.last), new(s.max)
	default:
		m.Mean, m.Max = new(s.sum/float64(s.nanoseconds)), new(s.max)
	}
	return m
}

// compareProcesses puts nil first.
func compareProcesses(v *view, a, b *process) int {
	switch {
	case a == b:
		return 0
	case a == nil:
		return -1
	case b == nil:
		return 1
	}
	return cmp.Or(v.who(a).Compare(v.who(b)), cmp.Compare(a.ID, b.ID))
}

// compareIDs puts gpu2 before gpu10.
func compareIDs(a, b string) int {
	stem := func(id string) string { return strings.TrimRight(id, "0123456789") }
	return cmp.Or(cmp.Compare(stem(a), stem(b)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}
