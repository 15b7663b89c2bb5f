package meters

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/dmbpf/dmbpf/trace"
)

type sum float64

func (s *sum) Add(batch *trace.Batch) error {
	for _, sample := range batch.Samples {
		*s += sum(sample.Value)
	}
	return nil
}

func TestACounterKeepsItsTotalThroughWraps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var board Board
		counter := board.Counter(trace.Meter{}, 4)
		counter.Modulus = rapid.Uint64Range(2, 1<<40).Draw(t, "modulus")
		belowModulus := rapid.Uint64Range(0, counter.Modulus-1)
		first := belowModulus.Draw(t, "first")
		counter.Read(first, false)
		var moved uint64
		for _, step := range rapid.SliceOfN(belowModulus, 0, 100).Draw(t, "steps") {
			moved += step
			counter.Read((first+moved)%counter.Modulus, false)
		}
		var got sum
		if err := board.Flush(&got); err != nil || got != sum(4*moved) {
			t.Fatalf("the samples sum to %v of %v: %v", got, 4*moved, err)
		}
	})
}
