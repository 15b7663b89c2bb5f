// Package columnar writes Parquet files a whole column at a time.
//
// The writer of parquet-go takes each value through several layers, which for
// a row of 25 columns costs several times all that the tracer may spend on an
// event. This package joins that library's encodings and structures directly.
package columnar

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	magic = "PAR1"
	// Parquet has checksums for pages but none for the footer. One goes just
	// before it, after this mark, where other readers do not look.
	checksumMark = "dmbpfCRC"
)

// A Schema is the columns of a file.
type Schema struct {
	empty  format.FileMetaData
	leaves []parquet.LeafColumn
}

// A Field is a column of 64-bit integers, doubles, booleans or strings, which may be optional or a list.
type Field struct {
	Name string
	Node parquet.Node
}

// An orderedGroup keeps its fields in the order given; a plain group sorts them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

// NewSchema lets the library describe the fields, in the footer of an empty file.
func NewSchema(name string, fields []Field) (*Schema, error) {
	root := orderedGroup{Group: parquet.Group{}}
	for _, field := range fields {
		root.Group[field.Name] = field.Node
		root.fields = append(root.fields, parquet.Group{field.Name: field.Node}.Fields()...)
	}
	schema := parquet.NewSchema(name, root)
	var empty bytes.Buffer
	if err := parquet.NewWriter(&empty, schema, parquet.PageBufferSize(1)).Close(); err != nil {
		return nil, err
	}
	parsed, err := parquet.OpenFile(bytes.NewReader(empty.Bytes()), int64(empty.Len()))
	if err != nil {
		return nil, err
	}
	s := &Schema{empty: *parsed.Metadata()}
	for _, path := range schema.Columns() {
		leaf, _ := schema.Lookup(path...)
		leaf.Path = path // Lookup gives only its last name.
		s.leaves = append(s.leaves, leaf)
	}
	return s, nil
}

// A File is being written. After an error it writes nothing more, and Close returns the error.
type File struct {
	schema *Schema
	out    io.Writer
	offset int64
	footer format.FileMetaData
	err    error
}

// NewFile starts a file.
func (s *Schema) NewFile(out io.Writer) *File {
	f := &File{schema: s, out: out, footer: s.empty}
	f.write([]byte(magic))
	return f
}

// Rows counts what has been written.
func (f *File) Rows() int64 { return f.footer.NumRows }

// Groups counts the row groups that have been written.
func (f *File) Groups() int { return len(f.footer.RowGroups) }

func (f *File) write(data []byte) {
	if f.err == nil {
		_, f.err = f.out.Write(data)
		f.offset += int64(len(data))
	}
}

func (f *File) marshal(structure any) []byte {
	data, err := thrift.Marshal(new(thrift.CompactProtocol), structure)
	f.err = errors.Join(f.err, err)
	return data
}

// WriteGroup writes a row group. It asks for the cells of each column in turn.
func (f *File) WriteGroup(rows int, scratch *Scratch, cells func(column int) *Cells) error {
	group := format.RowGroup{NumRows: int64(rows), FileOffset: f.offset, Columns: make([]format.ColumnChunk, len(f.schema.leaves))}
	for i, leaf := range f.schema.leaves {
		group.Columns[i].MetaData = f.writeChunk(leaf, cells(i), scratch)
		group.TotalByteSize += group.Columns[i].MetaData.TotalUncompressedSize
	}
	group.TotalCompressedSize = f.offset - group.FileOffset
	f.addGroup(group)
	return f.err
}

func (f *File) addGroup(group format.RowGroup) {
	group.Ordinal = int16(f.Groups())
	f.footer.RowGroups = append(f.footer.RowGroups, group)
	f.footer.NumRows += group.NumRows
}

// CopyGroups appends the row groups of a file that this package wrote with the same schema, without decoding them.
func (f *File) CopyGroups(source *parquet.File) error {
	for _, group := range source.Metadata().RowGroups {
		if f.err != nil {
			break
		}
		_, f.err = io.CopyN(f.out, io.NewSectionReader(source, group.FileOffset, group.TotalCompressedSize), group.TotalCompressedSize)
		shift := f.offset - group.FileOffset
		f.offset += group.TotalCompressedSize
		group.FileOffset += shift
		for i := range group.Columns {
			chunk := &group.Columns[i].MetaData
			chunk.DataPageOffset += shift
			if chunk.DictionaryPageOffset != 0 {
				chunk.DictionaryPageOffset += shift
			}
		}
		f.addGroup(group)
	}
	return f.err
}

// Close writes the footer.
func (f *File) Close() error {
	footer := f.marshal(&f.footer)
	f.write(binary.LittleEndian.AppendUint32([]byte(checksumMark), crc32.ChecksumIEEE(footer)))
	f.write(footer)
	f.write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), magic...))
	return f.err
}

// Open parses any Parquet file, after checking its footer if this package wrote it.
func Open(source io.ReaderAt, size int64) (*parquet.File, error) {
	var trailer [4 + len(magic)]byte
	if _, err := source.ReadAt(trailer[:], size-int64(len(trailer))); err != nil || string(trailer[4:]) != magic {
		return nil, errors.New("it does not end as a Parquet file does")
	}
	length := int64(binary.LittleEndian.Uint32(trailer[:]))
	start := size - int64(len(trailer)) - length
	var checksum [len(checksumMark) + 4]byte
	if _, err := source.ReadAt(checksum[:], start-int64(len(checksum))); err != nil {
		return nil, errors.New("its footer is longer than itself")
	}
	if stored, ours := bytes.CutPrefix(checksum[:], []byte(checksumMark)); ours {
		hash := crc32.NewIEEE()
		if _, err := io.Copy(hash, io.NewSectionReader(source, start, length)); err != nil {
			return nil, err
		}
		if hash.Sum32() != binary.LittleEndian.Uint32(stored) {
			return nil, errors.New("its footer has the wrong checksum")
		}
	}
	return parquet.OpenFile(source, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(32<<10))
}
