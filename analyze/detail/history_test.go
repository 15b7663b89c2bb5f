package detail_test

import (
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	"github.com/dmbpf/dmbpf/trace"
)

const (
	origin = int64(time.Hour)
	ranks  = 3
	// A history has batches of batchEvents events, which end step apart.
	batchEvents = 500
	step        = int64(100 * time.Microsecond)
)

func processID(rank int) trace.ProcessID { return trace.NewProcessID(100+rank, 1) }

func must(t interface{ Fatal(...any) }, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

// shapes has an event of each kind that is counted by a rule of its own.
var shapes = []trace.Event{
	{Op: 1, Role: trace.Send, Peer: 1, Bytes: 64, Site: 1, Region: 1, Device: trace.None},
	{Op: 1, Role: trace.Send, Peer: 2, Bytes: 4096, Site: 2, Device: trace.None},
	{Op: 1, Role: trace.Send, Peer: trace.None, Bytes: 64, Device: trace.None},
	{Op: 1, Role: trace.Send, Peer: 0, Flags: trace.Failed, Device: trace.None},
	{Op: 2, Role: trace.Receive, Peer: 1, Bytes: 64, Within: 3, Flags: trace.Part, Device: trace.None},
	{Op: 3, Peer: trace.None, Region: 2, Device: trace.None},
	{Op: 4, Role: trace.HostToDevice, Peer: trace.None, Bytes: 1 << 20, Flags: trace.Async | trace.Pinned, Device: 0, Stream: 7},
	{Op: 4, Role: trace.DeviceToDevice, Peer: trace.None, Bytes: 1 << 10, Within: 1, Device: 1, PeerDevice: 0},
	{Op: 1, Role: trace.Send, Peer: trace.Unknown, Bytes: trace.Unknown, Device: trace.None},
	{Op: 1, Role: trace.Send, Peer: 1, Bytes: 64, Flags: trace.Unfinished, Device: trace.None},
}

// messyHistory has calls that cross slices, late ones and rows of every table. The last rank hangs at its end.
func messyHistory(batches int) []*trace.Batch {
	random := rand.New(rand.NewPCG(1, 2))
	history := []*trace.Batch{{
		Ops: []trace.Op{
			{ID: 1, API: "mpi", Name: "MPI_Send"}, {ID: 2, API: "mpi", Name: "MPI_Irecv"},
			{ID: 3, API: "mpi", Name: "MPI_Wait"}, {ID: 4, API: "cuda", Name: "cuMemcpyAsync"},
		},
		Sites:      []trace.Site{{ID: 1, File: "job", Offset: 1}, {ID: 2, File: "job", Offset: 2}},
		Regions:    []trace.Region{{ID: 1, Name: "halo"}, {ID: 2, Name: "solve"}},
		Components: []trace.Component{{ID: "eth0", Kind: "nic"}},
		Meters:     []trace.Meter{{ID: 1, Name: "net_tx", Unit: "bytes", Additive: true, Component: "eth0"}},
	}}
	for rank := range ranks {
		history[0].Processes = append(history[0].Processes, trace.Process{ID: processID(rank), Rank: int32(rank), Start: origin})
	}
	now := origin
	for n := range batches {
		b, began, callers := new(trace.Batch), now, ranks
		if n >= batches-20 {
			callers--
		}
		for i := range batchEvents {
			// Some calls end at the same time, and the rare shapes come only late in the history.
			now += step * random.Int64N(3)
			e := shapes[random.IntN(len(shapes)-2*min(1, batches*3/4/(n+1)))]
			e.Process, e.End, e.Duration, e.Posted = processID(random.IntN(callers)), now+1, 20_000+random.Int64N(40_000), trace.Unknown
			e.Thread = int32(e.Process.PID())
			if e.Bytes > 0 {
				e.Bytes += random.Int64N(e.Bytes)
			}
			switch random.IntN(400) {
			case 0:
				e.Duration = random.Int64N(now + 1 - origin)
			case 1:
				e.End, e.Flags = origin+1+random.Int64N(now+1-origin), e.Flags|trace.Late
			}
			if e.Flags.Has(trace.Unfinished) {
				e.Duration = 0
			}
			b.Events = append(b.Events, e)
			if i%8 == 0 {
				b.Traffic = append(b.Traffic, trace.Traffic{
					Start: now - min(step, now-origin), End: now, Process: e.Process, Protocol: "tcp", SentBytes: random.Int64N(999), Within: e.Within,
					Local: netip.MustParseAddrPort("127.0.0.1:1"), Remote: netip.MustParseAddrPort("127.0.0.1:2"), RoundTrip: trace.Unknown,
				})
			}
		}
		now++
		b.Until, b.Samples = now, []trace.Sample{{Start: began, End: now, Meter: 1, Value: float64(random.IntN(1e6))}}
		switch {
		case n == 5:
			b.Losses = []trace.Loss{{Time: now, Cause: "ring buffer full", Count: 3}}
		case n%16 == 9:
			b.Gaps = []trace.Gap{{Process: processID(1), Op: 1, Start: began, End: now, Cause: trace.Sampled}}
			b.Estimates = []trace.Estimate{{Event: shapes[0], Since: began, Count: 50, Low: 40, High: 70}}
			b.Estimates[0].Process, b.Estimates[0].Thread, b.Estimates[0].End = processID(1), 101, now
		case n == batches-10:
			for _, rank := range []int{0, ranks - 1} {
				b.Standings = append(b.Standings, trace.Standing{Time: now, Since: began - 1e8, Process: processID(rank), Thread: int32(100 + rank), Op: 3})
			}
		}
		history, now = append(history, b), now+1
	}
	return history
}

func play(t testing.TB, history []*trace.Batch, out trace.Sink) {
	t.Helper()
	for _, batch := range history {
		must(t, out.Add(batch))
	}
}

func open(t testing.TB, dir string) *trace.Recording {
	t.Helper()
	recording, err := trace.Open(dir)
	must(t, err)
	t.Cleanup(func() { must(t, recording.Close()) })
	return recording
}

func record(t testing.TB, history []*trace.Batch) (dir string) {
	t.Helper()
	dir = t.TempDir()
	writer, err := trace.Create(dir, trace.Info{Start: origin})
	must(t, err)
	play(t, history, writer)
	must(t, writer.Close())
	return dir
}
