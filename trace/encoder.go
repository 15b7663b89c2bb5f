package trace

import (
	"bytes"
	"slices"

	"github.com/parquet-go/parquet-go"
)

const (
	// groupRows is the size of a full row group.
	groupRows = 1 << 16
	// A file with less than sealRows is written anew at each save, with the rows
	// that came since. A quiet job then gets neither a file nor a row group a second.
	sealRows = 1 << 14
	// itemsPerRow is how many items of a list take the memory of a row.
	itemsPerRow = 32
	// chunkRows keeps the rows in the processor's cache while each column visits them.
	chunkRows = 256
)

// An image is the content of one file of a table.
type image struct {
	segment
	data []byte
	// sealed is false for a file that the next save will replace.
	sealed bool
}

// anyEncoder turns the rows of one table into files, in memory.
type anyEncoder interface {
	add(batch *Batch) error
	// take returns the files that changed since the last call, to be saved in that order.
	take() ([]image, error)
	// buffered is the size of the encoded row groups that wait for take.
	buffered() int
}

type encoder[T any] struct {
	*table[T]
	columns []column[T]
	shared  *rowContext
	writer  *parquet.Writer
	output  *bytes.Buffer

	// file is the one being filled. It counts only what is encoded.
	file    segment
	pending []T
	items   int            // in the lists of pending
	byKey   map[uint64]int // into pending
	changed bool

	order  seriesOrder
	chunk  []T
	values []parquet.Value
}

func (t *table[T]) newEncoder(shared *rowContext) anyEncoder {
	output := new(bytes.Buffer)
	return &encoder[T]{
		table: t, columns: t.stored(), shared: shared, writer: t.newWriter(output), output: output,
		byKey: map[uint64]int{}, changed: true, values: make([]parquet.Value, chunkRows),
	}
}

func (e *encoder[T]) buffered() int { return e.output.Len() }

func (e *encoder[T]) add(batch *Batch) error {
	rows := *e.rows(batch)
	e.changed = e.changed || len(rows) > 0
	if !e.timed() {
		for i := range rows {
			e.put(rows[i])
		}
		return nil
	}
	for len(rows) > 0 {
		n := min(len(rows), groupRows-len(e.pending))
		e.pending, rows = append(e.pending, rows[:n]...), rows[n:]
		if len(e.pending) == groupRows {
			if err := e.encodeGroup(e.pending); err != nil {
				return err
			}
			e.pending = e.pending[:0]
		}
	}
	return nil
}

func (e *encoder[T]) put(row T) {
	if e.detach != nil {
		e.items += e.detach(&row)
	}
	if e.key != nil {
		if at, ok := e.byKey[e.key(&row)]; ok {
			e.pending[at] = row
			return
		}
		e.byKey[e.key(&row)] = len(e.pending)
	}
	e.pending = append(e.pending, row)
}

func (e *encoder[T]) take() ([]image, error) {
	if !e.changed {
		return nil, nil
	}
	e.changed = false
	var carried []T
	if e.provisional != nil {
		carried = slices.DeleteFunc(slices.Clone(e.pending), func(row T) bool { return !e.provisional(&row) })
	}
	if int(e.file.rows)+len(e.pending)-len(carried)+e.items/itemsPerRow < sealRows {
		open, err := e.finishFile(e.pending)
		return []image{open}, err
	}

	// Provisional rows move on to the next file, so that each key stays in one file only.
	if len(carried) > 0 {
		e.pending = slices.DeleteFunc(e.pending, func(row T) bool { return e.provisional(&row) })
	}
	full, err := e.finishFile(e.pending)
	full.sealed = true
	e.file = segment{first: full.first + 1, last: full.first + 1}
	e.pending, e.items = e.pending[:0], 0
	clear(e.byKey)
	if err != nil || len(carried) == 0 {
		return []image{full}, err
	}
	for _, row := range carried {
		e.put(row)
	}
	next, err := e.finishFile(e.pending)
	return []image{next, full}, err
}

func (e *encoder[T]) finishFile(rows []T) (image, error) {
	if err := e.encodeGroup(rows); err != nil {
		return image{}, err
	}
	if err := e.writer.Close(); err != nil {
		return image{}, err
	}
	done := image{segment: e.file, data: e.output.Bytes()}
	done.bytes = int64(len(done.data))
	e.file.rows, e.file.groups = 0, 0
	*e.output = bytes.Buffer{}
	e.writer.Reset(e.output)
	return done, nil
}

func (e *encoder[T]) encodeGroup(rows []T) error {
	if len(rows) == 0 {
		return nil
	}
	var order []int32
	if e.series != nil {
		order = e.order.of(len(rows), func(i int) uint64 { return e.series(&rows[i]) })
	}
	writers := e.writer.ColumnWriters()
	for at := 0; at < len(rows); at += chunkRows {
		chunk := rows[at:min(at+chunkRows, len(rows))]
		if order != nil {
			e.chunk = e.chunk[:0]
			for _, i := range order[at : at+len(chunk)] {
				e.chunk = append(e.chunk, rows[i])
			}
			chunk = e.chunk
		}
		e.shared.clearNullKinds(len(chunk))
		for i, c := range e.columns {
			if _, err := writers[i].WriteRowValues(c.encode(chunk, e.values[:len(chunk)], e.shared)); err != nil {
				return err
			}
		}
	}
	e.file.rows += int64(len(rows))
	e.file.groups++
	return e.writer.Flush()
}
