package correlate

import (
	"cmp"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/dmbpf/dmbpf/trace"
)

// A stencil is a job whose ranks exchange halos with MPI_Irecv, MPI_Send and
// MPI_Wait, and reduce now and then. Its times jitter by nanoseconds.
type stencil struct {
	*rand.Rand
	batch       trace.Batch
	clocks      []int64
	step, calls int
}

func (s *stencil) call(rank int, op trace.OpID, role trace.Role, peer int, bytes int64) *trace.Event {
	start := s.clocks[rank] + 900 + s.Int64N(200)
	s.clocks[rank] = start + 300*int64(op) + s.Int64N(400)
	s.calls++
	s.batch.Events = append(s.batch.Events, trace.Event{
		End: s.clocks[rank], Duration: s.clocks[rank] - start, Posted: start, Bytes: bytes, Comm: 1, Op: op, Role: role,
		Process: processID(int32(rank)), Thread: int32(rank), Peer: int32(peer), Site: trace.SiteID(op), Device: trace.None, PeerDevice: trace.None,
	})
	return &s.batch.Events[len(s.batch.Events)-1]
}

func (s *stencil) next() *trace.Batch {
	s.batch.Reset()
	for ranks := len(s.clocks); len(s.batch.Events) < 2000; s.step++ {
		first, shift, bytes := len(s.batch.Events), 1+s.step%2*(ranks-2), int64(800+24*(s.step/200%50)+8*(s.step%4))
		for rank := range ranks {
			s.call(rank, 1, trace.PostReceive, (rank+ranks-shift)%ranks, 0).Flags = trace.Async
		}
		for rank := range ranks {
			s.call(rank, 2, trace.Send, (rank+shift)%ranks, bytes)
		}
		for rank := range ranks {
			part, wait := s.batch.Events[first+rank], s.call(rank, 3, trace.Call, trace.None, 0)
			part.End, part.Duration, part.Bytes, part.Role, part.Flags, part.Within = wait.End, wait.Duration, bytes, trace.Receive, trace.Part, wait.Op
			s.batch.Events = append(s.batch.Events, part)
		}
		for rank := range ranks {
			if s.step%8 == 0 {
				s.call(rank, 4, trace.Collective, trace.None, 8).Flags = trace.Synchronizing
			}
			s.batch.Until = max(s.batch.Until, s.clocks[rank])
		}
		for rank := range ranks {
			s.clocks[rank] = s.batch.Until
		}
	}
	// The order of a ring: by time, to about a microsecond.
	slices.SortStableFunc(s.batch.Events, func(a, b trace.Event) int { return cmp.Compare(a.End>>10, b.End>>10) })
	return &s.batch
}

// run feeds b.N events to out, leaving the time that it takes to make them out of the figures.
func run(b *testing.B, ranks int, out trace.Sink, finish func() error) (calls int) {
	job := &stencil{Rand: rand.New(rand.NewPCG(1, 1)), clocks: make([]int64, ranks)}
	head := catalog(ranks, true)
	for i, name := range []string{"MPI_Irecv", "MPI_Send", "MPI_Wait", "MPI_Allreduce"} {
		head.Ops = append(head.Ops, trace.Op{ID: trace.OpID(i + 1), API: "mpi", Name: name})
	}
	check(b, out.Add(head))
	b.ReportAllocs()
	began, making, events := time.Now(), time.Duration(0), 0
	for events < b.N {
		before := time.Now()
		batch := job.next()
		making += time.Since(before)
		check(b, out.Add(batch))
		events += len(batch.Events)
	}
	check(b, finish())
	spent := time.Since(began) - making
	b.ReportMetric(float64(spent)/float64(events), "ns/op")
	b.ReportMetric(float64(events)/spent.Seconds(), "events/s")
	return job.calls
}

func BenchmarkCorrelate(b *testing.B) {
	c := New(discard)
	run(b, 4, c.Input("job"), c.Close)
}

// record runs the correlator and the writer together, and reports the recording's size.
func record(b *testing.B, ranks int) (dir string) {
	dir = b.TempDir()
	w, err := trace.Create(dir, trace.Info{})
	check(b, err)
	c := New(w)
	calls := run(b, ranks, c.Input("job"), func() error { check(b, c.Close()); return w.Close() })
	var bytes int64
	check(b, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error { bytes += info.Size(); return err }))
	b.ReportMetric(float64(bytes)/float64(calls), "B/call")
	return dir
}

func BenchmarkRecord4Ranks(b *testing.B)   { record(b, 4) }
func BenchmarkRecord128Ranks(b *testing.B) { record(b, 128) }

func BenchmarkReplay(b *testing.B) {
	recording, err := trace.Open(record(b, 4))
	check(b, err)
	defer recording.Close()
	b.ResetTimer()
	check(b, recording.Replay(discard))
	b.ReportMetric(float64(recording.Events)/b.Elapsed().Seconds(), "events/s")
}
