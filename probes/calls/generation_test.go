package calls

import (
	"testing"

	"github.com/dmbpf/dmbpf/bpf"
)

// The kernel takes a second hit of the same generation for a new call, and gives up the first.
func TestLinksThatCanOverlapDifferInGeneration(t *testing.T) {
	steady, windowed := attachment{pid: 1}, attachment{pid: 1}
	var last uint8
	for range 300 {
		steady.advanceGeneration()
		own := generationOf(probe{}, steady.generation)
		if own == last {
			t.Fatalf("a link and the one that replaces it both have generation %d", own)
		}
		for range 300 {
			if windowed.advanceGeneration(); generationOf(probe{0, bpf.CallsProbe{Flags: probeWindowed}}, windowed.generation) == own {
				t.Fatalf("a window has the steady probes' generation, %d", own)
			}
		}
		last = own
	}
}
