package clocks

import (
	"maps"
	"math"
	"slices"

	"github.com/dmbpf/dmbpf/trace"
)

const (
	// Runs of up to maxBeats collectives are laid side by side, and must overlap by fewestBeats.
	maxBeats    = 256
	fewestBeats = 12
	// The best way to do so must be clearer times better than any other.
	clearer = 3
	// maxRhythms bounds memory under a job that makes communicators in a loop.
	maxRhythms = 1 << 10
)

// A rhythm holds one rank's latest collectives on a communicator, for each node.
//
// After a late attach or a gap, counting cannot tell which calls are one collective. But no two steps of a
// job take quite the same time, and all ranks leave together, so only the right calls keep in step.
type rhythm struct {
	runs map[int]*run
	// uncertain is set once a call has come without a certain match.
	uncertain bool
	// resumes is when the next runs begin.
	resumes int64
}

type run struct {
	process trace.ProcessID
	stays   []stay
}

func (s *Survey) addBeat(e *trace.Event, isCertain bool) {
	r := s.rhythms[e.Comm]
	if r == nil {
		if len(s.rhythms) == maxRhythms {
			s.closeRhythms()
		}
		r = &rhythm{runs: map[int]*run{}}
		s.rhythms[e.Comm] = r
	}
	if e.End < r.resumes {
		return
	}
	node := e.Process.Node()
	if r.runs[node] == nil {
		r.runs[node] = &run{process: e.Process}
	}
	if own := r.runs[node]; own.process == e.Process {
		own.stays, r.uncertain = append(own.stays, stay{node, e.Start(), e.End}), r.uncertain || !isCertain
		if len(own.stays) == maxBeats {
			s.align(r)
			*r = rhythm{runs: map[int]*run{}, resumes: own.stays[0].end + s.window}
		}
	}
}

func (s *Survey) closeRhythms() {
	for _, comm := range slices.Sorted(maps.Keys(s.rhythms)) {
		s.align(s.rhythms[comm])
	}
	clear(s.rhythms)
}

func (s *Survey) align(r *rhythm) {
	if !r.uncertain {
		return
	}
	nodes := slices.Sorted(maps.Keys(r.runs))
	for _, node := range nodes[1:] {
		first, other := inStep(r.runs[nodes[0]].stays, r.runs[node].stays)
		for i := range first {
			s.addMeeting(s.likely, first[i], other[i])
		}
	}
}

// inStep gives the parts of two runs that are the same collectives, or nothing if that is not clear.
func inStep(a, b []stay) (ofA, ofB []stay) {
	best, second := math.Inf(1), math.Inf(1)
	overlap := max(fewestBeats, min(len(a), len(b))/4)
	for lag := overlap - len(b); lag <= len(a)-overlap; lag++ {
		x, y := a[max(lag, 0):], b[max(-lag, 0):]
		n := min(len(x), len(y))
		if n < overlap {
			continue
		}
		if scatter := scatter(x[:n], y[:n]); scatter < best {
			best, second, ofA, ofB = scatter, best, x[:n], y[:n]
		} else {
			second = min(second, scatter)
		}
	}
	if math.IsInf(second, 1) || clearer*best >= second {
		return nil, nil
	}
	return ofA, ofB
}

// scatter is the typical difference between the steps of two runs. As a geometric mean, it shrugs off a rank that lost its CPU now and then.
func scatter(a, b []stay) float64 {
	const noise = 1000
	var logs float64
	for i := 1; i < len(a); i++ {
		logs += math.Log(noise + math.Abs(float64(a[i].end-a[i-1].end-(b[i].end-b[i-1].end))))
	}
	return math.Exp(logs / float64(len(a)-1))
}
