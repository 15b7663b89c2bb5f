package analyze_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

// drawHistory makes one batch in which every rule of counting has a say. The calls of a thread do not overlap.
func drawHistory(t *rapid.T) *trace.Batch {
	batch := &trace.Batch{Ops: testOps, Sites: testSites, Regions: testRegions, Comms: testComms}
	for i := range rapid.IntRange(1, 4).Draw(t, "processes") {
		batch.Processes = append(batch.Processes, trace.Process{
			ID: trace.NewProcessID(100+i, 1), Start: int64(1 + i),
			Rank: pick[int32](t, 0, 1, 2, trace.None), World: pick[uint64](t, 7, 7, 3),
		})
	}
	clock := int64(10)
	for range rapid.IntRange(0, 300).Draw(t, "events") {
		e := trace.Event{
			Duration: pick[int64](t, 0, 1, 5, 40), Bytes: pick[int64](t, 0, 1, 8, 1000, 1<<33, trace.Unknown),
			Process: pick(t, batch.Processes...).ID, Thread: pick[int32](t, 1, 2),
			Peer: pick[int32](t, 0, 1, 2, trace.None, trace.Unknown), Comm: pick[trace.CommID](t, 1, 2),
			Op: pick(t, testOps...).ID, Within: pick[trace.OpID](t, 0, 0, opWait),
			Site: pick(t, testSites...).ID, Region: pick[trace.RegionID](t, 0, 1, 2),
			Flags:  pick(t, 0, 0, 0, trace.Part, trace.Failed, trace.Part|trace.Failed, trace.Unfinished),
			Role:   pick(t, trace.Send, trace.Send, trace.Receive, trace.Call, trace.Collective, trace.HostToDevice, trace.DeviceToDevice),
			Device: pick[int8](t, 0, 1, trace.None), PeerDevice: pick[int8](t, 0, 1),
		}
		if e.Flags == trace.Unfinished {
			e.Duration = 0
		}
		clock += e.Duration + pick[int64](t, 0, 3)
		e.End = clock
		batch.Events = append(batch.Events, e)
	}
	batch.Until = clock + 1
	return batch
}

func pick[T any](t *rapid.T, values ...T) T { return rapid.SampledFrom(values).Draw(t, "") }

func drawSelection(t *rapid.T) analyze.Selection {
	return analyze.Selection{
		From: pick[int64](t, 0, 0, 30, 200), To: pick[int64](t, 0, 0, 250, 900),
		Ranks:   pick(t, nil, nil, []int32{0}, []int32{1, 2}),
		Pair:    pick(t, nil, nil, nil, &analyze.RankPair{From: 0, To: 1}),
		Ops:     pick(t, nil, nil, []string{"mpi_send", "ncclSend"}),
		Regions: pick(t, nil, nil, []string{"solve"}),
		Devices: pick(t, nil, nil, []int8{1}),
	}
}

func isSelected(s analyze.Selection, e trace.Event, p trace.Process) bool {
	return e.End >= s.From && (s.To == 0 || e.End < s.To) &&
		(s.Ranks == nil || slices.Contains(s.Ranks, p.Rank)) &&
		(s.Pair == nil || e.Role == trace.Send && p.Rank == 0 && e.Peer == 1) &&
		(s.Ops == nil || e.Op == opSend || e.Op == opNCCLSend) &&
		(s.Regions == nil || e.Region == 1) &&
		(s.Devices == nil || e.Device == 1 || e.Role == trace.DeviceToDevice && e.PeerDevice == 1)
}

// figures holds every number of a report that is not zero, by a name.
type figures map[string]int64

func (f figures) add(value int64, name ...any) {
	if value != 0 {
		f[strings.TrimSpace(fmt.Sprintln(name...))] += value
	}
}

func (f figures) addTally(t analyze.Tally, name ...any) {
	row := fmt.Sprintln(name...)
	f.add(t.Count, row, "count")
	f.add(t.Errors, row, "errors")
	f.add(t.Bytes, row, "bytes")
	f.add(int64(math.Round(t.Seconds*1e9)), row, "time")
	f.add(t.UnknownBytes, row, "unknown")
	f.add(t.Unfinished, row, "unfinished")
}

