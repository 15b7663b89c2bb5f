package synthetic

import "github.com/dmbpf/dmbpf/trace"

// Awkward gives a short history of two ranks that has one of each row that is easily miscounted.
// The first rank's program, a region and a caller all have the given name. Its times are nanoseconds after [Start].
func Awkward(name string) *trace.Batch {
	const send, recv, irecv, wait, toDevice, allocate = 1, 2, 3, 4, 5, 6
	a, b := processID(0), processID(1)
	batch := &trace.Batch{
		Until: Start + 9000,
		Ops: []trace.Op{
			{ID: send, API: "mpi", Name: "MPI_Send"}, {ID: recv, API: "mpi", Name: "MPI_Recv"},
			{ID: irecv, API: "mpi", Name: "MPI_Irecv"}, {ID: wait, API: "mpi", Name: "MPI_Wait"},
			{ID: toDevice, API: "cuda", Name: "cuMemcpyHtoD"}, {ID: allocate, API: "cuda", Name: "cuMemAlloc"},
		},
		Sites: []trace.Site{
			{ID: 1, File: "/opt/job", Offset: 16, Function: name}, {ID: 2, File: "/opt/job", Offset: 32, Function: "main", Source: "job.c", Line: 9},
		},
		Paths:   []trace.Path{{ID: 1, Site: 2}, {ID: 2, Caller: 1, Site: 1, Observed: true}},
		Regions: []trace.Region{{ID: 1, Name: name}},
		Processes: []trace.Process{
			{ID: a, Name: name, Rank: 0, World: 1, Start: Start}, {ID: b, Name: "solver", Rank: 1, World: 1, Start: Start},
		},
		Components: []trace.Component{{ID: "eth0", Kind: "nic"}},
		Meters:     []trace.Meter{{ID: 1, Name: "net_tx", Unit: "bytes", Additive: true, Component: "eth0"}},
		Samples:    []trace.Sample{{Start: Start, End: Start + 2000, Meter: 1, Value: 4, AtLeast: true}},
		Traffic:    []trace.Traffic{{Start: Start, End: Start + 2000, Process: a, Protocol: "tcp", SentBytes: 70, Retransmits: 2}},
		Gaps: []trace.Gap{
			{Process: a, Op: send, Start: Start + 4000, End: Start + 8000, Cause: trace.Sampled},
			{Process: a, Op: recv, Start: Start + 5000, End: Start + 8500, Cause: trace.Sampled},
		},
		Standings: []trace.Standing{{Time: Start + 9000, Since: Start + 3000, Process: b, Thread: firstPID + 1, Op: recv, Tag: trace.Any}},
	}
	add := func(process trace.ProcessID, start, end int64, e trace.Event) {
		e.Process, e.Thread, e.Site, e.Tag, e.Device, e.PeerDevice = process, int32(process.PID()), 1, trace.None, trace.None, trace.None
		e.End, e.Duration, e.Posted, e.Path = Start+end, end-start, Start+start, 2
		batch.Events = append(batch.Events, e)
	}
	add(a, 250, 280, trace.Event{Op: toDevice, Within: send, Role: trace.HostToDevice, Bytes: 64, Peer: trace.None, Region: 1})
	add(a, 200, 300, trace.Event{Op: send, Role: trace.Send, Bytes: 64, Peer: 1, Match: 1, Region: 1})
	add(b, 100, 400, trace.Event{Op: recv, Role: trace.Receive, Bytes: 64, Match: 1})
	add(b, 500, 510, trace.Event{Op: irecv, Role: trace.PostReceive, Peer: trace.Any, Flags: trace.Async})
	add(a, 700, 750, trace.Event{Op: send, Role: trace.Send, Bytes: 8, Peer: 1, Match: 2, Region: 1})
	add(b, 600, 800, trace.Event{Op: wait, Peer: trace.None})
	add(b, 600, 800, trace.Event{Op: irecv, Within: wait, Role: trace.Receive, Bytes: 8, Match: 2, Flags: trace.Part})
	add(a, 900, 910, trace.Event{Op: send, Role: trace.Send, Bytes: 1000, Peer: trace.None})
	add(a, 1000, 1010, trace.Event{Op: send, Role: trace.Send, Peer: 1, Flags: trace.Failed, Result: 6})
	add(a, 1100, 1110, trace.Event{Op: send, Role: trace.Send, Bytes: trace.Unknown, Peer: 1})
	add(a, 1200, 1210, trace.Event{Op: allocate, Bytes: 1 << 20, Peer: trace.None})
	add(a, 1300, 1300, trace.Event{Op: send, Role: trace.Send, Bytes: 500, Peer: 1, Flags: trace.Unfinished})

	typical := batch.Events[4]
	typical.End, typical.Posted, typical.Match = Start+8000, trace.Unknown, 0
	batch.Estimates = []trace.Estimate{{Event: typical, Since: Start + 4000, Count: 40, Low: 30, High: 55}}
	return batch
}
