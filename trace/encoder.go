package trace

import (
	"bufio"
	"errors"
	"os"
	"slices"

	"github.com/dmbpf/dmbpf/internal/columnar"
)

const (
	// groupRows is the size of a full row group.
	groupRows = 1 << 16
	// A file with less than sealRows is written anew at each save, with the rows
	// that came since. A quiet job then gets neither a file nor a row group a second.
	sealRows = 1 << 14
	// itemsPerRow is how many items of a list take the memory of a row.
	itemsPerRow = 32
)

// An image is the content of one file of a table.
type image struct {
	segment
	data *pieces
	// sealed is false for a file that the next save will replace.
	sealed bool
}

// pieces gathers what is written. One growing slice would take up to three times the memory.
type pieces struct {
	all  [][]byte
	size int
}

func (p *pieces) Write(data []byte) (int, error) {
	p.all, p.size = append(p.all, slices.Clone(data)), p.size+len(data)
	return len(data), nil
}

func (p *pieces) save(file *os.File) error {
	out := bufio.NewWriterSize(file, min(p.size, 1<<20))
	for _, piece := range p.all {
		_, _ = out.Write(piece) // Flush returns the error.
	}
	return out.Flush()
}

// anyEncoder turns the rows of one table into files, in memory.
type anyEncoder interface {
	add(batch *Batch) error
	// take returns the files that changed since the last call, to be saved in that order.
	take() ([]image, error)
	// buffered is the size of the encoded row groups that wait for take.
	buffered() int
}

// A workspace is what the encoders of a recording share.
type workspace struct {
	columnar.Scratch
	Cells     columnar.Cells
	nullKinds nullKinds
	opNames   []string
	picks     []int32
}

// waiting holds the rows that are not encoded yet.
type waiting[T any] interface {
	len() int
	add(rows []T)
	// write appends them to a file, and keeps them.
	write(file *columnar.File) error
	reset()
}

type rowList[T any] struct {
	columns []column[T]
	work    *workspace
	rows    []T
}

func (l *rowList[T]) len() int     { return len(l.rows) }
func (l *rowList[T]) add(rows []T) { l.rows = append(makeRoom(l.rows, len(rows)), rows...) }
func (l *rowList[T]) reset()       { l.rows = l.rows[:0] }

func (l *rowList[T]) write(file *columnar.File) error {
	for rows := range slices.Chunk(l.rows, groupRows) {
		l.work.nullKinds.reset(len(rows))
		if err := file.WriteGroup(len(rows), &l.work.Scratch, func(i int) *columnar.Cells { return l.columns[i].cells(rows, l.work) }); err != nil {
			return err
		}
	}
	return nil
}

// makeRoom grows a list toward the size of a row group. Append grows by a quarter, and each step would touch as much fresh memory again.
func makeRoom[T any](list []T, more int) []T {
	if need := len(list) + more; need > cap(list) {
		return append(make([]T, 0, min(4*need, groupRows)), list...)
	}
	return list
}

type encoder[T any] struct {
	*table[T]
	schema *columnar.Schema

	// file is the one being filled, into output, and number its place in the table.
	file   *columnar.File
	output *pieces
	number int

	// waiting is list, unless the table has a way of its own.
	waiting waiting[T]
	list    rowList[T]
	items   int            // in the lists of its rows
	byKey   map[uint64]int // into its rows
	changed bool
}

func (t *table[T]) newEncoder(schema *columnar.Schema, work *workspace) anyEncoder {
	e := &encoder[T]{table: t, schema: schema, list: rowList[T]{columns: t.stored(), work: work}, byKey: map[uint64]int{}, changed: true}
	if e.waiting = &e.list; t.newWaiting != nil {
		e.waiting = t.newWaiting(t.stored(), work)
	}
	e.startFile()
	return e
}

func (e *encoder[T]) startFile() {
	e.output = new(pieces)
	e.file = e.schema.NewFile(e.output)
}

func (e *encoder[T]) buffered() int { return e.output.size }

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
		n := min(len(rows), groupRows-e.waiting.len())
		e.waiting.add(rows[:n])
		if rows = rows[n:]; e.waiting.len() == groupRows {
			if err := e.waiting.write(e.file); err != nil {
				return err
			}
			e.waiting.reset()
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
			e.list.rows[at] = row
			return
		}
		e.byKey[e.key(&row)] = len(e.list.rows)
	}
	e.list.rows = append(e.list.rows, row)
}

func (e *encoder[T]) take() ([]image, error) {
	if !e.changed {
		return nil, nil
	}
	e.changed = false
	var carried []T
	if e.provisional != nil {
		carried = slices.DeleteFunc(slices.Clone(e.list.rows), func(row T) bool { return !e.provisional(&row) })
	}
	if int(e.file.Rows())+e.waiting.len()-len(carried)+e.items/itemsPerRow < sealRows {
		open, err := e.finishFile()
		return []image{open}, err
	}

	// Provisional rows move on to the next file, so that each key stays in one file only.
	if e.provisional != nil {
		e.list.rows = slices.DeleteFunc(e.list.rows, func(row T) bool { return e.provisional(&row) })
	}
	full, err := e.finishFile()
	full.sealed = true
	e.number++
	e.waiting.reset()
	e.items = 0
	clear(e.byKey)
	if err != nil || e.provisional == nil {
		return []image{full}, err
	}
	for _, row := range carried {
		e.put(row)
	}
	next, err := e.finishFile()
	return []image{next, full}, err
}

func (e *encoder[T]) finishFile() (image, error) {
	defer e.startFile()
	err := errors.Join(e.waiting.write(e.file), e.file.Close())
	return image{data: e.output, segment: segment{
		first: e.number, last: e.number, groups: e.file.Groups(), rows: e.file.Rows(), bytes: int64(e.output.size),
	}}, err
}
