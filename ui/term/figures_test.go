package term

import (
	"testing"

	"github.com/dmbpf/dmbpf/analyze"
)

func TestRoundedBoundsStillHoldTheirCount(t *testing.T) {
	accuracy := analyze.Accuracy{Estimated: true, Bounds: &analyze.Bounds{CountLow: 5036, CountHigh: new(int64(5044))}}
	if got, want := countFigure(5041, accuracy), "~5,041 (5.03k–5.05k)"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
