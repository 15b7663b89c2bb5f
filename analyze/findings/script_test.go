package findings

import (
	"cmp"
	"slices"
	"testing"

	"github.com/dmbpf/dmbpf/trace"
)

const (
	opInit trace.OpID = iota + 1
	opSend
	opIsend
	opRecv
	opIrecv
	opWait
	opTest
	opProbe
	opBarrier
	opAllreduce
	opBcast
	opReduce
	opFinalize
	opNCCL
	opSync
	opDeviceSync
	opCopy
	opCopyAsync
)

var testOps = []trace.Op{
	{ID: opInit, API: "mpi", Name: "MPI_Init"}, {ID: opSend, API: "mpi", Name: "MPI_Send"}, {ID: opIsend, API: "mpi", Name: "MPI_Isend"},
	{ID: opRecv, API: "mpi", Name: "MPI_Recv"}, {ID: opIrecv, API: "mpi", Name: "MPI_Irecv"}, {ID: opWait, API: "mpi", Name: "MPI_Waitall"},
	{ID: opTest, API: "mpi", Name: "MPI_Test"}, {ID: opProbe, API: "mpi", Name: "MPI_Probe"},
	{ID: opBarrier, API: "mpi", Name: "MPI_Barrier"}, {ID: opAllreduce, API: "mpi", Name: "MPI_Allreduce"},
	{ID: opBcast, API: "mpi", Name: "MPI_Bcast"}, {ID: opReduce, API: "mpi", Name: "MPI_Reduce"},
	{ID: opFinalize, API: "mpi", Name: "MPI_Finalize"}, {ID: opNCCL, API: "nccl", Name: "ncclAllReduce"},
	{ID: opSync, API: "cuda", Name: "cuStreamSynchronize"}, {ID: opDeviceSync, API: "cuda", Name: "cudaDeviceSynchronize"},
	{ID: opCopy, API: "cuda", Name: "cuMemcpyDtoH"}, {ID: opCopyAsync, API: "cuda", Name: "cuMemcpyHtoDAsync"},
}

const (
	origin                 = 100 * second
	worldComm trace.CommID = 1
)

// A script is a history in the making. Its times are milliseconds after every rank has left MPI_Init.
type script struct {
	trace.Batch
	ranks   int
	matches uint64
}

func at(ms float64) int64 { return origin + int64(ms*1e6+0.5) }

func processOf(rank int) trace.ProcessID { return trace.NewProcessID(100+rank, 1) }

func newScript(ranks int) *script {
	s := &script{ranks: ranks}
	s.Ops, s.Comms = testOps, []trace.Comm{{ID: worldComm, Name: "MPI_COMM_WORLD", Size: int32(ranks)}}
	for rank := range ranks {
		s.Comms[0].Members = append(s.Comms[0].Members, int32(rank))
		s.Processes = append(s.Processes, trace.Process{ID: processOf(rank), Rank: int32(rank), World: 1, Start: at(-2), FromBirth: true})
		s.call(rank, opInit, trace.Call, -1, 0)
	}
	return s
}

// call adds a row, which is good until the next is added.
func (s *script) call(rank int, op trace.OpID, role trace.Role, from, to float64) *trace.Event {
	s.Events = append(s.Events, trace.Event{
		End: at(to), Duration: at(to) - at(from), Posted: at(from), Process: processOf(rank), Thread: int32(100 + rank),
		Comm: worldComm, Peer: trace.None, Op: op, Site: trace.SiteID(op), Role: role,
	})
	if role != trace.Call {
		s.Events[len(s.Events)-1].Bytes = 8
	}
	return &s.Events[len(s.Events)-1]
}

// A span is the entry and the exit of a call.
type span [2]float64

// message adds a blocking send and its blocking receive.
func (s *script) message(from, to int, sending, receiving span) (send, receive *trace.Event) {
	s.matches++
	s.call(from, opSend, trace.Send, sending[0], sending[1])
	receive = s.call(to, opRecv, trace.Receive, receiving[0], receiving[1])
	send = &s.Events[len(s.Events)-2]
	send.Peer, send.Match, receive.Peer, receive.Match = int32(to), s.matches, int32(from), s.matches
	return send, receive
}

// collective adds a call for each rank. Rank 0 is the root.
func (s *script) collective(op trace.OpID, calls ...span) []trace.Event {
	s.matches++
	for rank, c := range calls {
		e := s.call(rank, op, trace.Collective, c[0], c[1])
		e.Match, e.Peer = s.matches, 0
		e.Flags = map[trace.OpID]trace.Flags{opBarrier: trace.Synchronizing, opAllreduce: trace.Synchronizing, opNCCL: trace.Async}[op]
	}
	return s.Events[len(s.Events)-len(calls):]
}

// loop adds steps of work that each end in an allreduce, and returns the end of the last.
func (s *script) loop(steps int, work func(step, rank int) float64) (now float64) {
	for step := range steps {
		calls, end := make([]span, s.ranks), now
		for rank := range calls {
			calls[rank][0] = now + work(step, rank)
			end = max(end, calls[rank][0]+0.01)
		}
		for rank := range calls {
			calls[rank][1] = end
		}
		s.collective(opAllreduce, calls...)
		now = end
	}
	return now
}

// sample adds a meter with one value for each 100 ms.
func (s *script) sample(meter trace.Meter, from, to, value float64) {
	meter.ID = trace.MeterID(len(s.Meters) + 1)
	s.Meters = append(s.Meters, meter)
	for ; from < to; from += 100 {
		s.Samples = append(s.Samples, trace.Sample{Start: at(from), End: at(from + 100), Meter: meter.ID, Value: value})
	}
}

func (s *script) sorted() *trace.Batch {
	slices.SortStableFunc(s.Events, func(a, b trace.Event) int { return cmp.Compare(a.End, b.End) })
	slices.SortStableFunc(s.Samples, func(a, b trace.Sample) int { return cmp.Compare(a.End, b.End) })
	slices.SortStableFunc(s.Standings, func(a, b trace.Standing) int { return cmp.Compare(a.Time, b.Time) })
	return &s.Batch
}

func (s *script) diagnose() Diagnosis {
	d := New(0, 0)
	_ = d.Add(s.sorted())
	return d.Diagnose()
}

const nobody = -1

// want checks that the history has just one finding, of a kind and about a rank, or none if kind is empty.
func (s *script) want(t *testing.T, name, kind string, rank int) Finding {
	t.Helper()
	found, culprit := s.diagnose().Findings, processOf(rank)
	if rank == nobody {
		culprit = 0
	}
	if len(found) == 1 && found[0].Kind == kind && found[0].Culprit == culprit && found[0].Advice != "" && len(found[0].Evidence) > 0 {
		return found[0]
	}
	if len(found) > 0 || kind != "" {
		t.Errorf("%s: found %+v", name, found)
	}
	return Finding{}
}

func kinds(found []Finding) (all []string) {
	for _, f := range found {
		all = append(all, f.Kind)
	}
	return all
}
