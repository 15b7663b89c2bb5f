package archive

import (
	"slices"
	"testing"
	"time"
)

func TestTheOldGoAndThenThoseOfWhoeverHasMost(t *testing.T) {
	now := time.Now()
	a := &Archive{limits: Limits{Bytes: 100, Age: time.Hour}, growing: map[string]int64{"greedy/running": 30}, kept: []kept{
		{"modest/stale", 1, now.Add(-2 * time.Hour)},
		{"modest/oldest", 35, now.Add(-30 * time.Minute)},
		{"greedy/newer", 30, now.Add(-time.Minute)},
		{"greedy/older", 30, now.Add(-2 * time.Minute)},
	}}
	if got, want := a.surplus(now), []string{"modest/stale", "greedy/older"}; !slices.Equal(got, want) {
		t.Errorf("%v go, want %v", got, want)
	}
}
