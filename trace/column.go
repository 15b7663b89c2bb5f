package trace

import (
	"encoding"
	"fmt"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	pqencoding "github.com/parquet-go/parquet-go/encoding"
)

// A column stores one field of a table's rows. Only signed types and the
// encodings below are used, because Spark reads no others in every version.
type column[T any] struct {
	name string
	node parquet.Node
	// encode fills values, which has a place for each row, and returns it.
	encode func(rows []T, values []parquet.Value, shared *rowContext) []parquet.Value
	// decode is nil for a column that is there only for SQL.
	decode func(rows []T, values []parquet.Value, shared *rowContext) error
	// slot is the column's place in null_kinds, counted from 1, or 0 for none.
	slot int
}

// A rowContext is what the columns of some rows share.
type rowContext struct {
	// nullKinds says for each row, in two bits a slot, whether a NULL stands for Unknown, None or Any.
	nullKinds []int64
	opNames   []parquet.Value
}

func (c *rowContext) clearNullKinds(rows int) {
	c.nullKinds = append(c.nullKinds[:0], make([]int64, rows)...)
}

var (
	// steady suits values that change in small steps or seldom, and repeating suits a small set of values.
	steady    pqencoding.Encoding = &parquet.DeltaBinaryPacked
	repeating pqencoding.Encoding = &parquet.RLEDictionary
)

type integral interface {
	~int8 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

func int64Node(how pqencoding.Encoding) parquet.Node {
	return parquet.Encoded(parquet.Leaf(parquet.Int64Type), how)
}

func present(value parquet.Value) parquet.Value { return value.Level(0, 1, 0) }

// derived is a column that is written and never read back.
func derived[T any](name string, node parquet.Node, value func(*T) parquet.Value) column[T] {
	return column[T]{name: name, node: node, encode: func(rows []T, values []parquet.Value, _ *rowContext) []parquet.Value {
		for i := range rows {
			values[i] = value(&rows[i])
		}
		return values
	}}
}

// scalar is the general column. The ones that events use have loops of their own, for speed.
func scalar[T any](name string, node parquet.Node, get func(*T) parquet.Value, set func(*T, parquet.Value) error) column[T] {
	c := derived(name, node, get)
	c.decode = func(rows []T, values []parquet.Value, _ *rowContext) error {
		for i := range rows {
			if err := set(&rows[i], values[i]); err != nil {
				return err
			}
		}
		return nil
	}
	return c
}

// integer stores the bits of any integer as a signed one of 64 bits.
func integer[T any, N integral](name string, how pqencoding.Encoding, field func(*T) *N) column[T] {
	return column[T]{
		name: name, node: int64Node(how),
		encode: func(rows []T, values []parquet.Value, _ *rowContext) []parquet.Value {
			for i := range rows {
				values[i] = parquet.Int64Value(int64(*field(&rows[i])))
			}
			return values
		},
		decode: func(rows []T, values []parquet.Value, _ *rowContext) error {
			for i := range rows {
				*field(&rows[i]) = N(values[i].Int64())
			}
			return nil
		},
	}
}

// optional is an integer for which 0 means none, stored as NULL.
func optional[T any, N integral](name string, how pqencoding.Encoding, field func(*T) *N) column[T] {
	c := integer(name, how, field)
	c.node = parquet.Optional(c.node)
	c.encode = func(rows []T, values []parquet.Value, _ *rowContext) []parquet.Value {
		for i := range rows {
			if n := *field(&rows[i]); n != 0 {
				values[i] = present(parquet.Int64Value(int64(n)))
			} else {
				values[i] = parquet.Value{}
			}
		}
		return values
	}
	return c
}

// observed is an integer that may be Unknown, None or Any, each stored as NULL.
// Its slot is from 1 to 31, unique in the table, and never changes.
func observed[T any, N ~int8 | ~int32 | ~int64](name string, slot int, how pqencoding.Encoding, field func(*T) *N) column[T] {
	return observedBefore(name, slot, how, field, nil)
}

// observedBefore is like observed, but stores how far the field lies before an
// origin, which is computed from earlier columns.
func observedBefore[T any, N ~int8 | ~int32 | ~int64](name string, slot int, how pqencoding.Encoding, field func(*T) *N, origin func(*T) int64) column[T] {
	shift := 2 * uint(slot-1)
	return column[T]{
		name: name, node: parquet.Optional(int64Node(how)), slot: slot,
		encode: func(rows []T, values []parquet.Value, shared *rowContext) []parquet.Value {
			for i := range rows {
				n := int64(*field(&rows[i]))
				if Any <= n && n <= Unknown {
					shared.nullKinds[i] |= -n << shift
					values[i] = parquet.Value{}
					continue
				}
				if origin != nil {
					n = origin(&rows[i]) - n
				}
				values[i] = present(parquet.Int64Value(n))
			}
			return values
		},
		decode: func(rows []T, values []parquet.Value, shared *rowContext) error {
			for i := range rows {
				n := values[i].Int64()
				if kind := shared.nullKinds[i] >> shift & 3; kind != 0 {
					n = -kind
				} else if origin != nil {
					n = origin(&rows[i]) - n
				}
				*field(&rows[i]) = N(n)
			}
			return nil
		},
	}
}

// nullKinds is encoded after the observed columns, and decoded before them.
func nullKinds[T any]() column[T] {
	return column[T]{
		name: "null_kinds", node: int64Node(repeating),
		encode: func(_ []T, values []parquet.Value, shared *rowContext) []parquet.Value {
			for i := range values {
				values[i] = parquet.Int64Value(shared.nullKinds[i])
			}
			return values
		},
		decode: func(rows []T, values []parquet.Value, shared *rowContext) error {
			for i := range rows {
				shared.nullKinds[i] = values[i].Int64()
			}
			return nil
		},
	}
}

func boolean[T any](name string, field func(*T) *bool) column[T] {
	return scalar(name, parquet.Leaf(parquet.BooleanType),
		func(row *T) parquet.Value { return parquet.BooleanValue(*field(row)) },
		func(row *T, value parquet.Value) error { *field(row) = value.Boolean(); return nil })
}

func float[T any](name string, field func(*T) *float64) column[T] {
	return scalar(name, parquet.Leaf(parquet.DoubleType),
		func(row *T) parquet.Value { return parquet.DoubleValue(*field(row)) },
		func(row *T, value parquet.Value) error { *field(row) = value.Double(); return nil })
}

var textNode = parquet.Optional(parquet.Encoded(parquet.String(), repeating))

// textValue is NULL for an empty string. Bytes that are not UTF-8 are replaced,
// since one of them makes DuckDB refuse the whole file.
func textValue(s string) parquet.Value {
	if s == "" {
		return parquet.Value{}
	}
	return present(parquet.ByteArrayValue([]byte(strings.ToValidUTF8(s, "\uFFFD"))))
}

func text[T any](name string, field func(*T) *string) column[T] {
	return scalar(name, textNode,
		func(row *T) parquet.Value { return textValue(*field(row)) },
		func(row *T, value parquet.Value) error { *field(row) = string(value.ByteArray()); return nil })
}

// marshaled stores a field, such as an address, in its own text form.
func marshaled[T any, F interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}](name string, field func(*T) F) column[T] {
	return scalar(name, textNode,
		func(row *T) parquet.Value {
			form, _ := field(row).MarshalText() // What has no text form is NULL.
			return textValue(string(form))
		},
		func(row *T, value parquet.Value) error { return field(row).UnmarshalText(value.ByteArray()) })
}

