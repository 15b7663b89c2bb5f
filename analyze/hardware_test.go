package analyze_test

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

const (
	pcieIn trace.MeterID = iota + 1
	gpuPower
	gpuEnergy
	firstOnGPU0
	secondOnGPU1
	socketEnergy
	ethernetOut

	opCopy = opNCCLSend + 1
)

// onNode is two ranks with a GPU each, traced from second 1.
func onNode(events []trace.Event, samples ...trace.Sample) *trace.Batch {
	batch := twoRanks(events...)
	batch.Ops = append(slices.Clone(batch.Ops), trace.Op{ID: opCopy, API: "cuda", Name: "cuMemcpyHtoD"})
	batch.Regions = testRegions
	batch.Components = []trace.Component{{ID: "gpu0", Kind: "gpu"}, {ID: "gpu1", Kind: "gpu"}, {ID: "socket0", Kind: "socket"}, {ID: "eth0", Kind: "nic"}}
	batch.Meters = []trace.Meter{
		{ID: pcieIn, Name: "pcie_rx", Unit: "bytes", Additive: true, Component: "gpu0"},
		{ID: gpuPower, Name: "power", Unit: "watts", Component: "gpu0"},
		{ID: gpuEnergy, Name: "energy", Unit: "joules", Additive: true, Component: "gpu0"},
		{ID: firstOnGPU0, Name: "gpu_memory", Unit: "bytes", Component: "gpu0", Process: first},
		{ID: secondOnGPU1, Name: "gpu_memory", Unit: "bytes", Component: "gpu1", Process: second},
		{ID: socketEnergy, Name: "energy", Unit: "joules", Additive: true, Component: "socket0"},
		{ID: ethernetOut, Name: "net_tx", Unit: "bytes", Additive: true, Component: "eth0"},
	}
	batch.Samples = append([]trace.Sample{{Start: secondNs, End: secondNs, Meter: firstOnGPU0}, {Start: secondNs, End: secondNs, Meter: secondOnGPU1}}, samples...)
	slices.SortStableFunc(batch.Samples, func(a, b trace.Sample) int { return cmp.Compare(a.End, b.End) })
	slices.SortStableFunc(batch.Events, func(a, b trace.Event) int { return cmp.Compare(a.End, b.End) })
	return batch
}

// eachSecond gives a meter's samples from second 1 on.
func eachSecond(meter trace.MeterID, values ...float64) (samples []trace.Sample) {
	for i, value := range values {
		samples = append(samples, trace.Sample{Start: int64(i+1) * secondNs, End: int64(i+2) * secondNs, Meter: meter, Value: value})
	}
	return samples
}

func call(process trace.ProcessID, start, end float64, e trace.Event) trace.Event {
	e.Process, e.End, e.Duration = process, int64(end*1e9), int64(end*1e9)-int64(start*1e9)
	return e
}

func meterOf(t *testing.T, r *analyze.Report, name string) analyze.Meter {
	t.Helper()
	i := slices.IndexFunc(r.Hardware, func(m analyze.Meter) bool { return m.Name == name })
	if i < 0 {
		t.Fatalf("no %s among %+v", name, r.Hardware)
	}
	return r.Hardware[i]
}

func TestWhatTheHardwareDidInARange(t *testing.T) {
	batch := onNode(nil, slices.Concat(eachSecond(gpuPower, 100, 200, 600), eachSecond(gpuEnergy, 100, 200, 600))...)
	whole := reportOf(analyze.Selection{From: 2 * secondNs}, batch)
	wantJSON(t, meterOf(t, whole, "energy"), `{"component":"gpu0","meter":"energy","unit":"joules","seconds":2,"total":800,"mean":400,"exact":true}`)
	part := reportOf(analyze.Selection{From: 2.25e9, To: 3.25e9}, batch)
	wantJSON(t, meterOf(t, part, "power"), `{"component":"gpu0","meter":"power","unit":"watts","seconds":1,"mean":300,"max":600,"exact":true}`)
	wantJSON(t, meterOf(t, part, "energy"), `{"component":"gpu0","meter":"energy","unit":"joules","seconds":1,"total":300,"mean":300,"exact":false,"estimated":true}`)

	batch.Samples[len(batch.Samples)-1].AtLeast = true
	if r := reportOf(analyze.Selection{}, batch); meterOf(t, r, "energy").Certainty() != analyze.AtLeast || !r.Exact {
		t.Errorf("a lower bound should mark its own meter alone: %+v", r)
	}
}