func one(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

// naive follows docs/report.md one event at a time.
func naive(batch *trace.Batch, selection analyze.Selection) figures {
	var worlds []uint64
	for _, p := range batch.Processes {
		if p.Rank >= 0 && !slices.Contains(worlds, p.World) {
			worlds = append(worlds, p.World)
		}
	}
	f := figures{}
	for _, e := range batch.Events {
		p := batch.Processes[e.Process.PID()-100]
		if !isSelected(selection, e, p) {
			continue
		}
		world := int(one(len(worlds) > 1 && p.Rank >= 0)) * (slices.Index(worlds, p.World) + 1)
		op, pid := testOps[e.Op-1], p.ID.PID()
		part, failed, unfinished := e.Flags.Has(trace.Part), e.Flags.Has(trace.Failed), e.Flags.Has(trace.Unfinished)
		unknown := !failed && (e.Bytes == trace.Unknown || unfinished && (e.Role != trace.Call || e.Bytes > 0))
		call := analyze.Tally{
			Count: one(!part), Errors: one(failed && (!part || e.Role == trace.Call)), Bytes: e.Bytes * one(!failed && !unknown),
			Seconds:  float64(e.Duration*one(!part)) / 1e9,
			Accuracy: analyze.Accuracy{UnknownBytes: one(unknown), Unfinished: one(unfinished)},
		}
		f.addTally(call, "call", pid, op.Name)
		f.addTally(call, "op", op.Name)
		f.addTally(call, "site", testSites[e.Site-1].Offset, op.Name)

		moves := e.Role != trace.Call && (e.Peer != trace.None || e.Role != trace.Send && e.Role != trace.Receive)
		if e.Within == 0 || part && e.Role < trace.HostToDevice {
			outer := call
			outer.Bytes, outer.UnknownBytes = call.Bytes*one(moves), call.UnknownBytes*one(moves)
			if e.Region != 0 {
				f.addTally(outer, "region", testRegions[e.Region-1].Name)
			}
			outer.Seconds = 0 // TestTimeInCallsIsClipped covers it.
			f.addTally(outer, "rank", pid)
			f.add(outer.Bytes*one(e.Role == trace.Send), "sent", pid)
			f.add(outer.Bytes*one(e.Role == trace.Receive), "received", pid)
		}
		if !moves {
			continue
		}
		transfer := call
		transfer.Count, transfer.Errors = 1, one(failed)
		f.addTally(transfer, "movement", op.API, e.Role)
		if !failed && !unknown {
			f.add(1, "size", op.API, e.Role, int64(math.Exp2(math.Floor(math.Log2(float64(e.Bytes))))))
		}
		switch {
		case e.Role == trace.Collective:
			f.addTally(transfer, "collective", world, fmt.Sprintf("%016x", e.Comm), op.Name)
		case e.Role == trace.HostToDevice || e.Role == trace.DeviceToDevice:
			f.addTally(transfer, "gpu", pid, e.Role, max(e.Device, -1))
		case e.Role != trace.Send || failed:
		case unfinished || e.Peer < 0 || p.Rank < 0:
			f.addTally(transfer, "unpaired")
		default:
			transfer.Seconds = 0
			f.addTally(transfer, "pair", op.API, world, p.Rank, e.Peer)
		}
	}
	return f
}

func figuresOf(r *analyze.Report) figures {
	f := figures{}
	for _, c := range r.Calls {
		f.addTally(c.Tally, "call", c.PID, c.Op)
	}
	for _, o := range r.Ops {
		f.addTally(o.Tally, "op", o.Op)
	}
	for _, s := range r.Sites {
		f.addTally(s.Tally, "site", s.Offset, s.Op)
	}
	for _, region := range r.Regions {
		f.addTally(region.Tally, "region", region.Name)
	}
	for _, rank := range r.Ranks {
		rank.Seconds = 0
		f.addTally(rank.Tally, "rank", rank.PID)
		f.add(rank.SentBytes, "sent", rank.PID)
		f.add(rank.ReceivedBytes, "received", rank.PID)
	}
	for _, m := range r.Movement {
		f.addTally(m.Tally, "movement", m.API, m.Role)
		for _, bucket := range m.Sizes {
			f.add(bucket.Count, "size", m.API, m.Role, bucket.MinBytes)
		}
	}
	for _, c := range r.Collectives {
		f.addTally(c.Tally, "collective", c.World, c.Comm, c.Op)
	}
	for _, g := range r.GPU {
		if g.Device == nil {
			g.Device = new(int8(-1))
		}
		f.addTally(g.Tally, "gpu", g.PID, g.Direction, *g.Device)
	}
	for _, p := range r.Pairs {
		f.addTally(analyze.Tally{Count: p.Messages, Bytes: p.Bytes, Accuracy: p.Accuracy}, "pair", p.API, p.World, p.From, p.To)
	}
	f.addTally(r.Unpaired, "unpaired")
	return f
}

func mustMatch(t *rapid.T, got, want figures) {
	for _, name := range slices.Concat(slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(want))) {
		if got[name] != want[name] {
			t.Fatalf("%q is %d, want %d", name, got[name], want[name])
		}
	}
}

