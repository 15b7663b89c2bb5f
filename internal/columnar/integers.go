package columnar

import (
	"bytes"

	"github.com/parquet-go/parquet-go"
)

// Integers reads a page of 64-bit integers from the page's own memory, several times as fast as a [parquet.ValueReader].
type Integers struct {
	// levels is empty in a page without NULLs. The values are plain, or else indexes into dictionary.
	levels            []byte
	plain, dictionary []int64
	indexes           []int32
}

// IntegersOf panics, as Read does, if the page does not hold what it should.
func IntegersOf(page parquet.Page) (r Integers) {
	if page.NumNulls() > 0 {
		r.levels = page.DefinitionLevels()
	}
	if data, dictionary := page.Data(), page.Dictionary(); dictionary == nil {
		r.plain = data.Int64()
	} else {
		entries := dictionary.Page().Data()
		r.indexes, r.dictionary = data.Int32(), entries.Int64()
	}
	return r
}

// Read fills out with the next values, and 0 for a NULL.
func (r *Integers) Read(out []int64) {
	levels := r.levels[:min(len(out), len(r.levels))]
	r.levels = r.levels[len(levels):]
	present := len(out) - bytes.Count(levels, []byte{0})
	if r.dictionary == nil {
		copy(out, r.plain[:present:len(r.plain)])
		r.plain = r.plain[present:]
	} else {
		for i, index := range r.indexes[:present:len(r.indexes)] {
			out[i] = r.dictionary[index]
		}
		r.indexes = r.indexes[present:]
	}
	// The values move up to their rows, the last first.
	for i := len(out) - 1; i >= present; i-- {
		if levels[i] == 0 {
			out[i] = 0
		} else {
			present--
			out[i] = out[present]
		}
	}
}
