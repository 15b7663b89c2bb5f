package calls

import (
	"slices"
	"testing"

	"github.com/dmbpf/dmbpf/trace"
)

func TestTheGapsOfTwoLibrariesHoldEachMomentOnce(t *testing.T) {
	type span [2]int64
	for name, test := range map[string]struct{ gaps, want []span }{
		"inherited together":  {[]span{{10, 20}, {10, 25}}, []span{{10, 20}, {20, 25}}},
		"the longer is first": {[]span{{10, 25}, {10, 20}}, []span{{10, 25}}},
		"one within another":  {[]span{{14, 16}, {10, 20}}, []span{{14, 16}, {10, 14}, {16, 20}}},
		"apart":               {[]span{{30, 40}, {10, 20}}, []span{{30, 40}, {10, 20}}},
	} {
		tracer, p := &Tracer{}, &process{id: 1, layers: make([]layer, len(test.gaps))}
		for api, gap := range test.gaps {
			p.noteGap(api, gap[0], gap[1])
			tracer.settleGap(&p.layers[api])
		}
		var got []span
		for _, gap := range tracer.out.Gaps {
			got = append(got, span{gap.Start, gap.End})
		}
		if !slices.Equal(got, test.want) || slices.ContainsFunc(tracer.out.Gaps, func(gap trace.Gap) bool { return gap.Process != p.id }) {
			t.Errorf("%s: got %+v", name, tracer.out.Gaps)
		}
	}
}