func TestReportEqualsNaiveCount(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		batch := drawHistory(t)
		for _, selection := range []analyze.Selection{{}, drawSelection(t)} {
			mustMatch(t, figuresOf(reportOf(selection, batch)), naive(batch, selection))
		}
	})
}

func TestReportIgnoresBatchingAndLateRanks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		whole, selection := drawHistory(t), drawSelection(t)
		pieces := []*trace.Batch{{Ops: testOps, Sites: testSites, Regions: testRegions, Comms: testComms}}
		for events := range slices.Chunk(whole.Events, rapid.IntRange(1, 50).Draw(t, "batch size")) {
			pieces = append(pieces, &trace.Batch{Events: events})
		}
		pieces = append(pieces, &trace.Batch{Until: whole.Until, Processes: rapid.Permutation(whole.Processes).Draw(t, "order")})
		got, _ := json.Marshal(reportOf(selection, pieces...))
		want, _ := json.Marshal(reportOf(selection, whole))
		if string(got) != string(want) {
			t.Fatalf("in pieces:\n%s\nwhole:\n%s", got, want)
		}
	})
}

func TestTimeInCallsIsClipped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		batch := drawHistory(t)
		from := rapid.Int64Range(1, batch.Until).Draw(t, "from")
		to := rapid.Int64Range(from+1, batch.Until+5).Draw(t, "to")
		want, got := figures{}, figures{}
		for _, e := range batch.Events {
			for tick := e.Start(); tick < e.End; tick++ {
				want.add(one(e.Within == 0 && !e.Flags.Has(trace.Part) && from <= tick && tick < to), e.Process.PID())
			}
		}
		for _, rank := range reportOf(analyze.Selection{From: from, To: to}, batch).Ranks {
			got.add(int64(math.Round(rank.Seconds*1e9)), rank.PID)
			if rank.Share < 0 || rank.Share > 1 {
				t.Fatalf("share %v", rank.Share)
			}
		}
		mustMatch(t, got, want)
	})
}

// Whatever is dropped and owned up to, by a loss or a gap, the bounds hold the true counts.
func TestBoundsHoldTheTruth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		whole := drawHistory(t)
		holed := *whole
		holed.Events = nil
		for _, e := range whole.Events {
			switch rapid.IntRange(0, 60).Draw(t, "fate") {
			case 31:
				holed.Losses = append(holed.Losses, trace.Loss{Time: e.End, Cause: "full", Count: 1})
			case 32:
				holed.Gaps = append(holed.Gaps, trace.Gap{Process: e.Process, Op: pick(t, 0, e.Op), Start: e.Start(), End: e.End})
			default:
				holed.Events = append(holed.Events, e)
			}
		}
		truth, r := naive(whole, analyze.Selection{}), reportOf(analyze.Selection{}, &holed)
		check := func(count int64, a analyze.Accuracy, name ...any) {
			want := truth[fmt.Sprintln(name...)+" count"]
			if a.Exact && count != want || !a.Exact && (want < a.CountLow || a.CountHigh != nil && want > *a.CountHigh) {
				t.Fatalf("%v: %d with %+v does not hold %d", name, count, a.Bounds, want)
			}
		}
		for _, c := range r.Calls {
			check(c.Count, c.Accuracy, "call", c.PID, c.Op)
		}
		for _, o := range r.Ops {
			check(o.Count, o.Accuracy, "op", o.Op)
		}
		for _, p := range r.Pairs {
			check(p.Messages, p.Accuracy, "pair", p.API, p.World, p.From, p.To)
		}
		for _, c := range r.Collectives {
			check(c.Count, c.Accuracy, "collective", c.World, c.Comm, c.Op)
		}
		for _, m := range r.Movement {
			check(m.Count, m.Accuracy, "movement", m.API, m.Role)
		}
		for _, rank := range r.Ranks {
			check(rank.Count, rank.Accuracy, "rank", rank.PID)
		}
		if r.Exact && len(holed.Events) < len(whole.Events) {
			t.Fatal("a report that lacks events is exact")
		}
	})
}
