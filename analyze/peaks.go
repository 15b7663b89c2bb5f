package analyze

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/trace"
)

// A Peak is the sample in which a link was busiest, with the calls under it that can have used that link.
type Peak struct {
	// FromSeconds and ToSeconds count as the ends of a selection do.
	FromSeconds    float64 `json:"from_seconds"`
	ToSeconds      float64 `json:"to_seconds"`
	Bytes          int64   `json:"bytes"`
	BytesPerSecond float64 `json:"bytes_per_second"`
	// Calls has the most bytes first.
	Calls []PeakCall `json:"calls"`
	// Queued says that no such call overlaps the sample, and Calls are the last asynchronous ones before it.
	Queued bool `json:"queued,omitempty"`
}

// A PeakCall totals one process's calls to one function under a peak. Under a network
// interface it is the socket traffic within those calls, and Op is empty outside any.
type PeakCall struct {
	Function
	Who
	Bytes int64 `json:"bytes"`
}

// shortestPeak keeps a sample of a moment, whose timing is mostly noise, from winning by its rate.
const shortestPeak = int64(20 * time.Millisecond)

// Socket traffic takes the roles after those of events.
const (
	socketSend = trace.Role(len(trace.RoleNames)) + iota
	socketReceive
)

// linkRoles lists what can move bytes past each meter. NCCL can also use a GPU's links.
var linkRoles = map[string][]trace.Role{
	"pcie_rx":   {trace.HostToDevice, trace.DeviceToDevice, trace.Copy},
	"pcie_tx":   {trace.DeviceToHost, trace.DeviceToDevice, trace.Copy},
	"nvlink_rx": {trace.DeviceToDevice, trace.Copy},
	"nvlink_tx": {trace.DeviceToDevice, trace.Copy},
	"rdma_rx":   {trace.Receive, trace.Get, trace.Collective, trace.FileRead},
	"rdma_tx":   {trace.Send, trace.Put, trace.Collective, trace.FileWrite},
	"net_rx":    {socketReceive},
	"net_tx":    {socketSend},
}

func isLink(s *series) bool { return s.additive && linkRoles[s.name] != nil }

func isGPULink(name string) bool {
	return strings.HasPrefix(name, "pcie") || strings.HasPrefix(name, "nvlink")
}

// A mover is one way in which a process moves bytes.
type mover struct {
	process *process
	op      trace.OpID
	role    trace.Role
	// async is of events, and loopback of socket traffic.
	async, loopback bool
}

// A move is a mover's bytes in a stretch of time. Calls are put at the instant that they end.
type move struct {
	mover
	start, end, bytes int64
}

type peak struct {
	series *series
	ops    map[trace.OpID]Function
	trace.Sample
	under, queued map[mover]int64
}

// A peakFinder keeps the recent past, summed between samples, to look under each new peak.
type peakFinder struct {
	// open sums the events since the last sample; touched lists its entries that are in use.
	open    ledger[uint32, move]
	touched []*move
	// byNode is indexed by the number of a node. The tracers of one host share an entry.
	byNode []*hostPast
	byHost map[string]*hostPast
	// anywhere has every peak, and the moves of nodes without a name: a lone one, or one that a hub has yet to describe.
	anywhere hostPast
}

// A hostPast holds the moves of one host and the peaks that they can lie under, so that no peak looks at other hosts.
type hostPast struct {
	recent []move
	peaks  []*peak
	// lastPeakEnd lets most events and traffic skip the peaks.
	lastPeakEnd int64
}

func (f *peakFinder) pastOf(p *process) *hostPast {
	if node := p.ID.Node(); node < len(f.byNode) {
		return f.byNode[node]
	}
	return &f.anywhere
}

// pastAt takes a host's name, or the ID of one of its components.
func (f *peakFinder) pastAt(name string) *hostPast {
	if f.byHost == nil {
		f.byHost = map[string]*hostPast{}
	}
	host, _, _ := strings.Cut(name, ":")
	return keyed.Entry(f.byHost, host)
}

// addNodes takes all nodes so far, and hands the new ones their moves.
func (f *peakFinder) addNodes(nodes []trace.Node) {
	if len(nodes) <= len(f.byNode) {
		return
	}
	for _, node := range nodes[len(f.byNode):] {
		f.byNode = append(f.byNode, f.pastAt(node.Host()))
	}
	moves := f.anywhere.recent
	f.anywhere.recent = nil
	for _, m := range moves {
		f.pastOf(m.process).remember(m)
	}
}

func (f *peakFinder) addEvent(p *process, e *trace.Event) {
	if e.Bytes <= 0 || !isTransfer(e) {
		return
	}
	m := mover{process: p, op: e.Op, role: e.Role, async: e.Flags.Has(trace.Async)}
	sum := f.open.at(p.index, uint32(e.Flags&trace.Async)<<24|uint32(e.Role)<<16|uint32(e.Op))
	if sum.bytes == 0 {
		sum.mover, f.touched = m, append(f.touched, sum)
	}
	sum.start, sum.end, sum.bytes = e.End, e.End, sum.bytes+e.Bytes
	// A call that was still running at the end of a peak is only now known.
	if start, past := e.End-duration(e), f.pastOf(p); start < past.lastPeakEnd {
		for _, peak := range past.peaks {
			if start < peak.End && e.End > peak.Start && peak.carries(m) {
				peak.under[m] += e.Bytes
			}
		}
	}
}

