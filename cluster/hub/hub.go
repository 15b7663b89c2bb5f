package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/dmbpf/dmbpf/cluster"
	"github.com/dmbpf/dmbpf/correlate"
	"github.com/dmbpf/dmbpf/trace"
)

const (
	// maxStoredBytes of packets are kept for a hub that restarts. Past that the oldest go.
	maxStoredBytes = 1 << 30
	// The nodes share sliceEvents single events in each slice.
	sliceEvents = 1 << 15
	// refresh is how often the views are told how the nodes stand.
	refresh = Slice / 5
)

// A View shows the totals of a job as they come. Add is given every table but the events.
type View interface {
	trace.Sink
	// AddSums takes all the events of one node that end from start until before end.
	AddSums(start, end int64, sums []trace.Sum)
	SetNodes(nodes []trace.Node)
}

// Options adjust a hub.
type Options struct {
	// Store is the folder in which its own server keeps the packets.
	Store string
	// Fresh discards what an earlier hub left unfinished.
	Fresh bool
	// Nodes is how many must finish for Run to end by itself, or 0.
	Nodes  int
	Notify func(format string, args ...any)
}

// A Hub joins what tracers send into one history, on its own wall clock in nanoseconds since 1970.
type Hub struct {
	// Start is when it was first opened for this job.
	Start time.Time
	// Resumed says that it goes on from what an earlier hub was sent.
	Resumed bool

	options Options
	address Address
	server  *server.Server
	conn    *nats.Conn
	jet     jetstream.JetStream
	stream  jetstream.Stream
	// known holds the senders whose catalog it has. Asked holds all that it has heard of, and sharers counts those that have not finished.
	// Answers about the time use them, and must not wait for the mutex.
	known, asked sync.Map
	sharers      atomic.Int64

	mutex   sync.Mutex
	live    int
	views   []View
	catalog *cluster.Catalog
	names   cluster.Names
	senders map[string]*node
	nodes   []*node
	matcher *correlate.Matcher
	merger  *cluster.Merger
	// horizon is how far the single events have been passed on.
	horizon int64
}

// Open starts the hub's own server or reaches the site's, and from then on tracers can send.
func Open(ctx context.Context, address Address, key Key, options Options) (*Hub, error) {
	h := &Hub{options: options, address: address, catalog: cluster.NewCatalog(), senders: map[string]*node{}}
	if err := h.open(ctx, key); err != nil {
		h.shutDown()
		return nil, err
	}
	return h, nil
}

func (h *Hub) open(ctx context.Context, key Key) (err error) {
	if h.address.Site {
		h.conn, err = h.address.connect(key)
	} else if h.server, err = startServer(h.address, key, h.options.Store); err != nil {
		return err
	} else {
		h.conn, err = nats.Connect("", nats.InProcessServer(h.server))
	}
	if err != nil {
		return fmt.Errorf("connecting to %s: %w. Check the address and the token in --hub-key; off loopback the server must offer TLS", h.address, err)
	}
	if h.jet, err = jetstream.New(h.conn); err != nil {
		return err
	}
	if h.options.Fresh {
		if err := h.jet.DeleteStream(ctx, h.address.stream()); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
	}
	h.stream, err = h.jet.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name: h.address.stream(), Subjects: []string{h.address.subject("packets")}, MaxBytes: maxStoredBytes,
	})
	if err != nil {
		return fmt.Errorf("making the stream %s at %s: %w. The hub needs JetStream, with room for 1 GiB in files", h.address.stream(), h.address, err)
	}
	h.Start = time.Now()
	if info := h.stream.CachedInfo(); info.State.Msgs > 0 {
		h.Start, h.Resumed = info.Created, true
	}
	_, err = h.conn.Subscribe(h.address.subject("time"), h.tellTime)
	return errors.Join(err, h.conn.Flush())
}

// hearOf counts a sender from its first question, or else all that start together would each get the whole quota.
func (h *Hub) hearOf(sender string) {
	if _, before := h.asked.LoadOrStore(sender, true); !before {
		h.sharers.Add(1)
	}
}

func (h *Hub) tellTime(request *nats.Msg) {
	h.hearOf(string(request.Data))
	_, known := h.known.Load(string(request.Data))
	answer, _ := json.Marshal(pong{time.Now().UnixNano(), sliceEvents / int(max(h.sharers.Load(), 1)), known}) // Numbers always do.
	_ = request.Respond(answer)                                                                                // The tracer asks again.
}

// Run feeds the views, and gives findings the single events in time order and matched, until ctx or the job ends.
func (h *Hub) Run(ctx context.Context, findings trace.Sink, views ...View) error {
	// A match by counting needs no clock, and findings know how far to trust the times.
	h.matcher = correlate.NewSkewedMatcher(findings, int64(time.Second))
	h.views, h.merger = views, cluster.NewMerger(h.matcher)
	consumer, err := h.stream.OrderedConsumer(context.WithoutCancel(ctx), jetstream.OrderedConsumerConfig{})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	consuming, err := consumer.Consume(func(message jetstream.Msg) {
		if err := h.receive(message.Headers(), message.Data()); err != nil {
			stop(err)
		}
	}, jetstream.PullMaxBytes(16*chunkBytes), jetstream.PullHeartbeat(time.Second))
	if err != nil {
		return err
	}
	for ticks := time.Tick(refresh); await(ctx, ticks); {
		if err := h.advance(false); err != nil || h.options.Nodes > 0 && h.finished() >= h.options.Nodes {
			stop(err)
		}
	}
	consuming.Stop()
	<-consuming.Closed()
	if err = context.Cause(ctx); errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	return errors.Join(err, h.advance(true))
}

// finished counts the nodes, or is 0 while any has not finished.
func (h *Hub) finished() int {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.live > 0 {
		return 0
	}
	return len(h.nodes)
}

// Close discards the packets of a job that has finished, and keeps those of any other for the next hub.
func (h *Hub) Close() (err error) {
	if h.finished() > 0 {
		err = h.jet.DeleteStream(context.Background(), h.address.stream())
	}
	h.shutDown()
	return err
}

func (h *Hub) shutDown() {
	if h.conn != nil {
		h.conn.Close()
	}
	if h.server != nil {
		h.server.Shutdown()
		h.server.WaitForShutdown()
	}
}
