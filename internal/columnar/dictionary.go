package columnar

import (
	"encoding/binary"
	"math/bits"

	"github.com/parquet-go/parquet-go"
)

// A dictionary numbers the distinct values of a column.
type dictionary struct {
	distinct []int64
	// indexes has the index of each cell's value, and picked that of each row's.
	indexes, picked []int32
	// slots is an open-addressed hash table of indexes plus 1.
	slots []int32
}

// build returns the distinct values, which must be at least one.
func (d *dictionary) build(cells *Cells) []int64 {
	values, defined := cells.Values, cells.Defined
	if isConstant(values) {
		d.distinct = append(d.distinct[:0], values[0])
		return d.distinct
	}
	width := bits.Len(uint(len(values)))
	slots, indexes, distinct := resize(d.slots, 1<<width), resize(d.indexes, len(values)), d.distinct[:0]
	clear(slots)
	for i, value := range values {
		if i < len(defined) && defined[i] == 0 {
			continue
		}
		const goldenRatio = 0x9e3779b97f4a7c15
		slot := int(uint64(value) * goldenRatio >> ((64 - width) & 63))
		index := slots[slot] - 1
		for index >= 0 && distinct[index] != value {
			slot = (slot + 1) & (len(slots) - 1)
			index = slots[slot] - 1
		}
		if index < 0 {
			index, distinct = int32(len(distinct)), append(distinct, value)
			slots[slot] = index + 1
		}
		indexes[i] = index
	}
	d.slots, d.indexes, d.distinct = slots, indexes, distinct
	return distinct
}

// encodeIndexes gives each of up to 256 values a whole byte. That is quicker
// than packing bits, and smaller in the end, since zstd finds patterns in bytes.
func (d *dictionary) encodeIndexes(out []byte, cells []int32) ([]byte, error) {
	if len(d.distinct) > 256 {
		d.picked = pick(d.picked, d.indexes, cells)
		return parquet.RLEDictionary.EncodeInt32(out, d.picked)
	}
	out = append(out[:0], 8)
	if len(d.distinct) == 1 {
		return appendRun(out, len(cells), 0), nil
	}
	groups := (len(cells) + 7) / 8
	out = binary.AppendUvarint(out, uint64(groups)<<1|1)
	out = append(out, make([]byte, 8*groups)...)
	packed, indexes := out[len(out)-8*groups:][:len(cells)], d.indexes
	for i, cell := range cells {
		packed[i] = byte(indexes[cell])
	}
	return out, nil
}