func TestWhichCallsMadeAPeak(t *testing.T) {
	upload := func(bytes int64, flags trace.Flags) trace.Event {
		return trace.Event{Op: opCopy, Role: trace.HostToDevice, Bytes: bytes, Flags: flags}
	}
	samples := eachSecond(pcieIn, 10, 20, 900, 30)
	peak := meterOf(t, reportOf(analyze.Selection{}, onNode([]trace.Event{
		call(first, 2.1, 2.2, upload(1, 0)),
		call(first, 2.9, 3.1, upload(20, 0)),
		call(first, 3.2, 3.3, trace.Event{Op: opSend, Role: trace.Send, Peer: 1, Bytes: 5}),
		call(second, 3.2, 3.3, upload(7, 0)),
		call(first, 3.9, 9, upload(800, 0)),
		call(first, 9, 10, upload(4000, 0)),
	}, samples...)), "pcie_rx").Peak
	wantJSON(t, peak, `{"from_seconds":2,"to_seconds":3,"bytes":900,"bytes_per_second":900,`+
		`"calls":[{"api":"cuda","op":"cuMemcpyHtoD","rank":0,"pid":100,"bytes":820}]}`)

	peak = meterOf(t, reportOf(analyze.Selection{}, onNode([]trace.Event{
		call(first, 1.1, 1.1, upload(10, trace.Async)), call(first, 2.9, 2.9, upload(950, trace.Async)),
	}, samples...)), "pcie_rx").Peak
	if !peak.Queued || len(peak.Calls) != 1 || peak.Calls[0].Bytes != 950 {
		t.Errorf("a copy that was queued before the peak gave %+v", peak)
	}
}

func TestAnInterfacesPeakHasTheSocketBytesUnderIt(t *testing.T) {
	batch := onNode(nil, eachSecond(ethernetOut, 10, 900, 30)...)
	local, across := socketRow(first, 1, "tcp", "127.0.0.1:1", "127.0.0.1:2"), socketRow(second, 1, "tcp", "10.0.0.1:1", "10.0.0.2:2")
	local.Start, local.End = 2.5e9, 2.5e9
	across.Start, across.End, across.SentBytes, across.Within = 2.25e9, 3.25e9, 1000, opAllreduce
	batch.Traffic = []trace.Traffic{local, across}
	wantJSON(t, meterOf(t, reportOf(analyze.Selection{}, batch), "net_tx").Peak.Calls, `[{"api":"mpi","op":"MPI_Allreduce","rank":1,"pid":101,"bytes":750}]`)
}

func TestEnergyGoesToTheRegionsOfItsTime(t *testing.T) {
	solve, output := trace.Event{Op: opWait, Region: 1}, trace.Event{Op: opWait, Region: 2}
	r := reportOf(analyze.Selection{}, onNode([]trace.Event{
		call(first, 1, 1.1, solve), call(first, 1.9, 2, solve), call(first, 2, 4, output),
		call(second, 1, 1.5, solve), call(second, 3.5, 4, solve),
	}, slices.Concat(eachSecond(gpuEnergy, 500, 100, 100), eachSecond(socketEnergy, 20, 40, 60))...))
	wantJSON(t, r.Energy, `[{"region":"solve","cpu_joules":70,"gpu_joules":500,"estimated":true},{"region":"output","cpu_joules":50,"gpu_joules":200,"estimated":true}]`)
}

func TestANodeWithoutMetersHasNoEnergy(t *testing.T) {
	summary := analyze.NewSummary()
	summary.SetNodes([]trace.Node{{Name: "a"}, {Name: "b"}})
	_ = summary.Add(&trace.Batch{
		Ops: testOps, Regions: testRegions, Components: []trace.Component{{ID: "a:socket0", Kind: "socket"}},
		Meters: []trace.Meter{{ID: socketEnergy, Name: "energy", Unit: "joules", Additive: true, Component: "a:socket0"}},
		Events: []trace.Event{
			call(first.OnNode(0), 1, 2, trace.Event{Op: opWait, Region: 1}), call(second.OnNode(1), 1, 2, trace.Event{Op: opWait, Region: 2}),
		},
		Samples: eachSecond(socketEnergy, 20),
	})
	wantJSON(t, summary.Report().Energy, `[{"region":"solve","cpu_joules":20,"gpu_joules":0,"estimated":true}]`)
}

func TestRegionsNeverGetMoreEnergyThanWasCounted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		joules := rapid.SliceOfN(rapid.Float64Range(0, 1000), 1, 9).Draw(t, "joules")
		var events []trace.Event
		for range rapid.IntRange(0, 30).Draw(t, "calls") {
			start := rapid.Float64Range(1, 10).Draw(t, "start")
			events = append(events, call(rapid.SampledFrom([]trace.ProcessID{first, second}).Draw(t, "process"),
				start, start+rapid.Float64Range(0, 3).Draw(t, "duration"),
				trace.Event{Op: opWait, Region: trace.RegionID(rapid.IntRange(0, 2).Draw(t, "region"))}))
		}
		from := rapid.Int64Range(0, 5*secondNs).Draw(t, "from")
		r := reportOf(analyze.Selection{From: from}, onNode(events, eachSecond(socketEnergy, joules...)...))
		var left float64
		for _, m := range r.Hardware {
			if m.Unit == "joules" {
				left += *m.Total
			}
		}
		for _, region := range r.Energy {
			if left -= region.CPUJoules; region.CPUJoules < -1e-9 || left < -1e-6 || math.IsNaN(left) {
				t.Fatalf("%v J are left after %+v", left, r.Energy)
			}
		}
	})
}
