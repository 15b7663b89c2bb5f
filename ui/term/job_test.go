package term

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name+".golden")
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(path); err != nil || got != string(want) {
		t.Errorf("%s differs (%v); if that is meant, run with -update. Got:\n%s", path, err, got)
	}
}

const (
	opSend trace.OpID = iota + 1
	opIrecv
	opWait
	opAllreduce
	opCopy

	second = int64(1e9)
)

func processOf(rank int) trace.ProcessID { return trace.NewProcessID(4200+rank, 1) }

// jobCatalog begins the history of a ring of ranks, at second 1.
func jobCatalog(ranks int) *trace.Batch {
	batch := &trace.Batch{
		Ops: []trace.Op{
			{ID: opSend, API: "mpi", Name: "MPI_Send"}, {ID: opIrecv, API: "mpi", Name: "MPI_Irecv"},
			{ID: opWait, API: "mpi", Name: "MPI_Wait"}, {ID: opAllreduce, API: "mpi", Name: "MPI_Allreduce"},
			{ID: opCopy, API: "cuda", Name: "cuMemcpyHtoDAsync"},
		},
		Sites: []trace.Site{
			{ID: 1, File: "/usr/lib/libsolver.so.3", Offset: 0x4f2a10, Function: "solver::Halo<double, 3>::exchange(solver::Field<double>&, int)"},
			{ID: 2, File: "/usr/bin/solver", Offset: 0x1a2b},
		},
		Regions: []trace.Region{{ID: 1, Name: "halo"}, {ID: 2, Name: "residual"}},
		Comms:   []trace.Comm{{ID: 1, API: "mpi", Name: "MPI_COMM_WORLD", Size: int32(ranks)}},
	}
	for rank := range ranks {
		batch.Processes = append(batch.Processes, trace.Process{ID: processOf(rank), Name: "solver", Rank: int32(rank), Start: second})
	}
	return batch
}

// jobSecond is what the ring does in its nth second.
func jobSecond(ranks, n int) *trace.Batch {
	batch := &trace.Batch{Until: int64(n+2) * second}
	steps := 40 + n*37%60
	for step := range steps {
		for rank := range ranks {
			add := func(e trace.Event) {
				e.End, e.Process = int64(n+1)*second+int64(step+1)*second/int64(steps), processOf(rank)
				batch.Events = append(batch.Events, e)
			}
			next, previous := (rank+1)%ranks, (rank+ranks-1)%ranks
			bytes := func(sender int) int64 { return int64(1+sender%3) * 512 << (step * step % 11) }
			add(trace.Event{Op: opCopy, Role: trace.HostToDevice, Flags: trace.Async | trace.Pageable, Bytes: 4 << 20, Duration: 21e3})
			add(trace.Event{Op: opIrecv, Role: trace.PostReceive, Peer: int32(previous), Duration: 900, Site: 1, Region: 1})
			add(trace.Event{Op: opSend, Role: trace.Send, Peer: int32(next), Bytes: bytes(rank), Duration: 35e4, Site: 1, Region: 1})
			add(trace.Event{Op: opWait, Duration: int64(1+rank*3%7) * 1e6, Site: 1, Region: 1})
			add(trace.Event{Op: opIrecv, Within: opWait, Flags: trace.Part, Role: trace.Receive, Peer: int32(previous), Bytes: bytes(previous), Site: 1, Region: 1})
			add(trace.Event{Op: opAllreduce, Role: trace.Collective, Comm: 1, Bytes: 8, Duration: 12e4, Site: 2, Region: 2})
		}
	}
	return batch
}

// troubles holds one of everything that makes a report inexact.
func troubles() *trace.Batch {
	return &trace.Batch{
		Events: []trace.Event{
			{End: 2 * second, Process: processOf(0), Op: opSend, Role: trace.Send, Peer: trace.Unknown, Bytes: trace.Unknown},
			{End: 2 * second, Process: processOf(1), Op: opSend, Role: trace.Send, Flags: trace.Failed},
			{End: 2 * second, Process: processOf(1), Op: opWait, Flags: trace.Unfinished},
		},
		Losses: []trace.Loss{{Time: 2 * second, Cause: "ring buffer full", Count: 1234}},
		Gaps:   []trace.Gap{{Process: processOf(1), Op: opWait, Start: second, End: 2 * second, Cause: "over budget"}},
	}
}

func reportOf(batches ...*trace.Batch) *analyze.Report {
	summary := analyze.NewSummary()
	for _, batch := range batches {
		_ = summary.Add(batch)
	}
	return summary.Report()
}