// named stores a small number as its name.
func named[T any, N ~uint8](name string, names []string, field func(*T) *N) column[T] {
	var known [256]parquet.Value
	for n, text := range names {
		known[n] = textValue(text)
	}
	return scalar(name, textNode,
		func(row *T) parquet.Value { return known[*field(row)] },
		func(row *T, value parquet.Value) error {
			for n := range names {
				if names[n] == string(value.ByteArray()) {
					*field(row) = N(n)
					return nil
				}
			}
			return fmt.Errorf("%s %q is %w", name, value.ByteArray(), ErrNewer)
		})
}

// opName spares SQL the join with ops.
func opName[T any](name string, field func(*T) *OpID) column[T] {
	return column[T]{name: name, node: textNode, encode: func(rows []T, values []parquet.Value, shared *rowContext) []parquet.Value {
		for i := range rows {
			if id := int(*field(&rows[i])); id < len(shared.opNames) {
				values[i] = shared.opNames[id]
			} else {
				values[i] = parquet.Value{}
			}
		}
		return values
	}}
}

func pid[T any](field func(*T) *ProcessID) column[T] {
	return derived("pid", int64Node(steady), func(row *T) parquet.Value { return parquet.Int64Value(int64(field(row).PID())) })
}

func list[T any](name string, field func(*T) *[]int32) column[T] {
	return column[T]{
		name: name, node: parquet.List(int64Node(steady)),
		encode: func(rows []T, values []parquet.Value, _ *rowContext) []parquet.Value {
			values = values[:0]
			for i := range rows {
				items := *field(&rows[i])
				if len(items) == 0 {
					values = append(values, parquet.Value{})
				}
				values = slices.Grow(values, len(items))
				for j, item := range items {
					values = append(values, parquet.Int64Value(int64(item)).Level(min(j, 1), 1, 0))
				}
			}
			return values
		},
		decode: func(rows []T, values []parquet.Value, _ *rowContext) error {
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
