package findings

import "testing"

// A selection holds the calls that returned in it.
func TestAStragglersRangeHoldsEachOfItsLateCalls(t *testing.T) {
	for name, write := range map[string]func(s *script){
		"collectives": func(s *script) { s.loop(20, slower(1, 0, 20, 20)) },
		"sends": func(s *script) {
			for at := 0.0; at < 600; at += 30 {
				s.message(1, 0, span{at + 29, at + 30}, span{at, at + 30})
			}
		},
		"receives": func(s *script) {
			for at := 0.0; at < 600; at += 30 {
				s.message(0, 1, span{at, at + 30}, span{at + 29, at + 30})
			}
		},
	} {
		s := newScript(2)
		write(s)
		f, held := s.want(t, name, Straggler, 1), 0
		for _, e := range s.Events {
			if e.Process == f.Culprit && e.Op != opInit && f.From <= e.End && e.End <= f.To {
				held++
			}
		}
		if held != 20 {
			t.Errorf("%s: the range holds %d of 20", name, held)
		}
	}
}
