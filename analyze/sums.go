package analyze

import "github.com/dmbpf/dmbpf/trace"

// AddSums counts events that come as sums, as Add would count each of them. The selection must have no range.
func (s *Summary) AddSums(_, _ int64, sums []trace.Sum) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for i := range sums {
		sum := &sums[i]
		s.addLike(&sum.Last, &trace.Total{Count: sum.Count, Bytes: sum.Bytes, Duration: sum.Duration})
		s.begin()
	}
}

// FindApart is for a summary that counts sums. From now on, its findings are made of what the returned sink is given.
func (s *Summary) FindApart() trace.Sink {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.found.isApart = true
	return findingSink{s}
}

type findingSink struct{ *Summary }

func (s findingSink) Add(batch *trace.Batch) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.found.detector.Add(batch)
}
