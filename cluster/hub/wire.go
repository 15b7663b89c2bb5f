// Package hub follows one job across nodes as it runs. Tracers send through NATS JetStream, and a hub reads what they sent.
package hub

import (
	"bytes"
	"encoding/gob"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/dmbpf/dmbpf/trace"
)

// Slice is the time that one packet covers. Slices begin at its multiples on the hub's clock.
const Slice = 500 * time.Millisecond

const (
	// protocol changes whenever a hub would misread the packets of another version.
	protocol = 1
	// chunkBytes is half of what a NATS server takes in one message by default.
	chunkBytes = 512 << 10
	// maxPacketBytes bounds a packet, compressed or not.
	maxPacketBytes = 256 << 20

	senderHeader = "Dmbpf-Sender"
	// chunkHeader holds a packet's number, the chunk's place in it, and how many it has.
	chunkHeader = "Dmbpf-Chunk"
	chunkFormat = "%d %d %d"
)

// A packet is one slice of a node's history, in the node's own IDs and times.
type packet struct {
	Protocol int
	Host     string
	// The tracer began at Start. The slice ends at Until, which is End on the hub's clock, give or take Doubt.
	Start, Until, End, Doubt int64
	// Ahead is how far the node's wall clock is ahead of the hub's.
	Ahead int64
	// Whole says that Rows has the whole catalog, not only what is new. Last says that no packet follows.
	Whole, Last bool
	// Before counts the events of all packets before it.
	Before int64
	// Sums stand for all of the slice's events.
	Sums []trace.Sum
	// Rows has the other tables, and for findings the single events that end before Cut.
	Rows trace.Batch
	Cut  int64
}

// A pong answers a tracer that asks for the time.
type pong struct {
	Time int64 `json:"time"`
	// Quota is how many single events a packet may hold.
	Quota int `json:"quota"`
	// Known says that the hub has the tracer's catalog.
	Known bool `json:"known"`
}

// A span asks a tracer for the events that overlap it.
type span struct{ From, To int64 }

// The options are constant and valid, so neither fails.
var (
	compressor, _   = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	decompressor, _ = zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxPacketBytes))
)

func encode(value any) ([]byte, error) {
	var plain bytes.Buffer
	err := gob.NewEncoder(&plain).Encode(value)
	return compressor.EncodeAll(plain.Bytes(), nil), err
}

func decode(data []byte, value any) error {
	plain, err := decompressor.DecodeAll(data, nil)
	if err != nil {
		return err
	}
	return gob.NewDecoder(bytes.NewReader(plain)).Decode(value)
}
