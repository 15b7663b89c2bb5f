package analyze_test

import (
	"math/rand/v2"
	"testing"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

// busyBatch interleaves ranks, sites, sizes and peers at random, and repeats itself after period events.
func busyBatch(ranks, events, period int) *trace.Batch {
	var random *rand.Rand
	batch := &trace.Batch{Ops: testOps, Regions: testRegions, Comms: testComms}
	for rank := range ranks {
		batch.Processes = append(batch.Processes, trace.Process{ID: trace.NewProcessID(100+rank, 1), Rank: int32(rank), Start: 1})
	}
	for site := range trace.SiteID(40) {
		batch.Sites = append(batch.Sites, trace.Site{ID: site + 1, File: "job", Offset: uint64(site)})
	}
	roles := []trace.Role{trace.Send, trace.Receive, trace.Call, trace.Collective}
	for i := range events {
		if i%period == 0 {
			random = rand.New(rand.NewPCG(1, 2))
		}
		rank, site := random.IntN(ranks), random.IntN(40)
		batch.Events = append(batch.Events, trace.Event{
			End: int64(1000 + 100*i), Duration: 50, Bytes: random.Int64N(1 << 20), Comm: 1,
			Process: batch.Processes[rank].ID, Thread: int32(100 + rank), Peer: int32(random.IntN(ranks)),
			Op: trace.OpID(1 + site%4), Role: roles[site%4], Site: trace.SiteID(1 + site), Region: trace.RegionID(site % 3),
		})
	}
	return batch
}

func BenchmarkSummaryAdd(b *testing.B) {
	const events = 1 << 15
	for name, period := range map[string]int{"loop": 16 * 40, "random": events} {
		b.Run(name, func(b *testing.B) {
			batch, summary := busyBatch(16, events, period), analyze.NewSummary()
			_ = summary.Add(batch)
			batch = &trace.Batch{Events: batch.Events}
			b.ReportAllocs()
			for b.Loop() {
				_ = summary.Add(batch)
			}
			b.ReportMetric(float64(b.N*events)/b.Elapsed().Seconds(), "events/s")
		})
	}
}

// BenchmarkPulse is one refresh of the live screen on 128 ranks that all talk to each other.
func BenchmarkPulse(b *testing.B) {
	summary := analyze.NewSummary()
	_ = summary.Add(busyBatch(128, 1<<19, 1<<19))
	monitor := analyze.NewMonitor(summary)
	b.ReportAllocs()
	for b.Loop() {
		monitor.Pulse()
	}
}

func TestAddAllocatesNothingForKnownRows(t *testing.T) {
	batch, summary := busyBatch(8, 1<<12, 1<<12), analyze.NewSummary()
	_ = summary.Add(batch)
	batch = &trace.Batch{Events: batch.Events}
	if allocations := testing.AllocsPerRun(5, func() { _ = summary.Add(batch) }); allocations != 0 {
		t.Errorf("%v allocations a batch", allocations)
	}
}
