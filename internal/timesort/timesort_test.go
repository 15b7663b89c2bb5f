package timesort

import (
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestAgreesWithAStableSort(t *testing.T) {
	var s Sorter
	rapid.Check(t, func(t *rapid.T) {
		s.Keys = s.Keys[:0]
		for row, time := range rapid.SliceOfN(rapid.Int64Range(-20, 20), rapid.IntRange(0, 100).Draw(t, "rows"), -1).Draw(t, "times") {
			s.Keys = append(s.Keys, Key{time, row})
		}
		want := slices.SortedStableFunc(slices.Values(s.Keys), func(a, b Key) int { return cmp.Compare(a.Time, b.Time) })
		if s.Sort(); !slices.Equal(s.Keys, want) {
			t.Fatalf("got %v", s.Keys)
		}
	})
}
