package analyze

import (
	"slices"

	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/trace"
)

// A Pulse is a brief report with the rates since the pulse before it.
type Pulse struct {
	Report   *Report
	Movement []Rated[Movement]
	Ranks    []Rated[Rank]
	Ops      []Rated[OpTotal]
	Pairs    []Rated[Pair]
	Flows    []FlowRate
	// Calls is the rate of all ranks' calls together.
	Calls Rated[Tally]
	// Sockets is the rate of all flows together.
	Sockets SocketRate
}

// Rated is a row with its rates.
type Rated[Row any] struct {
	Row Row
	Rate
	// Trend holds the rates of the last pulses, oldest first, this one's included.
	Trend []Rate
}

// A Rate is what a row gained in each second of the history.
type Rate struct{ Count, Bytes float64 }

// trendLength is the number of pulses that a trend remembers.
const trendLength = 60

// A Monitor follows a summary that is still growing. It is for one goroutine.
type Monitor struct {
	summary        *Summary
	last           *Pulse
	movement       trends[Kind]
	ranks          trends[trace.ProcessID]
	ops            trends[Function]
	pairs          trends[Route]
	calls          trends[struct{}]
	sent, received trends[flowKey]
}

// NewMonitor measures its first rates from the start of the history.
func NewMonitor(summary *Summary) *Monitor {
	return &Monitor{summary: summary}
}

// Pulse takes a report. Rates are by the history's own clock, so a batch that
// comes late does not look like a pause and a burst.
func (m *Monitor) Pulse() *Pulse {
	r := m.summary.Brief()
	elapsed := r.Seconds
	if m.last != nil {
		elapsed -= m.last.Report.Seconds
	}
	m.last = &Pulse{
		Report:   r,
		Movement: rate(&m.movement, r.Movement, elapsed, trendLength, func(m *Movement) (Kind, int64, int64) { return m.Kind, m.Count, m.Bytes }),
		Ranks:    rate(&m.ranks, r.Ranks, elapsed, trendLength, func(r *Rank) (trace.ProcessID, int64, int64) { return r.id, r.Count, r.Bytes }),
		Ops:      rate(&m.ops, r.Ops, elapsed, trendLength, func(o *OpTotal) (Function, int64, int64) { return o.Function, o.Count, o.Bytes }),
		// Pairs grow with the square of the ranks, so they keep no past.
		Pairs: rate(&m.pairs, r.Pairs, elapsed, 1, func(p *Pair) (Route, int64, int64) { return p.Route, p.Messages, p.Bytes }),
		Calls: rate(&m.calls, []Tally{r.Total}, elapsed, trendLength, func(t *Tally) (struct{}, int64, int64) { return struct{}{}, t.Count, t.Bytes })[0],
	}
	m.last.Flows, m.last.Sockets = m.flowRates(r.Flows, elapsed)
	return m.last
}

// A FlowRate is a flow with the bytes that it moved in each second.
type FlowRate struct {
	Flow
	SocketRate
}

// A SocketRate is in bytes a second.
type SocketRate struct{ Sent, Received float64 }

func (m *Monitor) flowRates(flows []Flow, elapsed float64) (rates []FlowRate, all SocketRate) {
	sent := rate(&m.sent, flows, elapsed, 1, func(f *Flow) (flowKey, int64, int64) { return f.key, 0, f.SentBytes })
	received := rate(&m.received, flows, elapsed, 1, func(f *Flow) (flowKey, int64, int64) { return f.key, 0, f.ReceivedBytes })
	for i, flow := range flows {
		rates = append(rates, FlowRate{flow, SocketRate{sent[i].Bytes, received[i].Bytes}})
		all.Sent += sent[i].Bytes
		all.Received += received[i].Bytes
	}
	return rates, all
}

// trends remembers the rows of one table from pulse to pulse.
type trends[K comparable] map[K]*trend

type trend struct {
	count, bytes int64
	rates        []Rate
}

// rate joins each row to its rates, and keeps the last length of them. Where no
// time has passed, the rates stand and the gain waits for the next pulse.
func rate[K comparable, Row any](known *trends[K], rows []Row, elapsed float64, length int, read func(*Row) (key K, count, bytes int64)) []Rated[Row] {
	if *known == nil {
		*known = trends[K]{}
	}
	rated := make([]Rated[Row], len(rows))
	for i := range rows {
		key, count, bytes := read(&rows[i])
		t := keyed.Entry(*known, key)
		if elapsed > 0 {
			// An estimate can fall from one pulse to the next; a rate cannot be negative.
			now := Rate{float64(max(count-t.count, 0)) / elapsed, float64(max(bytes-t.bytes, 0)) / elapsed}
			*t = trend{count, bytes, slices.Concat(t.rates[max(len(t.rates)+1-length, 0):], []Rate{now})}
		}
		rated[i] = Rated[Row]{Row: rows[i], Trend: t.rates}
		if len(t.rates) > 0 {
			rated[i].Rate = t.rates[len(t.rates)-1]
		}
	}
	return rated
}
