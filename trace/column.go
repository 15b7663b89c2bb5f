package trace

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"unsafe"

	"github.com/parquet-go/parquet-go"
	pqencoding "github.com/parquet-go/parquet-go/encoding"

	"github.com/dmbpf/dmbpf/internal/columnar"
)

// A column stores one field of a table's rows.
type column[T any] struct {
	name string
	node parquet.Node
	// encode fills work.Cells.
	encode func(rows []T, work *workspace)
	// A column has decodeIntegers, in which a NULL is 0, or decode; or neither if it is there only for SQL.
	decodeIntegers func(rows []T, values []int64, kinds nullKinds)
	decode         func(rows []T, values []parquet.Value) error
	// slot is the column's place in nullKinds, counted from 1, or 0 for none.
	slot int
	// own marks a column of the events that is no part of their [shape].
	own bool
}

func (c column[T]) ownToRow() column[T] {
	c.own = true
	return c
}

// cells gives a cell for each row, which is good until the workspace is used again.
func (c *column[T]) cells(rows []T, work *workspace) *columnar.Cells {
	work.Cells.Reset(len(rows))
	c.encode(rows, work)
	return &work.Cells
}

// nullKinds says for each row, in two bits a slot, whether a NULL stands for Unknown, None or Any.
type nullKinds []int64

func (k *nullKinds) reset(rows int) { *k = append((*k)[:0], make([]int64, rows)...) }

var (
	// steady suits values that change in small steps, and repeating suits a small set of values.
	steady    pqencoding.Encoding = &parquet.DeltaBinaryPacked
	repeating pqencoding.Encoding = &parquet.RLEDictionary

	booleanNode = parquet.Leaf(parquet.BooleanType)
	textNode    = parquet.Optional(parquet.Encoded(parquet.String(), repeating))
)

// int64Node is the only integer type, since Spark has no unsigned ones.
func int64Node(how pqencoding.Encoding) parquet.Node {
	return parquet.Encoded(parquet.Leaf(parquet.Int64Type), how)
}

type (
	signed   interface{ ~int8 | ~int32 | ~int64 }
	integral interface {
		signed | ~uint8 | ~uint16 | ~uint32 | ~uint64
	}
)

// gather puts a field of each row in the cells.
func gather[T any, N integral](rows []T, work *workspace, field func(*T) *N) []int64 {
	values := work.Cells.Values[:len(rows)]
	if len(rows) == 0 {
		return values
	}
	// Calling field for each row would take a fifth of the writer's time.
	first, size := unsafe.Pointer(field(&rows[0])), unsafe.Sizeof(rows[0])
	for i := range values {
		values[i] = int64(*(*N)(unsafe.Add(first, uintptr(i)*size)))
	}
	return values
}

// derived is a column that is written and never read back.
func derived[T any](name string, node parquet.Node, value func(*T) int64) column[T] {
	return column[T]{name: name, node: node, encode: func(rows []T, work *workspace) {
		for i := range rows {
			work.Cells.Values[i] = value(&rows[i])
		}
	}}
}

// readBy makes a column readable, a value at a time.
func (c column[T]) readBy(set func(*T, parquet.Value) error) column[T] {
	c.decode = func(rows []T, values []parquet.Value) error {
		for i := range rows {
			if err := set(&rows[i], values[i]); err != nil {
				return err
			}
		}
		return nil
	}
	return c
}

// integer stores the bits of any integer as a signed one.
func integer[T any, N integral](name string, how pqencoding.Encoding, field func(*T) *N) column[T] {
	return column[T]{
		name: name, node: int64Node(how),
		encode: func(rows []T, work *workspace) { gather(rows, work, field) },
		decodeIntegers: func(rows []T, values []int64, _ nullKinds) {
			for i, n := range values {
				if n != 0 { // The rows start empty.
					*field(&rows[i]) = N(n)
				}
			}
		},
	}
}

// optional is an integer for which 0 means none, stored as NULL.
func optional[T any, N integral](name string, how pqencoding.Encoding, field func(*T) *N) column[T] {
	c := integer(name, how, field)
	c.node = parquet.Optional(c.node)
	c.encode = func(rows []T, work *workspace) {
		gather(rows, work, field)
		work.Cells.Nullify(0, 0)
	}
	return c
}

// observed is an integer that may be Unknown, None or Any, each stored as NULL.
// Its slot is from 1 to 31, unique in the table, and never changes.
func observed[T any, N signed](name string, slot int, how pqencoding.Encoding, field func(*T) *N) column[T] {
	return observedBefore(name, slot, how, field, nil)
}

// observedBefore is like observed, but stores how far the field lies before an
// origin, which is computed from earlier columns.
func observedBefore[T any, N signed](name string, slot int, how pqencoding.Encoding, field func(*T) *N, origin func(*T) int64) column[T] {
	shift := 2 * uint(slot-1) & 63
	return column[T]{
		name: name, node: parquet.Optional(int64Node(how)), slot: slot,
		encode: func(rows []T, work *workspace) {
			values := gather(rows, work, field)
			work.Cells.Nullify(Any, Unknown)
			for i, n := range values {
				if Any <= n && n <= Unknown {
					work.nullKinds[i] |= -n << shift
				} else if origin != nil {
					values[i] = origin(&rows[i]) - n
				}
			}
		},
		decodeIntegers: func(rows []T, values []int64, kinds nullKinds) {
			for i, n := range values {
				if kind := kinds[i] >> shift & 3; kind != 0 {
					n = -kind
				} else if origin != nil {
					n = origin(&rows[i]) - n
				}
				*field(&rows[i]) = N(n)
			}
		},
	}
}

