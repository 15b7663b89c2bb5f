package analyze

import (
	"cmp"

	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/trace"
)

// A Pair totals the point-to-point messages from one world rank to another, counted at the sender.
type Pair struct {
	Route
	Messages int64 `json:"messages"`
	Bytes    int64 `json:"bytes"`
	// Seconds is the time that the sender spent in the calls.
	Seconds float64 `json:"seconds"`
	Accuracy
}

// Tally gives the pair's figures as other rows hold them.
func (p Pair) Tally() Tally {
	return Tally{Count: p.Messages, Bytes: p.Bytes, Seconds: p.Seconds, Accuracy: p.Accuracy}
}

// A Route names a [Pair].
type Route struct {
	API   string `json:"api"`
	World int    `json:"world,omitempty"`
	From  int32  `json:"from"`
	To    int32  `json:"to"`
}

type pairTable struct {
	// byPeer is keyed by the peer above the op.
	byPeer ledger[uint64, counter]
	// unfinished holds the sends that may or may not have been made.
	unfinished ledger[int32, counter]
}

func (t *pairTable) addEvents(_ *history, rows []row) {
	for i := range rows {
		switch r := &rows[i]; {
		case r.Role != trace.Send || r.Peer == trace.None || r.Flags.Has(trace.Failed):
		case r.Flags.Has(trace.Unfinished):
			t.unfinished.at(r.process, r.Peer).addTransfer(r)
		default:
			t.byPeer.at(r.process, uint64(uint32(r.Peer))<<32|uint64(r.Op)).addTransfer(r)
		}
	}
}

func (t *pairTable) report(v *view, r *Report) {
	most := 0
	for _, p := range v.selected {
		most += len(t.byPeer.of(p))
	}
	r.Pairs = make([]Pair, 0, most)
	var unpaired counter
	for _, processes := range v.byRank() {
		r.Pairs = append(r.Pairs, t.sentBy(v, processes, &unpaired)...)
	}
	r.Unpaired = v.tally(&unpaired, v.unseenTransfers(scope{}, trace.Send))
	if unpaired.count > 0 {
		v.inexact = true
	}
}

// sentBy gives the pairs of one rank, and adds its other sends to unpaired.
func (t *pairTable) sentBy(v *view, processes []*process, unpaired *counter) []Pair {
	routes := make(map[Route]*counter, len(t.byPeer.of(processes[0])))
	// A send to an unknown peer may belong to any pair of its sender.
	var doubtful, unseen int64
	for _, p := range processes {
		unseen = min(unseen, v.unseenTransfers(scope{process: p}, trace.Send))
		for _, c := range t.unfinished.of(p) {
			unpaired.add(c)
			doubtful += c.count
		}
		for key, c := range t.byPeer.of(p) {
			if peer := int32(key >> 32); peer >= 0 && p.Rank >= 0 {
				keyed.Entry(routes, Route{v.ops[trace.OpID(key)].API, v.world(p), p.Rank, peer}).add(c)
			} else {
				unpaired.add(c)
				doubtful += c.count
			}
		}
	}
	if unseen == 0 {
		unseen = doubtful
	} else if doubtful > 0 {
		unseen = unbounded
	}
	return sortedRows(routes,
		func(route Route, c *counter) Pair {
			tally := v.tally(c, unseen)
			return Pair{route, tally.Count, tally.Bytes, tally.Seconds, tally.Accuracy}
		},
		func(a, b Pair) int { return cmp.Or(cmp.Compare(a.To, b.To), cmp.Compare(a.API, b.API)) })
}
