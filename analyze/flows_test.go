package analyze_test

import (
	"fmt"
	"net/netip"
	"testing"

	"pgregory.net/rapid"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

func socketRow(process trace.ProcessID, namespace uint32, protocol, local, remote string) trace.Traffic {
	row := trace.Traffic{
		Start: 2 * secondNs, End: 2 * secondNs, Process: process, Namespace: namespace, Protocol: protocol,
		Local: netip.MustParseAddrPort(local), SentBytes: 1, RoundTrip: trace.Unknown,
	}
	row.Remote, _ = netip.ParseAddrPort(remote)
	return row
}

func TestFlowFields(t *testing.T) {
	batch := twoRanks()
	out, in := socketRow(first, 1, "tcp", "10.0.0.1:1024", "10.0.0.2:40000"), socketRow(second, 2, "tcp", "10.0.0.2:40000", "10.0.0.1:1024")
	out.SentBytes, out.Within, out.RoundTrip, in.SentBytes, in.ReceivedBytes = 100, opSend, 50_000, 0, 100
	again := out
	again.Within, again.SentBytes, again.Retransmits, again.RoundTrip = 0, 0, 3, trace.Unknown
	batch.Traffic = []trace.Traffic{out, in, again}

	r := reportOf(analyze.Selection{}, batch)
	wantJSON(t, r.Flows[0], `{"rank":0,"pid":100,"protocol":"tcp","local":"10.0.0.1:1024","remote":"10.0.0.2:40000",`+
		`"peer":{"rank":1,"pid":101},"sent_bytes":100,"received_bytes":0,"exact":true,"retransmits":3,"round_trip_seconds":0.00005}`)
	wantJSON(t, r.SocketCalls, `[{"api":"mpi","op":"MPI_Send","sent_bytes":100,"received_bytes":0,"exact":true},`+
		`{"api":"","op":"","sent_bytes":0,"received_bytes":100,"exact":true}]`)
	if r.Total.Bytes != 0 || len(r.Movement) != 0 {
		t.Errorf("socket bytes were added to those of calls: %+v", r.Total)
	}
	if flows := reportOf(analyze.Selection{Pair: &analyze.RankPair{From: 1, To: 0}}, batch).Flows; len(flows) != 1 || flows[0].PID != 101 {
		t.Errorf("the pair 1:0 has the flows %+v", flows)
	}

	batch.Gaps = []trace.Gap{{Process: first, Op: opSend, Start: secondNs, End: 2 * secondNs}}
	if r := reportOf(analyze.Selection{}, batch); !r.Flows[0].Exact || r.SocketCalls[0].Exact {
		t.Errorf("a gap hides the call around some bytes, and not the bytes: %+v, %+v", r.Flows[0], r.SocketCalls[0])
	}
	batch.Losses = []trace.Loss{{Time: 2 * secondNs, Count: 1}}
	if reportOf(analyze.Selection{}, batch).Flows[0].Exact {
		t.Error("a flow is exact after a loss")
	}
}

func TestAPeerIsNamedOnlyWhenCertain(t *testing.T) {
	third := trace.NewProcessID(102, 1)
	tcp, udp := socketRow(first, 1, "tcp", "127.0.0.1:1", "127.0.0.1:2"), socketRow(first, 1, "udp", "0.0.0.0:1", "127.0.0.1:2")
	for name, test := range map[string]struct {
		rows []trace.Traffic
		want string
	}{
		"loopback":                    {[]trace.Traffic{tcp, socketRow(second, 1, "tcp", "127.0.0.1:2", "127.0.0.1:1")}, `{"rank":1,"pid":101}`},
		"another namespace's":         {[]trace.Traffic{tcp, socketRow(second, 2, "tcp", "127.0.0.1:2", "127.0.0.1:1")}, "null"},
		"another protocol":            {[]trace.Traffic{tcp, socketRow(second, 1, "udp", "127.0.0.1:2", "127.0.0.1:1")}, "null"},
		"a server on every address":   {[]trace.Traffic{udp, socketRow(second, 1, "udp", "[::]:2", "")}, `{"rank":1,"pid":101}`},
		"two processes on one socket": {[]trace.Traffic{udp, socketRow(second, 1, "udp", "[::]:2", ""), socketRow(third, 1, "udp", "[::]:2", "")}, "null"},
	} {
		t.Run(name, func(t *testing.T) {
			batch := twoRanks()
			batch.Traffic = test.rows
			wantJSON(t, reportOf(analyze.Selection{}, batch).Flows[0].Peer, test.want)
		})
	}
}

func TestSocketBytesAreCountedOnceInEachTotal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		batch := twoRanks()
		var sent int64
		for i := range rapid.IntRange(0, 40).Draw(t, "rows") {
			row := socketRow(batch.Processes[rapid.IntRange(0, 1).Draw(t, "rank")].ID, 1, "tcp",
				fmt.Sprint("127.0.0.1:", rapid.IntRange(1, 3).Draw(t, "local")), fmt.Sprint("127.0.0.1:", rapid.IntRange(1, 3).Draw(t, "remote")))
			row.End += int64(i) * secondNs / 10
			row.SentBytes, row.Within = rapid.Int64Range(0, 1<<40).Draw(t, "bytes"), trace.OpID(rapid.IntRange(0, 3).Draw(t, "op"))
			batch.Traffic, sent = append(batch.Traffic, row), sent+row.SentBytes
		}
		cut := rapid.Int64Range(1, 7*secondNs).Draw(t, "cut")
		var byFlow, byCall int64
		for _, half := range []analyze.Selection{{To: cut}, {From: cut}} {
			r := reportOf(half, batch)
			for _, flow := range r.Flows {
				byFlow += flow.SentBytes
			}
			for _, call := range r.SocketCalls {
				byCall += call.SentBytes
			}
		}
		if byFlow != sent || byCall != sent {
			t.Fatalf("of %d bytes, the flows have %d and the calls %d", sent, byFlow, byCall)
		}
	})
}
