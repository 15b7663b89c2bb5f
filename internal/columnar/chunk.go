package columnar

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// The fastest level leaves noise such as timestamps uncoded unless told otherwise.
// NewWriter fails only for invalid options.
var compressor, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true),
	zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<19), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true))

// Cells holds one column of a row group.
type Cells struct {
	// Values starts with a place for each row, and ends up without the NULLs. It
	// holds integers, the bits of doubles, 0 and 1 for booleans, or keys for Text.
	Values []int64
	// Defined is 0 for each NULL or empty list and 1 for each value. Left empty, it means no NULLs.
	Defined []byte
	// Repeated is, for a list, 0 where a row begins and 1 where it goes on.
	Repeated []byte
	// Text returns the string that a value stands for.
	Text func(key int64) string
}

func (c *Cells) reset(rows int) {
	*c = Cells{Values: resize(c.Values, rows), Defined: c.Defined[:0], Repeated: c.Repeated[:0]}
}

// Nullify turns the values from low to high into NULLs.
func (c *Cells) Nullify(low, high int64) {
	if constant(c.Values) {
		if low <= c.Values[0] && c.Values[0] <= high {
			c.Defined = resize(c.Defined, len(c.Values))
			clear(c.Defined)
			c.Values = c.Values[:0]
		}
		return
	}
	values, defined, kept := c.Values, resize(c.Defined, len(c.Values)), 0
	for i, value := range values {
		var level byte
		if uint64(value-low) > uint64(high-low) {
			level = 1
		}
		values[kept], defined[i] = value, level
		kept += int(level)
	}
	c.Values, c.Defined = values[:kept], defined
}

// Scratch is the memory that writing needs. Files that take turns can share it.
type Scratch struct {
	Cells      Cells
	dictionary dictionary
	// A page is put together in plain, from pieces that are each encoded in piece.
	plain, piece, compressed []byte
}

// writeChunk writes a column as one data page, after a dictionary if its node
// asks for one. Spark reads these encodings and this page version.
func (f *File) writeChunk(leaf parquet.LeafColumn, s *Scratch) format.ColumnMetaData {
	cells, kind := &s.Cells, leaf.Node.Type().Kind()
	count := max(len(cells.Values), len(cells.Defined))
	meta := format.ColumnMetaData{
		Type: format.Type(kind), PathInSchema: leaf.Path, Codec: format.Zstd, NumValues: int64(count),
		Statistics: format.Statistics{NullCount: int64(count - len(cells.Values))},
	}
	encoding, distinct := format.Plain, cells.Values
	if chosen := leaf.Node.Encoding(); chosen != nil && len(cells.Values) > 0 {
		encoding = chosen.Encoding()
	}
	meta.Encoding = []format.Encoding{format.RLE, encoding}
	if encoding == format.RLEDictionary {
		distinct = s.dictionary.build(cells.Values)
		s.plain = appendPlain(s.plain[:0], kind, distinct, cells.Text)
		meta.Encoding, meta.DictionaryPageOffset = append(meta.Encoding, format.Plain), f.offset
		f.writePage(&meta, s, format.PageHeader{
			Type:                 format.DictionaryPage,
			DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(len(distinct)), Encoding: format.Plain}),
		})
	}
	if kind == parquet.Int64 && len(distinct) > 0 {
		meta.Statistics.MinValue = binary.LittleEndian.AppendUint64(nil, uint64(slices.Min(distinct)))
		meta.Statistics.MaxValue = binary.LittleEndian.AppendUint64(nil, uint64(slices.Max(distinct)))
	}

	s.plain = s.plain[:0]
	if leaf.MaxRepetitionLevel > 0 {
		f.err = errors.Join(f.err, s.appendLevels(cells.Repeated, count))
	}
	if leaf.MaxDefinitionLevel > 0 {
		f.err = errors.Join(f.err, s.appendLevels(cells.Defined, count))
	}
	f.err = errors.Join(f.err, s.appendValues(encoding, kind))
	meta.DataPageOffset = f.offset
	f.writePage(&meta, s, format.PageHeader{
		Type: format.DataPage,
		DataPageHeader: thrift.New(format.DataPageHeader{
			NumValues: int32(count), Encoding: encoding, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
			Statistics: format.Statistics{NullCount: meta.Statistics.NullCount},
		}),
	})
	return meta
}

func (f *File) writePage(meta *format.ColumnMetaData, s *Scratch, header format.PageHeader) {
	s.compressed = compressor.EncodeAll(s.plain, s.compressed[:0])
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(s.plain)), int32(len(s.compressed))
	header.CRC = int32(crc32.ChecksumIEEE(s.compressed))
	head := f.marshal(&header)
	f.write(head)
	f.write(s.compressed)
	meta.TotalUncompressedSize += int64(len(head) + len(s.plain))
	meta.TotalCompressedSize += int64(len(head) + len(s.compressed))
}

// appendLevels takes no levels to mean that all count of them are 1.
func (s *Scratch) appendLevels(levels []byte, count int) (err error) {
	if len(levels) == 0 {
		s.piece = appendRun(s.piece[:0], count, 1)
	} else {
		s.piece, err = (&rle.Encoding{BitWidth: 1}).EncodeLevels(s.piece, levels)
	}
	s.plain = append(binary.LittleEndian.AppendUint32(s.plain, uint32(len(s.piece))), s.piece...)
	return err
}

func (s *Scratch) appendValues(encoding format.Encoding, kind parquet.Kind) (err error) {
	switch encoding {
	case format.RLEDictionary:
		s.piece, err = s.dictionary.encodeIndexes(s.piece, len(s.Cells.Values))
	case format.DeltaBinaryPacked:
		s.piece, err = parquet.DeltaBinaryPacked.EncodeInt64(s.piece, s.Cells.Values)
	default:
		s.piece = appendPlain(s.piece[:0], kind, s.Cells.Values, s.Cells.Text)
	}
	s.plain = append(s.plain, s.piece...)
	return err
}

func appendPlain(out []byte, kind parquet.Kind, values []int64, text func(int64) string) []byte {
	switch kind {
	case parquet.Boolean:
		for eight := range slices.Chunk(values, 8) {
			var bits byte
			for i, value := range eight {
				bits |= byte(value) << (i & 7)
			}
			out = append(out, bits)
		}
	case parquet.ByteArray:
		for _, key := range values {
			s := text(key)
			out = append(binary.LittleEndian.AppendUint32(out, uint32(len(s))), s...)
		}
	default:
		for _, value := range values {
			out = binary.LittleEndian.AppendUint64(out, uint64(value))
		}
	}
	return out
}

// appendRun encodes count equal values of up to 8 bits in Parquet's run-length form.
func appendRun(out []byte, count int, value byte) []byte {
	return append(binary.AppendUvarint(out, uint64(count)<<1), value)
}

func resize[T any](s []T, length int) []T { return slices.Grow(s[:0], length)[:length] }
