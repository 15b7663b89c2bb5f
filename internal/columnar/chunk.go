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

// Scratch is the memory that writing needs. Files that take turns can share it.
type Scratch struct {
	dictionary dictionary
	layout     layout
	values     []int64
	// A page is put together in plain, from pieces that are each encoded in piece.
	plain, piece, compressed []byte
}

// writeChunk writes a column as one data page, after a dictionary if its node
// asks for one. Spark reads these encodings and this page version.
func (f *File) writeChunk(leaf parquet.LeafColumn, cells *Cells, s *Scratch) format.ColumnMetaData {
	kind := leaf.Node.Type().Kind()
	count, levels, present := s.layout.of(cells)
	meta := format.ColumnMetaData{
		Type: format.Type(kind), PathInSchema: leaf.Path, Codec: format.Zstd, NumValues: int64(count),
		Statistics: format.Statistics{NullCount: int64(count - len(present))},
	}
	encoding := format.Plain
	if chosen := leaf.Node.Encoding(); chosen != nil && len(present) > 0 {
		encoding = chosen.Encoding()
	}
	meta.Encoding = []format.Encoding{format.RLE, encoding}
	var values []int64
	if encoding == format.RLEDictionary {
		values = s.dictionary.build(cells)
		s.plain = appendPlain(s.plain[:0], kind, values, cells.Text)
		meta.Encoding, meta.DictionaryPageOffset = append(meta.Encoding, format.Plain), f.offset
		f.writePage(&meta, s, format.PageHeader{
			Type:                 format.DictionaryPage,
			DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(len(values)), Encoding: format.Plain}),
		})
	} else {
		s.values = pick(s.values, cells.Values, present)
		values = s.values
	}
	if kind == parquet.Int64 && len(values) > 0 {
		least, greatest := values[0], values[0]
		for _, value := range values {
			least, greatest = min(least, value), max(greatest, value)
		}
		meta.Statistics.MinValue = binary.LittleEndian.AppendUint64(nil, uint64(least))
		meta.Statistics.MaxValue = binary.LittleEndian.AppendUint64(nil, uint64(greatest))
	}

	s.plain = s.plain[:0]
	if leaf.MaxRepetitionLevel > 0 {
		f.err = errors.Join(f.err, s.appendLevels(cells.Repeated, count))
	}
	if leaf.MaxDefinitionLevel > 0 {
		f.err = errors.Join(f.err, s.appendLevels(levels, count))
	}
	var err error
	switch encoding {
	case format.RLEDictionary:
		s.piece, err = s.dictionary.encodeIndexes(s.piece, present)
	case format.DeltaBinaryPacked:
		s.piece, err = parquet.DeltaBinaryPacked.EncodeInt64(s.piece, values)
	default:
		s.piece = appendPlain(s.piece[:0], kind, values, cells.Text)
	}
	s.plain, f.err = append(s.plain, s.piece...), errors.Join(f.err, err)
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

// appendLevels takes a single level to stand for all count of them.
func (s *Scratch) appendLevels(levels []byte, count int) (err error) {
	if len(levels) == 1 {
		s.piece = appendRun(s.piece[:0], count, levels[0])
	} else {
		s.piece, err = (&rle.Encoding{BitWidth: 1}).EncodeLevels(s.piece, levels)
	}
	s.plain = append(binary.LittleEndian.AppendUint32(s.plain, uint32(len(s.piece))), s.piece...)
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
