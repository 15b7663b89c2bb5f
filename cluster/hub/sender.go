package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/dmbpf/dmbpf/trace"
)

const (
	// maxWaitingBytes of packets wait for the hub. Past that the oldest go, and the hub counts their events as lost.
	maxWaitingBytes = 64 << 20
	// answerTime is how long one message waits for its answer, and farewell how long a finished tracer waits for the hub.
	answerTime = 2 * time.Second
	farewell   = 15 * time.Second
	// A tracer says so once the hub has taken nothing for quietTime.
	quietTime = 5 * time.Second
)

// SenderOptions describe a tracer.
type SenderOptions struct {
	Info trace.Info
	// Now reads the clock of its history.
	Now func() int64
	// Recording is the folder from which it answers for detail, or empty.
	Recording string
	Notify    func(format string, args ...any)
}

// A Sender is the [trace.Sink] that takes a node's history to a hub. It never waits for the network, and never fails.
type Sender struct {
	SenderOptions
	address Address
	id      string
	conn    *nats.Conn
	stream  jetstream.JetStream

	stop       context.CancelFunc
	background sync.WaitGroup
	// packed and queued wake the next stage, and delivered is closed once the last packet has been taken.
	packed, queued, delivered chan struct{}

	mutex        sync.Mutex
	packer       *packer
	waiting      []parcel
	waitingBytes int
	// trouble is why the last try to connect failed.
	trouble error
}

// A parcel is an encoded packet.
type parcel struct {
	number int64
	data   []byte
	last   bool
}

// Dial starts a sender. The hub need not be up yet.
func Dial(address Address, key Key, options SenderOptions) (_ *Sender, err error) {
	s := &Sender{
		SenderOptions: options, address: address, id: rand.Text(), packer: newPacker(options.Info),
		packed: make(chan struct{}, 1), queued: make(chan struct{}, 1), delivered: make(chan struct{}),
	}
	s.conn, err = address.connect(key, nats.RetryOnFailedConnect(true), nats.ReconnectErrHandler(func(_ *nats.Conn, err error) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.trouble = err
	}))
	if err != nil {
		return nil, fmt.Errorf("connecting to the hub at %s: %w", address, err)
	}
	if s.stream, err = jetstream.New(s.conn); err == nil {
		_, err = s.conn.Subscribe(address.subject("detail", s.id), s.answer)
	}
	if err != nil {
		s.conn.Close()
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.askTime(ctx)
	s.background.Go(func() { s.keepTime(ctx) })
	s.background.Go(func() { s.encodePackets(ctx) })
	s.background.Go(func() { s.deliverParcels(ctx) })
	return s, nil
}

// Add takes the next batch.
func (s *Sender) Add(batch *trace.Batch) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.packer.add(batch); len(s.packer.done) > 0 {
		wake(s.packed)
	}
	return nil
}

// Close waits a little for the hub to take the rest, and says so if it does not.
func (s *Sender) Close() {
	s.mutex.Lock()
	s.packer.finish()
	s.mutex.Unlock()
	wake(s.packed)
	select {
	case <-s.delivered:
	case <-time.After(farewell):
		s.Notify("the hub at %s did not take the end of this node's trace, and shows the node as stale", s.address)
	}
	s.stop()
	s.conn.Close()
	s.background.Wait()
}

func wake(stage chan struct{}) {
	select {
	case stage <- struct{}{}:
	default:
	}
}

// await is false once ctx has ended.
func await[T any](ctx context.Context, signal <-chan T) bool {
	select {
	case <-signal:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *Sender) keepTime(ctx context.Context) {
	for ticks := time.Tick(Slice); await(ctx, ticks); {
		s.askTime(ctx)
	}
}

// askTime leaves the last reading to age if there is no answer.
func (s *Sender) askTime(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	asked := s.Now()
	reply, err := s.conn.RequestWithContext(ctx, s.address.subject("time"), []byte(s.id))
	answered := s.Now()
	var answer pong
	if err == nil && json.Unmarshal(reply.Data, &answer) == nil {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.packer.hear(answer, asked, answered)
	}
}

func (s *Sender) encodePackets(ctx context.Context) {
	for number := int64(0); await(ctx, s.packed); {
		s.mutex.Lock()
		packets := s.packer.done
		s.packer.done = nil
		s.mutex.Unlock()
		for i := range packets {
			number++
			data, err := encode(&packets[i])
			if err != nil {
				s.Notify("a part of the trace could not be sent to the hub: %v", err)
				continue
			}
			s.mutex.Lock()
			s.waiting, s.waitingBytes = append(s.waiting, parcel{number, data, packets[i].Last}), s.waitingBytes+len(data)
			for s.waitingBytes > maxWaitingBytes && len(s.waiting) > 1 {
				s.takeOldest()
			}
			s.mutex.Unlock()
			wake(s.queued)
		}
	}
}

func (s *Sender) takeOldest() (oldest parcel) {
	if len(s.waiting) > 0 {
		oldest, s.waiting[0], s.waiting = s.waiting[0], parcel{}, s.waiting[1:]
		s.waitingBytes -= len(oldest.data)
	}
	return oldest
}

// deliverParcels has one chunk under way at a time, which keeps them in order.
func (s *Sender) deliverParcels(ctx context.Context) {
	for await(ctx, s.queued) {
		s.mutex.Lock()
		p := s.takeOldest()
		if len(s.waiting) > 0 {
			wake(s.queued)
		}
		s.mutex.Unlock()
		chunks := slices.Collect(slices.Chunk(p.data, chunkBytes))
		for i, chunk := range chunks {
			header := nats.Header{senderHeader: {s.id}, chunkHeader: {fmt.Sprintf(chunkFormat, p.number, i, len(chunks))}}
			if !s.deliver(ctx, &nats.Msg{Subject: s.address.subject("packets"), Header: header, Data: chunk}) {
				return
			}
		}
		if p.last {
			close(s.delivered)
		}
	}
}

// deliver tries until the server has stored a message. The hub passes over one that was stored twice.
func (s *Sender) deliver(ctx context.Context, message *nats.Msg) bool {
	for began, told := time.Now(), false; ; {
		try, cancel := context.WithTimeout(ctx, answerTime)
		_, err := s.stream.PublishMsg(try, message)
		cancel()
		switch {
		case err == nil:
			if told {
				s.Notify("the hub at %s answers again", s.address)
			}
			return true
		case !told && time.Since(began) > quietTime:
			told = true
			s.Notify("the hub at %s does not answer (%v); tracing goes on, and it will be caught up. Check that it runs there, with the same key",
				s.address, s.cause(err))
		}
		if !await(ctx, time.After(Slice/2)) {
			return false
		}
	}
}

func (s *Sender) cause(err error) error {
	if s.conn.IsConnected() {
		return err
	}
	last := s.conn.LastError()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return cmp.Or(last, s.trouble, errors.New("no connection"))
}
