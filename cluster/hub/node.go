package hub

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/dmbpf/dmbpf/cluster"
	"github.com/dmbpf/dmbpf/cluster/clocks"
	"github.com/dmbpf/dmbpf/trace"
)

const (
	// A node is stale once it is staleAfter behind the hub's clock.
	staleAfter = int64(3 * time.Second)
	// Findings stay leastWait behind the foremost node, for nodes that have yet to join, and wait up to patience for a known one.
	leastWait = int64(time.Second)
	patience  = int64(5 * time.Second)
	// keptDoubts reach back further than findings lag.
	keptDoubts = 32

	lostOnTheWay = "lost on the way to the hub"
)

// A node is what the hub knows of one sender.
type node struct {
	trace.Node
	id     string
	number int
	// assembling is the packet of which chunks have come, and applied the last that was whole.
	assembling, applied int64
	chunks              [][]byte
	// counted is how many of its events the views have, or have been told are lost.
	counted int64
	refused bool

	clock      clocks.Clock
	translator *cluster.Translator
	processes  map[trace.ProcessID]trace.Process
	// first is its first well-known offset, from which drift is measured.
	first reading
}

// receive takes a chunk. One that is not the next of its packet has come before, or its packet is lost.
func (h *Hub) receive(header nats.Header, chunk []byte) error {
	var number int64
	var place, chunks int
	if _, err := fmt.Sscanf(header.Get(chunkHeader), chunkFormat, &number, &place, &chunks); err != nil || chunks > maxPacketBytes/chunkBytes {
		return nil
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	id := header.Get(senderHeader)
	n := h.senders[id]
	if n == nil {
		n = &node{id: id, processes: map[trace.ProcessID]trace.Process{}}
		h.senders[id] = n
	}
	if number > n.assembling {
		n.assembling, n.chunks = number, nil
	}
	if n.refused || number <= n.applied || number != n.assembling || place != len(n.chunks) {
		return nil
	}
	if n.chunks = append(n.chunks, chunk); len(n.chunks) < chunks {
		return nil
	}
	var p packet
	err := decode(slices.Concat(n.chunks...), &p)
	if n.chunks = nil; err != nil || p.Protocol != protocol {
		h.refuse(n, errors.New("it sends what this hub cannot read. Run the same version of dmbpf everywhere"))
		return nil
	}
	// What was lost may have described what follows, so the node is asked for its catalog, and passed over until that comes.
	if _, known := h.known.Load(id); !p.Whole && (!known || number != n.applied+1) {
		h.known.Delete(id)
		return nil
	}
	h.known.Store(id, true)
	n.applied = number
	return h.apply(n, &p)
}

// refuse leaves a node out from now on. If it has been seen, it turns stale.
func (h *Hub) refuse(n *node, cause error) {
	n.refused = true
	h.known.Store(n.id, true)
	h.options.Notify("leaving out a tracer: %v", cause)
}

func (h *Hub) join(n *node, p *packet) {
	n.number, n.Name = len(h.nodes), h.names.Next(p.Host)
	n.clock.Extend(p.Start, p.End-p.Until)
	n.Start, n.End, n.Proven = n.clock.At(p.Start), n.clock.At(p.Start), true
	n.translator = h.catalog.Join(n.Name, p.Host, &n.clock)
	h.nodes = append(h.nodes, n)
	h.live++
	h.hearOf(n.id)
}

func (h *Hub) apply(n *node, p *packet) error {
	if n.translator == nil {
		h.join(n, p)
	}
	n.setClock(p)
	batch, err := n.translator.Translate(&p.Rows)
	if err != nil {
		h.refuse(n, err)
		return nil
	}
	for _, process := range batch.Processes {
		if n.processes[process.ID] = process; process.End != 0 && process.End < n.End {
			delete(n.processes, process.ID)
		}
	}
	if p.Before > n.counted {
		batch.Losses = append(batch.Losses, trace.Loss{Time: p.End - slice, Cause: lostOnTheWay, Count: p.Before - n.counted})
	}
	n.counted = p.Before
	for i := range p.Sums {
		n.translator.Event(&p.Sums[i].Last)
		n.counted += p.Sums[i].Count
	}
	rows := *batch
	rows.Events, rows.Until = nil, p.End
	for _, view := range h.views {
		if err := view.Add(&rows); err != nil {
			return err
		}
		view.AddSums(p.End-slice, p.End, p.Sums)
	}

	// Findings are told of what they will not see: what came too late for them, and what the quota left out.
	batch.Events = slices.DeleteFunc(batch.Events, func(e trace.Event) bool { return e.End < h.horizon })
	batch.Standings = slices.DeleteFunc(batch.Standings, func(s trace.Standing) bool { return s.Time < h.horizon })
	n.hide(batch, n.End, min(h.horizon, p.End))
	n.hide(batch, n.clock.At(p.Cut), p.End)
	h.merger.Take(n.number, batch)
	if n.End = p.End; p.Last && !n.Finished {
		n.Finished = true
		h.live--
		h.sharers.Add(-1)
	}
	return nil
}

func (n *node) setClock(p *packet) {
	n.clock.Extend(p.Until, p.End-p.Until)
	if p.Doubt == trace.Unknown {
		return
	}
	n.Doubts = append(n.Doubts[max(len(n.Doubts)+1-keptDoubts, 0):], trace.Doubt{Since: p.End - slice, Nanoseconds: p.Doubt})
	if n.first.time == 0 || p.Doubt < n.first.doubt/2 {
		n.first, n.Ahead = reading{p.Until, p.Ahead, p.Doubt}, p.Ahead
	} else if gained := p.Ahead - n.first.offset; max(gained, -gained) > p.Doubt+n.first.doubt {
		n.Drift = float64(gained) / float64(p.Until-n.first.time)
	}
}

func (n *node) hide(batch *trace.Batch, start, end int64) {
	for id, p := range n.processes {
		if start < end && p.Start < end {
			batch.Gaps = append(batch.Gaps, trace.Gap{Process: id, Start: start, End: end, Cause: trace.Sampled})
		}
	}
}

// advance tells the views how the nodes stand, and passes on the single events that no node can still get ahead of.
func (h *Hub) advance(isLast bool) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if len(h.nodes) == 0 {
		return nil
	}
	now, foremost, hindmost := time.Now().UnixNano(), int64(0), int64(math.MaxInt64)
	nodes := make([]trace.Node, len(h.nodes))
	for i, n := range h.nodes {
		n.Stale = !n.Finished && now-n.End > staleAfter
		nodes[i], foremost = n.Node, max(foremost, n.End)
		if !n.Finished {
			hindmost = min(hindmost, n.End)
		}
	}
	for _, view := range h.views {
		view.SetNodes(nodes)
	}
	if isLast {
		return errors.Join(h.merger.Close(foremost), h.matcher.Close())
	}
	// Once the nodes have fallen silent, the hub's own clock ends the wait for newcomers.
	newcomers := max(foremost-leastWait, min(now-staleAfter, foremost))
	h.horizon = max(h.horizon, min(newcomers, max(hindmost, foremost-patience)))
	return h.merger.Pass(h.horizon)
}