func (f *peakFinder) addTraffic(p *process, t *trace.Traffic) {
	loopback := t.Remote.Addr().IsLoopback() || t.Local.Addr().IsLoopback() || t.Remote.Addr() == t.Local.Addr()
	past := f.pastOf(p)
	for i, bytes := range [...]int64{t.SentBytes, t.ReceivedBytes} {
		if bytes == 0 {
			continue
		}
		m := move{mover{process: p, op: t.Within, role: socketSend + trace.Role(i), loopback: loopback}, t.Start, t.End, bytes}
		if past.remember(m); m.start > past.lastPeakEnd {
			continue
		}
		for _, peak := range past.peaks {
			peak.add(&m)
		}
	}
}

func (h *hostPast) remember(m move) {
	for len(h.recent) > 0 && h.recent[0].end < m.end-longestSample {
		h.recent = h.recent[1:]
	}
	h.recent = append(h.recent, m)
}

func (f *peakFinder) addSample(h *history, s *series, sample *trace.Sample, isSelected bool) {
	f.addNodes(h.nodes)
	for _, sum := range f.touched {
		f.pastOf(sum.process).remember(*sum)
		sum.bytes = 0
	}
	f.touched = f.touched[:0]

	height := func(s *trace.Sample) float64 { return s.Value / float64(max(s.End-s.Start, shortestPeak)) }
	if !isSelected || sample.Value == 0 || s.peak != nil && height(sample) <= height(&s.peak.Sample) {
		return
	}
	isFirst := s.peak == nil
	if isFirst {
		s.peak = &peak{series: s, ops: h.ops}
	}
	p := s.peak
	p.Sample, p.under, p.queued = *sample, map[mover]int64{}, map[mover]int64{}
	for _, past := range [...]*hostPast{f.pastAt(s.component), &f.anywhere} {
		if isFirst {
			past.peaks = append(past.peaks, p)
		}
		past.lastPeakEnd = max(past.lastPeakEnd, p.End)
		p.lookBack(past.recent)
	}
}

// lookBack takes the moves that lie under a new peak, and the last burst that was queued before it.
func (p *peak) lookBack(recent []move) {
	var lastQueued int64
	for i := range recent {
		m := &recent[i]
		p.add(m)
		if m.async && m.end <= p.Start && p.carries(m.mover) {
			// Calls further apart than one sample are another burst.
			if m.end-lastQueued > p.End-p.Start {
				clear(p.queued)
			}
			p.queued[m.mover] += m.bytes
			lastQueued = max(lastQueued, m.end)
		}
	}
}

// add takes the part of a move that lies under the peak.
func (p *peak) add(m *move) {
	if m.end <= p.Start || m.start > p.End || !p.carries(m.mover) {
		return
	}
	share := 1.0
	if m.end > m.start {
		share = float64(min(m.end, p.End)-max(m.start, p.Start)) / float64(m.end-m.start)
	}
	if bytes := int64(share * float64(m.bytes)); bytes > 0 {
		p.under[m.mover] += bytes
	}
}

func (p *peak) carries(m mover) bool {
	if m.role >= socketSend {
		return linkRoles[p.series.name][0] == m.role && m.loopback == (p.series.component == "lo" || strings.HasSuffix(p.series.component, ":lo"))
	}
	return slices.Contains(linkRoles[p.series.name], m.role) || isGPULink(p.series.name) && p.ops[m.op].API == "nccl"
}

func (p *peak) report(v *view, component string, users gpuUsers) *Peak {
	type key struct {
		process *process
		op      trace.OpID
	}
	calls := func(movers map[mover]int64) []PeakCall {
		sums := map[key]*int64{}
		for m, bytes := range movers {
			gpus := users[m.process]
			isElsewhere := isGPULink(p.series.name) && len(gpus) > 0 && !slices.Contains(gpus, component)
			if v.isSelected(m.process) && v.isBeside(m.process, component) && !isElsewhere {
				*keyed.Entry(sums, key{m.process, m.op}) += bytes
			}
		}
		return sortedRows(sums,
			func(k key, bytes *int64) PeakCall { return PeakCall{v.ops[k.op], v.who(k.process), *bytes} },
			func(a, b PeakCall) int {
				return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), a.Compare(b.Who), a.compare(b.Function))
			})
	}
	origin := cmp.Or(v.origin, min(v.start, p.Start))
	peak := &Peak{
		FromSeconds: seconds(max(p.Start-origin, 0)), ToSeconds: seconds(p.End - origin),
		Bytes: int64(p.Value), BytesPerSecond: p.Value / seconds(max(p.End-p.Start, 1)), Calls: calls(p.under),
	}
	if len(peak.Calls) == 0 {
		peak.Calls = calls(p.queued)
		peak.Queued = len(peak.Calls) > 0
	}
	return peak
}
