package trace

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/dmbpf/dmbpf/internal/columnar"
)

// A tableFile is one file of a table. It stays open, so a writer that replaces it disturbs no reader.
type tableFile struct {
	*os.File
	// start and end bound its rows, so that a time range need not read its footer.
	start, end int64
}

// listSegments returns the files of a table in order. It leaves out those that
// a merged file has replaced, which remain if the writer is killed in between.
func listSegments(dir string) ([]segment, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, unreadable(err)
	}
	var all, current []segment
	for _, entry := range entries {
		var s segment
		if _, err := fmt.Sscanf(entry.Name(), segmentName, &s.first, &s.last); err == nil && s.name() == entry.Name() {
			all = append(all, s)
		}
	}
	slices.SortFunc(all, func(a, b segment) int { return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(b.last, a.last)) })
	next := 0
	for _, s := range all {
		if s.first > next {
			return nil, damaged(dir, fmt.Errorf("the file before %s: %w", s.name(), fs.ErrNotExist))
		}
		if s.first == next {
			current, next = append(current, s), s.last+1
		}
	}
	return current, nil
}

// openTable returns the files that it opened even when it fails.
func openTable(dir string) (files []*tableFile, err error) {
	segments, err := listSegments(dir)
	for _, s := range segments {
		file, err := os.OpenFile(filepath.Join(dir, s.name()), readFlags, 0)
		if err != nil {
			return files, unreadable(err)
		}
		files = append(files, &tableFile{File: file, start: math.MaxInt64, end: math.MinInt64})
	}
	return files, err
}

// guard blames the file for what goes wrong in read. That includes a panic:
// the Parquet library trusts the counts and offsets that it finds.
func (f *tableFile) guard(read func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			err = damaged(f.Name(), err)
		}
	}()
	return read()
}

func (f *tableFile) parse() (*parquet.File, error) {
	stat, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return columnar.Open(f.File, stat.Size())
}

// columnChunk returns nil if the row group has no such column.
func columnChunk(group parquet.RowGroup, name string) *parquet.FileColumnChunk {
	for i, path := range group.Schema().Columns() {
		if path[0] == name {
			return group.ColumnChunks()[i].(*parquet.FileColumnChunk)
		}
	}
	return nil
}

func columnBounds(group parquet.RowGroup, name string) (low, high int64, ok bool) {
	chunk := columnChunk(group, name)
	if chunk == nil {
		return 0, 0, false
	}
	least, most, ok := chunk.Bounds()
	return least.Int64(), most.Int64(), ok
}

// groupSpan bounds the times of a row group by its statistics.
func groupSpan(group parquet.RowGroup) (start, end int64) {
	firstEnd, end, ok := columnBounds(group, endColumn)
	if !ok {
		return math.MinInt64, math.MaxInt64
	}
	if start, _, ok := columnBounds(group, startColumn); ok {
		return start, end
	}
	_, longest, _ := columnBounds(group, durationColumn)
	return firstEnd - longest, end
}
