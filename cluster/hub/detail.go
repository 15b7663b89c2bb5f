package hub

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/dmbpf/dmbpf/cluster"
	"github.com/dmbpf/dmbpf/correlate"
	"github.com/dmbpf/dmbpf/trace"
)

const (
	// maxDetail events of one node fit in a message.
	maxDetail = 1 << 14
	// askedAtOnce nodes are asked for detail at a time.
	askedAtOnce = 64
)

var errNoDetail = errors.New("the detail is not to be had")

// eventList is the sink that gathers the events of a span.
type eventList []trace.Event

func (l *eventList) Add(batch *trace.Batch) error {
	*l = append(*l, batch.Events...)
	return nil
}

type shortList struct{ eventList }

func (l *shortList) Add(batch *trace.Batch) error {
	if len(l.eventList)+len(batch.Events) > maxDetail {
		return errNoDetail
	}
	return l.eventList.Add(batch)
}

// answer sends the events of a span from the tracer's recording, or nothing if it cannot send them all.
func (s *Sender) answer(request *nats.Msg) {
	var reply []byte
	if events, err := s.read(request.Data); err == nil {
		reply, _ = encode(events)
	}
	_ = request.Respond(reply) // The hub does without.
}

func (s *Sender) read(request []byte) ([]trace.Event, error) {
	var asked span
	if err := json.Unmarshal(request, &asked); err != nil || s.Recording == "" {
		return nil, errNoDetail
	}
	recording, err := trace.Open(s.Recording)
	if err != nil {
		return nil, err
	}
	defer recording.Close()
	if recording.Info.End < asked.To {
		return nil, errNoDetail
	}
	var list shortList
	err = recording.ReplayRange(asked.From, asked.To, &list)
	return list.eventList, err
}

// Fetch asks the nodes for every event that overlaps a time. It fails unless all that were tracing then can answer.
func (h *Hub) Fetch(ctx context.Context, from, to int64) ([]trace.Event, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(askedAtOnce)
	nodes, spans := h.locate(from, to)
	answers := make([][]trace.Event, len(nodes))
	for i, n := range nodes {
		group.Go(func() error {
			request, _ := json.Marshal(spans[i]) // Two numbers always do.
			reply, err := h.conn.RequestWithContext(ctx, h.address.subject("detail", n.id), request)
			if err != nil {
				return err
			}
			return decode(reply.Data, &answers[i])
		})
	}
	if err := group.Wait(); err != nil {
		return nil, errors.Join(errNoDetail, err)
	}
	return h.match(nodes, answers, from, to)
}

// locate gives the nodes that were tracing at a time, and that time on their own clocks.
func (h *Hub) locate(from, to int64) (nodes []*node, spans []span) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, n := range h.nodes {
		if n.Start <= to && (from <= n.End || !n.Finished) {
			nodes, spans = append(nodes, n), append(spans, span{n.clock.Own(from) - 1, n.clock.Own(to) + 1})
		}
	}
	return nodes, spans
}

// match joins the nodes' answers. It has not seen what came before them, so its matches are inferred.
func (h *Hub) match(nodes []*node, answers [][]trace.Event, from, to int64) ([]trace.Event, error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	var list eventList
	var doubt int64
	for _, n := range nodes {
		doubt = max(doubt, n.DoubtAt(from))
	}
	matcher := correlate.NewSkewedMatcher(&list, min(2*doubt, int64(time.Millisecond)))
	merger := cluster.NewMerger(matcher)
	for i, n := range nodes {
		batch := trace.Batch{Events: answers[i]}
		for _, p := range n.processes {
			p.FromBirth = false
			batch.Processes = append(batch.Processes, p)
		}
		for j := range batch.Events {
			n.translator.Event(&batch.Events[j])
		}
		batch.Events = slices.DeleteFunc(batch.Events, func(e trace.Event) bool { return e.End < from || e.Start() > to })
		merger.Take(i, &batch)
	}
	err := errors.Join(merger.Close(to), matcher.Close())
	return list, err
}
