package detail

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

// A Chart is some series on the timeline's axis.
type Chart struct {
	Title string `json:"title"`
	// Unit is "bytes/s", "cores", or that of a meter that is a level.
	Unit   string            `json:"unit"`
	Mark   analyze.Certainty `json:"mark"`
	Max    float32           `json:"max"`
	Series []Series          `json:"series"`
}

// A Series has a value for each column, or NoValue.
type Series struct {
	Name string `json:"name"`
	// Category is set for the series of one.
	Category *Category `json:"category,omitempty"`
	Values   []float32 `json:"values"`
}

// NoValue stands where nothing was sampled.
const NoValue = -1

// chartKinds lists the charts of meters, in their order. The meters of the selected processes are added up.
var chartKinds = []struct{ title, unit, meter string }{
	{"PCIe into GPU", "bytes/s", "pcie_rx"},
	{"PCIe into GPU", "bytes/s", "pcie_rx_rate"},
	{"NVLink sent", "bytes/s", "nvlink_tx"},
	{"RDMA sent", "bytes/s", "rdma_tx"},
	{"CPU", "cores", "cpu"},
	{"Waiting for a CPU", "cores", "run_queue"},
	{"Network sent", "bytes/s", "net_tx"},
	{"GPU busy", "ratio", "utilization"},
	{"PCIe out of GPU", "bytes/s", "pcie_tx"},
	{"PCIe out of GPU", "bytes/s", "pcie_tx_rate"},
	{"NVLink received", "bytes/s", "nvlink_rx"},
	{"RDMA received", "bytes/s", "rdma_rx"},
	{"Network received", "bytes/s", "net_rx"},
	{"GPU power", "watts", "power"},
	{"GPU clock", "hertz", "sm_clock"},
	{"Memory", "bytes", "memory"},
}

// A track bins the samples of one meter.
type track struct {
	trace.Meter
	// sums holds values times the parts of a column that they cover, and covered those parts. They are nil until it has a sample.
	sums, covered []float32
	atLeast       bool
}

type chartMaker struct {
	*lens
	axis           axis
	tracks         map[trace.MeterID]*track
	sent, received []float64
	estimates      []trace.Estimate
	lost, unprobed bool
}

func newChartMaker(l *lens, a axis) *chartMaker {
	m := &chartMaker{lens: l, axis: a, tracks: map[trace.MeterID]*track{}, sent: make([]float64, a.columns), received: make([]float64, a.columns)}
	charted := map[string]bool{}
	for _, kind := range chartKinds {
		charted[kind.meter] = true
	}
	for _, meter := range l.catalog.Meters {
		if charted[meter.Name] && (meter.Process == 0 || l.members[meter.Process].Selected) {
			m.tracks[meter.ID] = &track{Meter: meter}
		}
	}
	return m
}

func (m *chartMaker) add(rows *trace.Batch) {
	for _, sample := range rows.Samples {
		if t := m.tracks[sample.Meter]; t != nil && sample.End > sample.Start && m.axis.touches(sample.Start, sample.End) {
			t.add(sample, m.axis)
		}
	}
	for _, t := range rows.Traffic {
		if m.members[t.Process].Selected {
			m.axis.share(m.sent, t.SentBytes, t.Start, t.End+1)
			m.axis.share(m.received, t.ReceivedBytes, t.Start, t.End+1)
		}
	}
	m.estimates = append(m.estimates, rows.Estimates...)
	m.lost = m.lost || len(rows.Losses) > 0
	m.unprobed = m.unprobed || slices.ContainsFunc(rows.Gaps, func(g trace.Gap) bool { return m.axis.touches(g.Start, g.End) })
}

func (t *track) add(sample trace.Sample, a axis) {
	if t.sums == nil {
		t.sums, t.covered = make([]float32, a.columns), make([]float32, a.columns)
	}
	value := sample.Value
	if t.Additive {
		value /= float64(sample.End-sample.Start) / 1e9
	}
	t.atLeast = t.atLeast || sample.AtLeast
	a.spread(sample.Start, sample.End, func(column int, part float64) {
		t.sums[column] += float32(value * part)
		t.covered[column] += float32(part)
	})
}

// finish leaves out the series that never rise above zero, and the charts that have no other.
func (m *chartMaker) finish(moved [][]float64) []Chart {
	calls := Chart{Title: "Moved by calls", Unit: "bytes/s", Mark: atLeastIf(m.lost || m.unprobed)}
	for _, e := range m.selectEstimates(m.estimates, m.axis.interval) {
		if moved != nil && isMoved(e.Membership, e.Role, e.Flags) {
			m.axis.share(moved[e.category], e.Count*max(e.Bytes, 0), e.Since, e.End)
			calls.Mark = analyze.About
		}
	}
	for category, bytes := range moved {
		calls.add(Series{CategoryNames[category], new(Category(category)), m.rates(bytes)})
	}
	sockets := Chart{Title: "Sockets", Unit: "bytes/s", Mark: atLeastIf(m.lost)}
	sockets.add(Series{Name: "sent", Values: m.rates(m.sent)})
	sockets.add(Series{Name: "received", Values: m.rates(m.received)})

	charts := []Chart{calls}
	for _, kind := range chartKinds {
		charts = append(charts, m.meterChart(Chart{Title: kind.title, Unit: kind.unit}, kind.meter))
		if kind.meter == "cpu" {
			charts = append(charts, sockets)
		}
	}
	return slices.DeleteFunc(charts, func(c Chart) bool { return len(c.Series) == 0 })
}

func atLeastIf(isShort bool) analyze.Certainty {
	if isShort {
		return analyze.AtLeast
	}
	return analyze.Exactly
}

// rateTime is about a hardware sample's length. A call's bytes count at the instant
// that it returns, so over a shorter time they would show rates that no link reached.
const rateTime = 100e6

// rates gives the mean around each column, weighted by nearness.
func (m *chartMaker) rates(bytes []float64) []float32 {
	reach := int(min(max(rateTime/m.axis.width, float64(len(bytes)/200)), float64(len(bytes))))
	rates := make([]float32, len(bytes))
	if slices.Max(bytes) == 0 {
		return rates
	}
	for column := range rates {
		var sum, weights float64
		for other := max(column-reach, 0); other <= min(column+reach, len(bytes)-1); other++ {
			weight := float64(reach + 1 - max(other-column, column-other))
			sum, weights = sum+weight*bytes[other], weights+weight
		}
		rates[column] = float32(sum / weights / m.axis.width * 1e9)
	}
	return rates
}

func (m *chartMaker) meterChart(chart Chart, meter string) Chart {
	series := map[string][]float32{}
	for _, t := range m.tracks {
		if t.Name != meter || t.sums == nil {
			continue
		}
		name := cmp.Or(t.Component, "selected processes")
		if series[name] == nil {
			series[name] = slices.Repeat([]float32{NoValue}, m.axis.columns)
		}
		for column, covered := range t.covered {
			if value := &series[name][column]; covered > 0 {
				*value = max(*value, 0) + t.sums[column]/covered
			}
		}
		chart.Mark = max(chart.Mark, atLeastIf(t.atLeast))
	}
	for _, name := range slices.Sorted(maps.Keys(series)) {
		chart.add(Series{Name: name, Values: series[name]})
	}
	return chart
}

func (c *Chart) add(s Series) {
	if most := slices.Max(s.Values); most > 0 {
		c.Max, c.Series = max(c.Max, most), append(c.Series, s)
	}
}
