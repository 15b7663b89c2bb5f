package columnar

import (
	"bytes"

	"github.com/parquet-go/bitpack/unsafecast"
)

// Cells holds one column of a row group. There is a cell for each row, or for each item of a list, unless rows pick theirs.
type Cells struct {
	// Values holds integers, the bits of doubles, 0 and 1 for booleans, or keys for Text.
	Values []int64
	// Defined is 0 for each NULL or empty list and 1 for each value. Left empty, it means no NULLs.
	Defined []byte
	// Repeated is, for a list, 0 where a row begins and 1 where it goes on.
	Repeated []byte
	// Picks, if set, has each row's cell. Every cell must be picked.
	Picks []int32
	// Text returns the string that a value stands for.
	Text func(key int64) string
}

// Reset leaves a number of cells whose values have yet to be set.
func (c *Cells) Reset(count int) {
	*c = Cells{Values: resize(c.Values, count), Defined: c.Defined[:0], Repeated: c.Repeated[:0]}
}

// Nullify turns the values from low to high into NULLs.
func (c *Cells) Nullify(low, high int64) {
	defined := resize(c.Defined, len(c.Values))
	for i, value := range c.Values[:len(defined)] {
		var level byte
		if uint64(value-low) > uint64(high-low) {
			level = 1
		}
		defined[i] = level
	}
	c.Defined = defined
}

// A layout is the memory for finding which rows are NULL.
type layout struct {
	inOrder, present []int32
	levels           []byte
}

// of gives the number of rows, their levels or else the one that all have, and the cells of those that are not NULL.
func (l *layout) of(c *Cells) (count int, levels []byte, present []int32) {
	picks := c.Picks
	if picks == nil {
		for len(l.inOrder) < len(c.Values) {
			l.inOrder = append(l.inOrder, int32(len(l.inOrder)))
		}
		picks = l.inOrder[:len(c.Values)]
	}
	switch {
	case bytes.IndexByte(c.Defined, 0) < 0:
		return len(picks), []byte{1}, picks
	case bytes.IndexByte(c.Defined, 1) < 0:
		return len(picks), []byte{0}, nil
	}
	l.levels, l.present = resize(l.levels, len(picks)), resize(l.present, len(picks))
	levels, present, defined, kept := l.levels, l.present, c.Defined, 0
	for i, cell := range picks {
		levels[i], present[kept] = defined[cell], cell
		kept += int(levels[i])
	}
	return len(picks), levels, present[:kept]
}

// pick fills out with the items at the given places.
func pick[T int32 | int64](out, items []T, places []int32) []T {
	out = resize(out, len(places))
	for i, place := range places[:len(out)] {
		out[i] = items[place]
	}
	return out
}

func isConstant(values []int64) bool {
	return bytes.Equal(unsafecast.Slice[byte](values[1:]), unsafecast.Slice[byte](values[:len(values)-1]))
}
