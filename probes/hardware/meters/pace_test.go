package meters

import (
	"runtime"
	"testing"
	"time"
)

func TestOnlyAReadingThatStaysCostlyIsSpacedOut(t *testing.T) {
	var pace Pace
	readings := 0
	for range 5 {
		pace.Do(time.Nanosecond, func() {
			readings++
			for start := threadTime(); threadTime()-start < int64(30*time.Millisecond); {
				runtime.Gosched()
			}
		})
	}
	if readings != 2 {
		t.Errorf("%d readings, want 2", readings)
	}
}
