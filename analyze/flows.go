package analyze

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/trace"
)

// A Flow totals what one process moved between two socket addresses.
type Flow struct {
	Who
	Protocol string `json:"protocol"`
	// Remote is empty where it is unknown. Local is empty too in the row for flows that are not told apart.
	Local  string `json:"local"`
	Remote string `json:"remote"`
	// Peer is the traced process at the other end, or nil.
	Peer *Who `json:"peer"`
	SocketBytes
	Retransmits int64 `json:"retransmits"`
	// RoundTripSeconds is the mean of TCP's smoothed round-trip time, or nil where nothing was sent.
	RoundTripSeconds *float64 `json:"round_trip_seconds"`

	key flowKey
}

// A SocketCall totals the socket traffic inside all calls to one function. Op is empty for that outside any call.
type SocketCall struct {
	Function
	SocketBytes
}

// SocketBytes are never added to each other or to a call's bytes, which are often the same ones.
type SocketBytes struct {
	SentBytes     int64 `json:"sent_bytes"`
	ReceivedBytes int64 `json:"received_bytes"`
	// Exact is false where the figures are lower bounds.
	Exact bool `json:"exact"`
}

// Certainty says how to read the figures.
func (b SocketBytes) Certainty() Certainty {
	if b.Exact {
		return Exactly
	}
	return AtLeast
}

func (b *SocketBytes) add(other SocketBytes) {
	b.SentBytes += other.SentBytes
	b.ReceivedBytes += other.ReceivedBytes
}

// maxFlows bounds memory under a server with endless clients. Later flows share a row for each process and protocol.
const maxFlows = 1 << 17

type flowKey struct {
	process   *process
	namespace uint32
	ends
}

type ends struct {
	protocol      string
	local, remote netip.AddrPort
}

type flowCounter struct {
	// byCall is empty for a flow that lies outside the selection, and is kept because it may be another's peer.
	byCall                 map[trace.OpID]*SocketBytes
	retransmits            int64
	roundTrips, roundTotal int64
}

type flowTable struct {
	flows map[flowKey]*flowCounter
}

// hasTraffic applies the parts of the selection other than time, process and pair. A socket has no region or GPU.
func (h *history) hasTraffic(t *trace.Traffic) bool {
	s := &h.selection
	return len(s.Regions)+len(s.Devices) == 0 && (len(s.Ops) == 0 || h.selectedOps[t.Within])
}

func (t *flowTable) addBatch(h *history, batch *trace.Batch) {
	for i := range batch.Traffic {
		row := &batch.Traffic[i]
		key := flowKey{h.process(row.Process), row.Namespace, ends{row.Protocol, row.Local, row.Remote}}
		if len(t.flows) >= maxFlows && t.flows[key] == nil {
			key = flowKey{process: key.process, ends: ends{protocol: row.Protocol}}
		}
		c := keyed.Entry(t.flows, key)
		h.extend(row.Start, row.End)
		if !h.selection.hasTime(row.End) || !h.hasTraffic(row) {
			continue
		}
		if c.byCall == nil {
			c.byCall = map[trace.OpID]*SocketBytes{}
		}
		keyed.Entry(c.byCall, row.Within).add(SocketBytes{SentBytes: row.SentBytes, ReceivedBytes: row.ReceivedBytes})
		c.retransmits += row.Retransmits
		if row.RoundTrip > 0 {
			c.roundTrips++
			c.roundTotal += row.RoundTrip
		}
	}
}

func (t *flowTable) report(v *view, r *Report) {
	peers := t.peers()
	flows, byCall := map[flowKey]*Flow{}, map[Function]*SocketBytes{}
	for key, c := range t.flows {
		peer := peers.of(key)
		if pair := v.selection.Pair; len(c.byCall) == 0 || !v.isSelected(key.process) || pair != nil && (peer == nil || peer.Rank != pair.To) {
			continue
		}
		flow := &Flow{
			Who: v.who(key.process), Protocol: key.protocol, Local: addressText(key.local), Remote: addressText(key.remote),
			SocketBytes: SocketBytes{Exact: v.lost == 0}, Retransmits: c.retransmits, key: key,
		}
		if peer != nil {
			flow.Peer = new(v.who(peer))
		}
		if c.roundTrips > 0 {
			flow.RoundTripSeconds = new(seconds(c.roundTotal / c.roundTrips))
		}
		for op, bytes := range c.byCall {
			flow.add(*bytes)
			keyed.Entry(byCall, v.ops[op]).add(*bytes)
		}
		// A call that was not probed leaves its bytes outside any call, where a selection of functions misses them.
		flow.Exact = flow.Exact && (len(v.selection.Ops) == 0 || v.unseen(scope{process: key.process}) == 0)
		flows[key] = flow
	}
	r.Flows = sortedRows(flows, func(_ flowKey, flow *Flow) Flow { return *flow }, func(a, b Flow) int {
		return cmp.Or(a.Compare(b.Who), cmp.Compare(a.key.process.ID, b.key.process.ID), cmp.Compare(a.Protocol, b.Protocol),
			a.key.local.Compare(b.key.local), a.key.remote.Compare(b.key.remote), cmp.Compare(a.key.namespace, b.key.namespace))
	})
	r.SocketCalls = sortedRows(byCall,
		func(f Function, bytes *SocketBytes) SocketCall {
			bytes.Exact = v.unseen(scope{function: f}) == 0
			return SocketCall{f, *bytes}
		},
		func(a, b SocketCall) int {
			return cmp.Or(cmp.Compare(b.SentBytes, a.SentBytes), cmp.Compare(b.ReceivedBytes, a.ReceivedBytes), a.compare(b.Function))
		})
}

func addressText(address netip.AddrPort) string {
	if !address.IsValid() {
		return ""
	}
	return address.String()
}

// peers finds flows by their ends. A UDP socket talks to many, so it is found by its own end alone.
type peers map[ends][]flowKey

func (t *flowTable) peers() peers {
	p := make(peers, len(t.flows))
	for key := range t.flows {
		by := key.ends
		if by.protocol == "udp" {
			by.remote = netip.AddrPort{}
		}
		if !slices.ContainsFunc(p[by], func(known flowKey) bool { return known.process == key.process && known.namespace == key.namespace }) {
			p[by] = append(p[by], key)
		}
	}
	return p
}

// of gives the process at a flow's other end, unless none or several could be.
func (p peers) of(flow flowKey) *process {
	if !flow.remote.IsValid() {
		return nil
	}
	isLocal := flow.remote.Addr().IsLoopback()
	candidates := [][]flowKey{p[ends{flow.protocol, flow.remote, flow.local}]}
	if flow.protocol == "udp" {
		at := func(address netip.Addr) []flowKey {
			return p[ends{protocol: "udp", local: netip.AddrPortFrom(address, flow.remote.Port())}]
		}
		candidates = [][]flowKey{at(flow.remote.Addr())}
		if isLocal {
			candidates = append(candidates, at(netip.IPv4Unspecified()), at(netip.IPv6Unspecified()))
		}
		// One address alone does not tell apart the private networks of several nodes.
		isLocal = true
	}
	var peer *process
	for _, keys := range candidates {
		for _, other := range keys {
			if isLocal && other.namespace != flow.namespace {
				continue
			}
			if peer != nil && peer != other.process {
				return nil
			}
			peer = other.process
		}
	}
	return peer
}
