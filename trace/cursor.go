package trace

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"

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
	for _, col := range append([]column[T]{nullKindsColumn[T]()}, c.columns...) {
		if chunk := columnChunk(group, col.name); chunk != nil && col.decode != nil {
			if err := c.loadColumn(col, chunk); err != nil {
				return fmt.Errorf("column %s: %w", col.name, err)
			}
		}
	}
	return nil
}

func (c *cursor[T]) loadColumn(col column[T], chunk *parquet.FileColumnChunk) error {
	pages := chunk.Pages()
	defer pages.Close()
	for at := 0; at < len(c.loaded); {
		page, err := pages.ReadPage()
		if err != nil {
			return err
		}
		count, end := int(page.NumValues()), at+int(page.NumRows())
		c.values = slices.Grow(c.values[:0], count)[:count]
		if n, err := page.Values().ReadValues(c.values); n < count || end > len(c.loaded) {
			return errors.Join(io.ErrUnexpectedEOF, err)
		}
		err = col.decode(c.loaded[at:end], c.values, c.nullKinds[at:end])
		parquet.Release(page)
		if err != nil {
			return err
		}
		at = end
	}
	return nil
}
