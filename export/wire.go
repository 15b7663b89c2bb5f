package export

import (
	"encoding/binary"
	"io"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/dmbpf/dmbpf/ui/term"
)

// Fields and values of Perfetto's protos/perfetto/trace/perfetto_trace.proto, by message.
const (
	tracePacket = 1

	packetTimestamp, packetSequence, packetEvent, packetInterned, packetFlags, packetTrack = 8, 10, 11, 12, 13, 60
	stateCleared, needsState                                                               = 1, 2

	trackUUID, trackName, trackParent, trackCounter, trackChildOrdering, trackOrder = 1, 2, 5, 8, 11, 12
	explicitOrdering                                                                = 3
	counterUnitName                                                                 = 6

	eventCategory, eventArgument, eventType, eventName, eventTrack = 3, 4, 9, 10, 11
	eventValue, eventFlow, eventFlowEnd                            = 44, 47, 48
	sliceBegin, sliceEnd, instant, counterValue                    = 1, 2, 3, 4

	argumentName, argumentInt, argumentPointer, argumentText = 1, 4, 7, 17

	internedCategories, internedNames, internedArguments, internedTexts = 1, 2, 3, 29
	internedID, internedText                                            = 1, 2
)

// A message is a protocol buffer in the making.
type message []byte

// tag and the others use binary's varints, which are protowire's but small enough to be inlined.
func (m *message) tag(field protowire.Number, kind protowire.Type) []byte {
	return binary.AppendUvarint(*m, protowire.EncodeTag(field, kind))
}

func (m *message) varint(field protowire.Number, value uint64) {
	*m = binary.AppendUvarint(m.tag(field, protowire.VarintType), value)
}

func (m *message) fixed(field protowire.Number, value uint64) {
	*m = protowire.AppendFixed64(m.tag(field, protowire.Fixed64Type), value)
}

func (m *message) bytes(field protowire.Number, value []byte) {
	*m = append(binary.AppendUvarint(m.tag(field, protowire.BytesType), uint64(len(value))), value...)
}

func (m *message) text(field protowire.Number, value string) {
	m.bytes(field, []byte(term.Clean(value)))
}

// A track is the UUID of one of a trace's rows, or 0 for their root.
type track uint64

// A sequence writes the packets of a Perfetto trace. Perfetto sorts them by time and keeps the order of equals.
type sequence struct {
	out    io.Writer
	origin int64
	tracks track
	// ids numbers the texts of each interned field.
	ids [internedTexts + 1]map[string]uint64
	// An event's fields gather in event until emit, and the texts that are new with it in interned.
	event, interned, packet, scratch, written message
	begun                                     bool
}

func (s *sequence) intern(field protowire.Number, text string) uint64 {
	id, known := s.ids[field][text]
	if known {
		return id
	}
	if s.ids[field] == nil {
		s.ids[field] = map[string]uint64{}
	}
	id = uint64(len(s.ids[field]) + 1)
	s.ids[field][text] = id
	var entry message
	entry.varint(internedID, id)
	entry.text(internedText, text)
	s.interned.bytes(field, entry)
	return id
}

func (s *sequence) name(category, name string) {
	s.event.varint(eventCategory, s.intern(internedCategories, category))
	s.event.varint(eventName, s.intern(internedNames, name))
}

func (s *sequence) argument(name string, kind protowire.Number, value uint64) {
	s.scratch = s.scratch[:0]
	s.scratch.varint(argumentName, s.intern(internedArguments, name))
	s.scratch.varint(kind, value)
	s.event.bytes(eventArgument, s.scratch)
}

func (s *sequence) integer(name string, value int64) { s.argument(name, argumentInt, uint64(value)) }

func (s *sequence) word(name, value string) {
	s.argument(name, argumentText, s.intern(internedTexts, value))
}

func (s *sequence) count(on track, time int64, value float64) {
	s.event.fixed(eventValue, math.Float64bits(value))
	s.emit(counterValue, on, time)
}

// emit ends an event.
func (s *sequence) emit(kind uint64, on track, time int64) {
	s.event.varint(eventType, kind)
	s.event.varint(eventTrack, uint64(on))
	s.packet.varint(packetTimestamp, uint64(max(time-s.origin, 0)))
	s.packet.bytes(packetEvent, s.event)
	if len(s.interned) > 0 {
		s.packet.bytes(packetInterned, s.interned)
	}
	s.event, s.interned = s.event[:0], s.interned[:0]
	s.endPacket()
}

// newTrack makes a row among its parent's, which stand by their order. With a unit it is a counter.
func (s *sequence) newTrack(parent track, order int, name, unit string) track {
	s.tracks++
	var descriptor, counter message
	descriptor.varint(trackUUID, uint64(s.tracks))
	descriptor.text(trackName, name)
	descriptor.varint(trackOrder, uint64(order))
	if parent != 0 {
		descriptor.varint(trackParent, uint64(parent))
	}
	if unit == "" {
		descriptor.varint(trackChildOrdering, explicitOrdering)
	} else {
		counter.text(counterUnitName, unit)
		descriptor.bytes(trackCounter, counter)
	}
	s.packet.bytes(packetTrack, descriptor)
	s.endPacket()
	return s.tracks
}

func (s *sequence) endPacket() {
	s.packet.varint(packetSequence, 1)
	if s.begun {
		s.packet.varint(packetFlags, needsState)
	} else {
		s.packet.varint(packetFlags, stateCleared)
	}
	s.written.bytes(tracePacket, s.packet)
	s.packet, s.begun = s.packet[:0], true
}

func (s *sequence) flush() error {
	_, err := s.out.Write(s.written)
	s.written = s.written[:0]
	return err
}
