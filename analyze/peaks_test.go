package analyze_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

// uploadingNodes has a rank on each node, whose GPU's link peaks from second 2 to 3. Each rank makes one upload.
func uploadingNodes(count int, upload func(node int) (start, end float64, flags trace.Flags)) (nodes []trace.Node, batch *trace.Batch) {
	batch = &trace.Batch{Ops: []trace.Op{{ID: opCopy, API: "cuda", Name: "cuMemcpyHtoD"}}}
	for node := range count {
		host, id, meter := fmt.Sprint("node", node), first.OnNode(node), trace.MeterID(node+1)
		gpu := trace.OnHost(host, "gpu0")
		start, end, flags := upload(node)
		nodes = append(nodes, trace.Node{Name: host})
		batch.Processes = append(batch.Processes, trace.Process{ID: id, Rank: int32(node), Start: secondNs})
		batch.Components = append(batch.Components, trace.Component{ID: gpu, Kind: "gpu"})
		batch.Meters = append(batch.Meters, trace.Meter{ID: meter, Name: "pcie_rx", Unit: "bytes", Additive: true, Component: gpu})
		batch.Events = append(batch.Events, call(id, start, end, trace.Event{Op: opCopy, Role: trace.HostToDevice, Bytes: int64(node + 1), Flags: flags}))
		batch.Samples = append(batch.Samples, trace.Sample{Start: 2 * secondNs, End: 3 * secondNs, Meter: meter, Value: 900})
	}
	return nodes, batch
}

func wantOwnUploads(t *testing.T, r *analyze.Report, nodes int) {
	t.Helper()
	if len(r.Hardware) != nodes {
		t.Fatalf("%d nodes have %d meters", nodes, len(r.Hardware))
	}
	for _, m := range r.Hardware {
		if calls := m.Peak.Calls; len(calls) != 1 || m.Component != fmt.Sprintf("node%d:gpu0", *calls[0].Rank) || calls[0].Bytes != int64(*calls[0].Rank+1) {
			t.Fatalf("under the peak of %s are %+v", m.Component, calls)
		}
	}
}

// What a peak looks at it also keeps, so the memory tells the work.
func TestThePeaksOfManyNodesCostEachTheSame(t *testing.T) {
	for name, end := range map[string]float64{"ends under the peak": 2.5, "outlasts the peak": 4} {
		bytesEach := func(count int) uint64 {
			nodes, batch := uploadingNodes(count, func(int) (float64, float64, trace.Flags) { return 2.1, end, 0 })
			summary := analyze.NewSummary()
			summary.SetNodes(nodes)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_ = summary.Add(batch)
			runtime.ReadMemStats(&after)
			wantOwnUploads(t, summary.Report(), count)
			return (after.TotalAlloc - before.TotalAlloc) / uint64(count)
		}
		if few, many := bytesEach(64), bytesEach(1024); many > 2*few {
			t.Errorf("with a call that %s, each of 64 nodes takes %d bytes, and each of 1024 takes %d", name, few, many)
		}
	}
}

func TestAnotherNodesBurstDoesNotHideWhatWasQueued(t *testing.T) {
	nodes, batch := uploadingNodes(2, func(node int) (float64, float64, trace.Flags) {
		at := 0.5 + 1.4*float64(node)
		return at, at, trace.Async
	})
	summary := analyze.NewSummary()
	summary.SetNodes(nodes)
	_ = summary.Add(batch)
	wantOwnUploads(t, summary.Report(), len(nodes))
}

// A hub names a node some time after its first rows.
func TestPeaksOfNodesThatAreNamedLate(t *testing.T) {
	nodes, batch := uploadingNodes(3, func(int) (float64, float64, trace.Flags) { return 2.1, 2.5, 0 })
	summary, later := analyze.NewSummary(), &trace.Batch{Samples: batch.Samples[1:]}
	batch.Samples = batch.Samples[:1]
	_ = summary.Add(batch)
	summary.SetNodes(nodes)
	_ = summary.Add(later)
	wantOwnUploads(t, summary.Report(), len(nodes))
}
