package trace

import (
	"slices"

	"github.com/dmbpf/dmbpf/internal/columnar"
)

const (
	eventsTable = "events"

	// A table with a span has an end column, and a start or a duration column
	// unless its rows are instants. Their statistics select the row groups of a time range.
	endColumn      = "end_ns"
	startColumn    = "start_ns"
	durationColumn = "duration_ns"
)

// A table describes how one slice of a [Batch] is stored.
type table[T any] struct {
	name    string
	rows    func(*Batch) *[]T
	columns []column[T]

	// span places a row in time. A table without it is part of the catalog.
	span func(*T) (start, end int64)
	// newWaiting, if set, makes what holds the rows of a row group in place of a list.
	newWaiting func([]column[T], *workspace) waiting[T]
	// key, if set, makes a row replace the earlier one with the same key.
	key func(*T) uint64
	// provisional, if set, tells the rows that a later one is sure to replace.
	provisional func(*T) bool
	// detach, if set, copies the lists that a row shares with its batch, and counts their items.
	detach func(*T) int
}

// anyTable is a table of any row type.
type anyTable interface {
	folder() string
	timed() bool
	schema() (*columnar.Schema, error)
	newEncoder(schema *columnar.Schema, work *workspace) anyEncoder
	newCursor(files []*tableFile, from, to int64) anyCursor
}

func (t *table[T]) folder() string { return t.name }
func (t *table[T]) timed() bool    { return t.span != nil }

// stored lists the columns of the table's files.
func (t *table[T]) stored() []column[T] {
	if slices.ContainsFunc(t.columns, func(c column[T]) bool { return c.slot != 0 }) {
		return append(slices.Clip(t.columns), nullKindsColumn[T]())
	}
	return t.columns
}

func (t *table[T]) schema() (*columnar.Schema, error) {
	var fields []columnar.Field
	for _, c := range t.stored() {
		fields = append(fields, columnar.Field{Name: c.name, Node: c.node})
	}
	return columnar.NewSchema(t.name, fields)
}