// nullKindsColumn is encoded after the observed columns, and decoded before them.
func nullKindsColumn[T any]() column[T] {
	return column[T]{
		name: "null_kinds", node: int64Node(repeating),
		encode:         func(_ []T, work *workspace) { copy(work.Cells.Values, work.nullKinds) },
		decodeIntegers: func(_ []T, values []int64, kinds nullKinds) { copy(kinds, values) },
	}
}

func bit(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

func boolean[T any](name string, field func(*T) *bool) column[T] {
	return derived(name, booleanNode, func(row *T) int64 { return bit(*field(row)) }).
		readBy(func(row *T, value parquet.Value) error { *field(row) = value.Boolean(); return nil })
}

func float[T any](name string, field func(*T) *float64) column[T] {
	return derived(name, parquet.Leaf(parquet.DoubleType), func(row *T) int64 { return int64(math.Float64bits(*field(row))) }).
		readBy(func(row *T, value parquet.Value) error { *field(row) = value.Double(); return nil })
}

// spell makes the cells stand for names. Bytes that are not UTF-8 are
// replaced, since one of them makes DuckDB refuse the whole file.
func (w *workspace) spell(names []string) {
	w.Cells.Text = func(key int64) string {
		if key >= int64(len(names)) {
			return ""
		}
		return strings.ToValidUTF8(names[key], "\uFFFD")
	}
}

// spelled stores what form makes of each distinct value of a field, and NULL for its zero value.
func spelled[T any, F comparable](name string, field func(*T) *F, form func(F) string) column[T] {
	return column[T]{name: name, node: textNode, encode: func(rows []T, work *workspace) {
		keys, names := map[F]int64{*new(F): 0}, []string{""}
		for i := range rows {
			value := *field(&rows[i])
			key, known := keys[value]
			if !known {
				key = int64(len(names))
				keys[value], names = key, append(names, form(value))
			}
			work.Cells.Values[i] = key
		}
		work.Cells.Nullify(0, 0)
		work.spell(names)
	}}
}

func text[T any](name string, field func(*T) *string) column[T] {
	return spelled(name, field, func(s string) string { return s }).
		readBy(func(row *T, value parquet.Value) error { *field(row) = string(value.ByteArray()); return nil })
}

func endpoint[T any](name string, field func(*T) *netip.AddrPort) column[T] {
	return spelled(name, field, netip.AddrPort.String).
		readBy(func(row *T, value parquet.Value) error { return field(row).UnmarshalText(value.ByteArray()) })
}

// named stores a small number as its name.
func named[T any, N ~uint8](name string, names []string, field func(*T) *N) column[T] {
	return column[T]{name: name, node: textNode, encode: func(rows []T, work *workspace) {
		gather(rows, work, field)
		work.spell(names)
	}, decode: func(rows []T, values []parquet.Value) error {
		n := 0
		for i := range values {
			// A row is often like the one before.
			if text := values[i].ByteArray(); string(text) != names[n] {
				if n = slices.Index(names, string(text)); n < 0 {
					return fmt.Errorf("%s %q is %w", name, text, ErrNewer)
				}
			}
			*field(&rows[i]) = N(n)
		}
		return nil
	}}
}

// opName spares SQL the join with ops.
func opName[T any](name string, field func(*T) *OpID) column[T] {
	return column[T]{name: name, node: textNode, encode: func(rows []T, work *workspace) {
		gather(rows, work, field)
		work.Cells.Nullify(0, 0)
		work.spell(work.opNames)
	}}
}

func pid[T any](field func(*T) *ProcessID) column[T] {
	return derived("pid", int64Node(repeating), func(row *T) int64 { return int64(field(row).PID()) })
}

func list[T any](name string, field func(*T) *[]int32) column[T] {
	return column[T]{
		name: name, node: parquet.List(int64Node(steady)),
		encode: func(rows []T, work *workspace) {
			cells := &work.Cells
			cells.Values = cells.Values[:0]
			for i := range rows {
				items := *field(&rows[i])
				for j := range max(1, len(items)) {
					cells.Repeated = append(cells.Repeated, byte(bit(j > 0)))
					cells.Defined = append(cells.Defined, byte(bit(len(items) > 0)))
				}
				for _, item := range items {
					cells.Values = append(cells.Values, int64(item))
				}
				if len(items) == 0 {
					cells.Values = append(cells.Values, 0)
				}
			}
		},
		decode: func(rows []T, values []parquet.Value) error {
			row := -1
			for _, value := range values {
				if value.RepetitionLevel() == 0 {
					row++
				}
				if !value.IsNull() {
					items := field(&rows[row])
					*items = append(*items, int32(value.Int64()))
				}
			}
			return nil
		},
	}
}
