package findings

import (
	"sort"

	"github.com/dmbpf/dmbpf/trace"
)

const (
	// grain is the shortest wait that is followed, and how closely a thread's past is remembered.
	grain = 20 * microsecond
	// maxStretches of a thread are remembered.
	maxStretches = 512
)

type thread struct {
	id      int32
	owner   trace.ProcessID
	process *process
	index   int
	// returned is the end of its last call of any kind.
	returned int64

	// communicated is the end of its last call that communicates, which was made at previous.
	communicated int64
	previous     place
	// inVain is set if that call was a poll that found nothing, and doubtful if a return was missed since.
	inVain, doubtful bool
	// probing is the start of that call if it was a blocking probe, and probed the same of the call before.
	probing, probed int64
	// leftCollective is the end of its last collective, and held its longest call from that one on.
	leftCollective int64
	held           interval

	work work
	// stretches tell its work at any time after remembered. The last ends at noted.
	stretches         []stretch
	remembered, noted int64

	burst burst
	pace  pace
	partners
	standing standing
}

// work is time outside the calls that communicate. Between two polls it may be only a pause, so it has two bounds.
type work struct{ least, most int64 }

// A stretch is the time between two calls that communicate.
type stretch struct {
	start, end int64
	before     work
	certain    bool
}

func (t *thread) addCommunication(e *trace.Event, f *function) {
	start := e.Start()
	here := place{e.Site, callOf(e)}
	if t.communicated == 0 {
		t.remembered = start
	} else if length := start - t.communicated; length > 0 {
		certain := !t.doubtful && (!t.inVain || f.habit != polls)
		if start-t.noted >= grain {
			t.remember(stretch{t.communicated, start, t.work, certain})
		}
		if t.work.most += length; certain {
			t.work.least += length
		}
		if certain && length >= shortestPaced {
			t.addPaced(interval{t.communicated, start}, here, e.Bytes)
		}
	}
	if t.communicated != 0 {
		t.process.strain.communicating += e.Duration
		t.process.blocking.seen.add(t.process.blocking.add(e, f, 1))
	}
	t.communicated, t.previous, t.inVain, t.doubtful = e.End, here, f.habit == polls, false
	if t.probed, t.probing = t.probing, 0; f.habit == probes {
		t.probing = start
	}
}

func (t *thread) remember(s stretch) {
	if len(t.stretches) == maxStretches {
		t.remembered = t.stretches[maxStretches/2-1].end
		t.stretches = append(t.stretches[:0], t.stretches[maxStretches/2:]...)
	}
	t.stretches, t.noted = append(t.stretches, s), s.end
}

func (s *stretch) workUntil(time int64) work {
	total, part := s.before, max(time-s.start, 0)
	total.most += part
	if s.certain {
		total.least += part
	}
	return total
}

func (t *thread) workUntil(time int64) work {
	// The time is nearly always recent, so the search widens from the end.
	n, width := len(t.stretches), 1
	for width < n && t.stretches[n-width].end >= time {
		width *= 4
	}
	first := max(n-width, 0)
	i := first + sort.Search(n-first, func(i int) bool { return t.stretches[first+i].end >= time })
	if i == n {
		return t.work
	}
	return t.stretches[i].workUntil(time)
}

func (t *thread) workBetween(start, end int64) work {
	before, after := t.workUntil(start), t.workUntil(end)
	return work{after.least - before.least, after.most - before.most}
}
