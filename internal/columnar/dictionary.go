package columnar

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go"
)

// A dictionary numbers the distinct values of a column.
type dictionary struct {
	distinct []int64
	indexes  []int32
	// slots is an open-addressed hash table of indexes plus 1.
	slots []int32
}

func constant(values []int64) bool {
	return bytes.Equal(unsafecast.Slice[byte](values[1:]), unsafecast.Slice[byte](values[:len(values)-1]))
}

// build returns the distinct values.
func (d *dictionary) build(values []int64) []int64 {
	if constant(values) {
		d.distinct = append(d.distinct[:0], values[0])
		return d.distinct
	}
	width := bits.Len(uint(len(values)))
	slots, indexes, distinct := resize(d.slots, 1<<width), resize(d.indexes, len(values)), d.distinct[:0]
	clear(slots)
	for i, value := range values {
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
func (d *dictionary) encodeIndexes(out []byte, count int) ([]byte, error) {
	if len(d.distinct) > 256 {
		return parquet.RLEDictionary.EncodeInt32(out, d.indexes)
	}
	out = append(out[:0], 8)
	if len(d.distinct) == 1 {
		return appendRun(out, count, 0), nil
	}
	groups := (count + 7) / 8
	out = binary.AppendUvarint(out, uint64(groups)<<1|1)
	out = append(out, make([]byte, 8*groups)...)
	packed := out[len(out)-8*groups:]
	for i, index := range d.indexes {
		packed[i] = byte(index)
	}
	return out, nil
}
