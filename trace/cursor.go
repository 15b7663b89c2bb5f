package trace

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/dmbpf/dmbpf/internal/columnar"
	"github.com/dmbpf/dmbpf/internal/timesort"
)

// maxGroupRows keeps a damaged count from exhausting memory.
const maxGroupRows = 1 << 22

// anyCursor reads the rows of one table, a row group at a time.
type anyCursor interface {
	// peek returns the end of the row that is skip rows ahead, or of the last
	// that is loaded. It is not ok when no row is left.
	peek(skip int) (end int64, ok bool, err error)
	// take moves the loaded rows that end no later than until into the batch.
	take(batch *Batch, until int64)
}

type cursor[T any] struct {
	*table[T]
	from, to int64
	// files[0] is the one that groups come from, once parsed is set.
	files  []*tableFile
	parsed bool
	groups []parquet.RowGroup

	loaded    []T
	order     timesort.Sorter
	taken     int
	nullKinds nullKinds
	values    []parquet.Value
	integers  [cachedRows]int64
}

func (t *table[T]) newCursor(files []*tableFile, from, to int64) anyCursor {
	if t.timed() {
		files = slices.DeleteFunc(slices.Clone(files), func(f *tableFile) bool { return f.end < from || f.start > to })
	}
	return &cursor[T]{table: t, files: files, from: from, to: to}
}

func (c *cursor[T]) peek(skip int) (int64, bool, error) {
	for c.taken == len(c.order.Keys) {
		if len(c.files) == 0 {
			return 0, false, nil
		}
		if err := c.files[0].guard(c.advance); err != nil {
			return 0, false, err
		}
	}
	return c.order.Keys[min(c.taken+skip, len(c.order.Keys)-1)].Time, true, nil
}

func (c *cursor[T]) take(batch *Batch, until int64) {
	rows := c.rows(batch)
	for ; c.taken < len(c.order.Keys) && c.order.Keys[c.taken].Time <= until; c.taken++ {
		*rows = append(*rows, c.loaded[c.order.Keys[c.taken].Row])
	}
}

// advance takes one step: into a file, over a row group, or out of the file.
func (c *cursor[T]) advance() error {
	if !c.parsed {
		content, err := c.files[0].parse()
		if err == nil {
			c.groups, c.parsed = content.RowGroups(), true
		}
		return err
	}
	if len(c.groups) == 0 {
		c.files, c.parsed = c.files[1:], false
		return nil
	}
	group := c.groups[0]
	c.groups = c.groups[1:]
	if start, end := groupSpan(group); c.timed() && (end < c.from || start > c.to) {
		return nil
	}
	if err := c.load(group); err != nil {
		return err
	}
	c.order.Keys, c.taken = c.order.Keys[:0], 0
	for i := range c.loaded {
		if !c.timed() {
			c.order.Keys = append(c.order.Keys, timesort.Key{Time: math.MinInt64, Row: i})
		} else if start, end := c.span(&c.loaded[i]); end >= c.from && start <= c.to {
			c.order.Keys = append(c.order.Keys, timesort.Key{Time: end, Row: i})
		}
	}
	c.order.Sort()
	return nil
}

func (c *cursor[T]) load(group parquet.RowGroup) error {
	rows := int(group.NumRows())
	if rows > maxGroupRows {
		return fmt.Errorf("a row group claims %d rows", rows)
	}
	c.loaded = append(c.loaded[:0], make([]T, rows)...)
	c.nullKinds.reset(rows)
	var readers []*columnReader[T]
	for _, col := range append([]column[T]{nullKindsColumn[T]()}, c.columns...) {
		if chunk := columnChunk(group, col.name); chunk != nil && (col.decode != nil || col.decodeIntegers != nil) {
			reader := &columnReader[T]{column: col, pages: chunk.Pages()}
			defer reader.close()
			readers = append(readers, reader)
		}
	}
	for until := 0; until < rows; {
		until = min(until+cachedRows, rows)
		for _, reader := range readers {
			if err := c.loadColumn(reader, until); err != nil {
				return fmt.Errorf("column %s: %w", reader.name, err)
			}
		}
	}
	return nil
}

// cachedRows stay in the processor's cache while each column in turn is decoded into them.
const cachedRows = 256

// A columnReader has decoded the rows before at. Its page ends at the row end.
type columnReader[T any] struct {
	column[T]
	pages    parquet.Pages
	page     parquet.Page
	values   parquet.ValueReader
	integers columnar.Integers
	at, end  int
}

func (r *columnReader[T]) close() {
	parquet.Release(r.page)
	r.pages.Close()
}

func (r *columnReader[T]) nextPage() (err error) {
	parquet.Release(r.page)
	if r.page, err = r.pages.ReadPage(); err != nil {
		return err
	}
	if r.end = r.at + int(r.page.NumRows()); r.decodeIntegers != nil {
		r.integers = columnar.IntegersOf(r.page)
	} else {
		r.values = r.page.Values()
	}
	return nil
}

// loadColumn decodes the rows before until, and of a list the rest of the page too.
func (c *cursor[T]) loadColumn(r *columnReader[T], until int) error {
	for r.at < until {
		if r.at == r.end {
			if err := r.nextPage(); err != nil {
				return err
			}
		}
		if r.end > len(c.loaded) {
			return io.ErrUnexpectedEOF
		}
		at := r.at
		r.at = min(until, r.end)
		count := r.at - at
		if r.decodeIntegers != nil {
			r.integers.Read(c.integers[:count])
			r.decodeIntegers(c.loaded[at:r.at], c.integers[:count], c.nullKinds[at:r.at])
			continue
		}
		if r.page.NumValues() != r.page.NumRows() {
			r.at, count = r.end, int(r.page.NumValues())
		}
		c.values = slices.Grow(c.values[:0], count)[:count]
		if n, err := r.values.ReadValues(c.values); n < count {
			return errors.Join(io.ErrUnexpectedEOF, err)
		}
		if err := r.decode(c.loaded[at:r.at], c.values); err != nil {
			return err
		}
	}
	return nil
}
