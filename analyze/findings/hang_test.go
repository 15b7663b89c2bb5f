package findings

import (
	"strings"
	"testing"

	"github.com/dmbpf/dmbpf/trace"
)

const looks = 8

// stand finds a rank in a call that began at 100 ms, once a second.
func (s *script) stand(rank int, op trace.OpID, role trace.Role, peer, tag int32) {
	for look := 1; look <= looks; look++ {
		s.Standings = append(s.Standings, trace.Standing{
			Time: at(1000 * float64(look)), Since: at(100), Process: processOf(rank), Thread: int32(100 + rank),
			Op: op, Role: role, Peer: peer, Tag: tag, Comm: worldComm, Site: trace.SiteID(op),
		})
	}
	s.Until = at(1000*looks + 500)
}

func (s *script) gather(op trace.OpID, ranks ...int) {
	for _, rank := range ranks {
		s.stand(rank, op, trace.Collective, trace.None, trace.None)
	}
}

// attachLate leaves only what can be read from a job that hung before the trace began.
func (s *script) attachLate() {
	s.Events, s.Comms = nil, nil
	for i := range s.Processes {
		s.Processes[i].FromBirth = false
	}
	for i := range s.Standings {
		row := &s.Standings[i]
		row.Since, row.Peer, row.Tag, row.Comm = trace.Unknown, trace.Unknown, trace.Unknown, 0
	}
}

func (s *script) ring() {
	for rank := range int32(3) {
		s.stand(int(rank), opRecv, trace.Receive, (rank+1)%3, 0)
	}
}

func (s *script) useCPU(rank int, share float64) {
	s.sample(trace.Meter{Name: "cpu", Process: processOf(rank)}, 0, 1000*looks, share/10)
}

func TestHangs(t *testing.T) {
	for name, test := range map[string]struct {
		write func(s *script)
		kind  string
		rank  int
		// phrase is in the text or the evidence.
		phrase string
	}{
		"cycle": {(*script).ring, Hang, 0, "MPI_Recv, 0 → 1 → 2 → 0"},
		"cycle with a rank behind it": {func(s *script) {
			s.stand(0, opRecv, trace.Receive, 1, 0)
			s.stand(1, opSend, trace.Send, 2, 0)
			s.stand(2, opSend, trace.Send, 1, 0)
		}, Hang, 1, "1 → 2 → 1"},
		"wrong tag": {func(s *script) {
			s.stand(0, opSend, trace.Send, 1, 7)
			s.stand(1, opRecv, trace.Receive, 0, 8)
		}, Hang, 0, "with tag 8 for 7.90 s, waiting for rank 0"},
		"cycle after a late attach": {func(s *script) { s.ring(); s.attachLate() }, Hang, nobody, "for at least 7.00 s; its peer is not known"},
		"cycle in a job that was then killed": {func(s *script) {
			s.ring()
			s.Until = at(60000)
			for i := range s.Processes {
				s.Processes[i].End = at(1000*looks + 300)
				s.call(i, opRecv, trace.Receive, 1000*looks+300, 1000*looks+300).Flags = trace.Unfinished
			}
		}, Hang, 0, "0 → 1 → 2 → 0"},
		"mismatched collectives": {func(s *script) { s.gather(opAllreduce, 0, 2); s.gather(opBarrier, 1) },
			Hang, 1, "ranks 0,2 wait in MPI_Allreduce, but rank 1 is in MPI_Barrier"},
		"mismatch after a late attach": {func(s *script) { s.gather(opAllreduce, 0, 2); s.gather(opBarrier, 1); s.attachLate() },
			Hang, 1, "rank 1 is in MPI_Barrier"},
		"one went on to finalize": {func(s *script) {
			s.gather(opAllreduce, 0, 1)
			s.stand(2, opFinalize, trace.Call, trace.None, trace.None)
		},
			Hang, 2, "while rank 2 is in MPI_Finalize"},
		"one has exited": {func(s *script) { s.gather(opAllreduce, 0, 1); s.Processes[2].End = at(200) }, Hang, 2, "rank 2 has exited"},
		"one sleeps":     {func(s *script) { s.gather(opAllreduce, 0, 1); s.useCPU(2, 0) }, Hang, 2, "rank 2 sleeps"},
		"one computes":   {func(s *script) { s.gather(opAllreduce, 0, 1); s.useCPU(2, 1) }, Stall, 2, "rank 2 is in no long call"},
		"a chain ends at one that computes": {func(s *script) {
			s.stand(0, opRecv, trace.Receive, 1, 0)
			s.stand(1, opRecv, trace.Receive, 2, 0)
		}, Stall, 2, "rank 0 is in MPI_Recv on MPI_COMM_WORLD with tag 0 for 7.90 s, waiting for rank 1"},
		"a wildcard may yet be served": {func(s *script) {
			s.stand(0, opRecv, trace.Receive, trace.Any, 0)
			s.stand(1, opRecv, trace.Receive, 0, 0)
		}, Stall, 2, "waiting for any of ranks 1-2"},
		"the missing rank is on another node": {func(s *script) {
			s.Comms[0].Size, s.Comms[0].Members = 4, []int32{0, 1, 2, 3}
			s.gather(opAllreduce, 0, 1, 2)
		}, Stall, nobody, "waiting for rank 3"},
		"one NCCL collective short": {func(s *script) {
			s.collective(opNCCL, span{1, 2}, span{1, 2}, span{1, 2})
			s.collective(opNCCL, span{3, 4}, span{3, 4})
			s.stand(0, opSync, trace.Call, trace.None, trace.None)
			s.stand(1, opSync, trace.Call, trace.None, trace.None)
			s.gather(opBarrier, 2)
		}, Hang, 2, "waiting for rank 2 to enqueue collective 2, ncclAllReduce"},

		"a long kernel": {write: func(s *script) {
			for rank := range 3 {
				s.stand(rank, opSync, trace.Call, trace.None, trace.None)
			}
		}},
		"a long message": {write: func(s *script) {
			s.stand(0, opSend, trace.Send, 1, 7)
			s.stand(1, opRecv, trace.Receive, 0, 7)
		}},
		"the last rank writes its output": {write: func(s *script) {
			s.stand(0, opFinalize, trace.Call, trace.None, trace.None)
			s.stand(1, opFinalize, trace.Call, trace.None, trace.None)
			s.useCPU(2, 0)
		}},
		"listeners beside threads that compute": {write: func(s *script) {
			s.ring()
			for i := range s.Standings {
				s.Standings[i].Thread += 50
			}
		}},
		"the calls have returned": {write: func(s *script) {
			s.ring()
			for rank := range 3 {
				s.call(rank, opRecv, trace.Receive, 100, 1000*looks+100)
			}
		}},
		"the calls have returned unseen": {write: func(s *script) { s.ring(); s.Until = at(1000*looks + 3000) }},
		"not for long yet": {write: func(s *script) {
			s.ring()
			for i := range s.Standings {
				s.Standings[i].Since = s.Standings[i].Time - 500*millisecond
			}
		}},
	} {
		s := newScript(3)
		test.write(s)
		if f := s.want(t, name, test.kind, test.rank); !strings.Contains(f.Text+"\n"+strings.Join(f.Evidence, "\n"), test.phrase) {
			t.Errorf("%s: found %+v", name, f)
		}
	}
}
