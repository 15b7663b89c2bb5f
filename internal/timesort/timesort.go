// Package timesort orders rows by time when they are nearly in order, or are a
// few ordered runs, several times faster than a general stable sort does.
package timesort

// maxShift is how far back a row is moved before merging takes over.
const maxShift = 8

// A Key is a row's time and its place among the rows.
type Key struct {
	Time int64
	Row  int
}

// A Sorter sorts Keys, and keeps its memory from one use to the next.
type Sorter struct {
	Keys  []Key
	spare []Key
}

// Sort is stable.
func (s *Sorter) Sort() {
	for keys, i := s.Keys, 1; i < len(keys); i++ {
		if key := keys[i]; key.Time < keys[i-1].Time && (i <= maxShift || keys[i-maxShift-1].Time <= key.Time) {
			at := i
			for ; at > 0 && keys[at-1].Time > key.Time; at-- {
				keys[at] = keys[at-1]
			}
			keys[at] = key
		}
	}
	for runLength(s.Keys) < len(s.Keys) {
		s.Keys, s.spare = mergePairs(s.spare[:0], s.Keys), s.Keys
	}
}

// mergePairs halves the number of ordered runs.
func mergePairs(out, keys []Key) []Key {
	for len(keys) > 0 {
		left := keys[:runLength(keys)]
		keys = keys[len(left):]
		right := keys[:runLength(keys)]
		keys = keys[len(right):]
		for len(left) > 0 && len(right) > 0 {
			if right[0].Time < left[0].Time {
				out, right = append(out, right[0]), right[1:]
			} else {
				out, left = append(out, left[0]), left[1:]
			}
		}
		out = append(append(out, left...), right...)
	}
	return out
}

func runLength(keys []Key) int {
	for i := 1; i < len(keys); i++ {
		if keys[i].Time < keys[i-1].Time {
			return i
		}
	}
	return len(keys)
}
