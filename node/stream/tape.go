package stream

import (
	"bytes"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// Constant options cannot be wrong.
var (
	packer = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(segmentBytes))
		return encoder
	})
	unpacker = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil)
		return decoder
	})
)

func (f Frame) unpack() ([]byte, error) {
	if !f.Packed {
		return f.Data, nil
	}
	return unpacker().DecodeAll(f.Data, nil)
}

// A Tape keeps the latest segments of a stream in memory.
type Tape struct {
	// segments has one frame for each. All but the last are packed.
	segments []Frame
	bytes    int
}

// Add takes the next frame.
func (t *Tape) Add(frame Frame) {
	if frame.Since != 0 {
		t.Pack()
		t.segments = append(t.segments, Frame{Since: frame.Since})
	}
	last := &t.segments[len(t.segments)-1]
	last.Data, t.bytes = append(last.Data, frame.Data...), t.bytes+len(frame.Data)
}

// Pack compresses the last segment, which must be complete.
func (t *Tape) Pack() {
	if n := len(t.segments); n > 0 && !t.segments[n-1].Packed {
		last := &t.segments[n-1]
		packed := bytes.Clone(packer().EncodeAll(last.Data, nil))
		t.bytes += len(packed) - len(last.Data)
		last.Data, last.Packed = packed, true
	}
}

// Frames returns what the tape holds now.
func (t *Tape) Frames() []Frame { return slices.Clone(t.segments) }

// Bytes is the memory that it takes.
func (t *Tape) Bytes() int { return t.bytes }

// Since is the time from which it has all rows, or 0 for an empty tape.
func (t *Tape) Since() int64 {
	if len(t.segments) == 0 {
		return 0
	}
	return t.segments[0].Since
}

// CanDrop reports whether it has a complete segment.
func (t *Tape) CanDrop() bool { return len(t.segments) > 0 && t.segments[0].Packed }

// Drop forgets the oldest segment.
func (t *Tape) Drop() {
	t.bytes -= len(t.segments[0].Data)
	t.segments = slices.Delete(t.segments, 0, 1)
}

// DropBefore forgets the segments that are not needed from a time on.
func (t *Tape) DropBefore(time int64) {
	for len(t.segments) > 1 && t.segments[1].Since <= time {
		t.Drop()
	}
}
