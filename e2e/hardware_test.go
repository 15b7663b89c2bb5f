package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/trace"
)

type hardwareReport struct {
	report
	Hardware []hardwareMeter `json:"hardware"`
}

type hardwareMeter struct {
	Component string  `json:"component"`
	Meter     string  `json:"meter"`
	Total     float64 `json:"total"`
	Mean      float64 `json:"mean"`
	Peak      struct {
		From  float64      `json:"from_seconds"`
		To    float64      `json:"to_seconds"`
		Calls []reportCall `json:"calls"`
	} `json:"peak"`
}

func (r hardwareReport) ofGPU(name string) hardwareMeter {
	if i := slices.IndexFunc(r.Hardware, func(m hardwareMeter) bool { return m.Component == "gpu0" && m.Meter == name }); i >= 0 {
		return r.Hardware[i]
	}
	return hardwareMeter{}
}

// uploads are a recording's copies to the GPU and the samples of the bytes that reached it.
type uploads struct {
	meter   trace.MeterID
	copies  []trace.Event
	samples []trace.Sample
}

func (u *uploads) Add(batch *trace.Batch) error {
	for _, meter := range batch.Meters {
		if meter.Component == "gpu0" && meter.Name == "pcie_rx" {
			u.meter = meter.ID
		}
	}
	u.copies = append(u.copies, slices.DeleteFunc(slices.Clone(batch.Events), func(e trace.Event) bool { return e.Role != trace.HostToDevice })...)
	u.samples = append(u.samples, slices.DeleteFunc(slices.Clone(batch.Samples), func(s trace.Sample) bool { return s.Meter != u.meter })...)
	return nil
}

func TestCopiesLineUpWithThePCIeCounter(t *testing.T) {
	testenv.Root(t)
	const copies, bytes = 96, 64 << 20
	testenv.NVML(t)
	// The 32-bit counter wraps twice in the burst.
	testenv.SetGPU(t, testenv.PCIeRX, 3<<30)
	cuda, dir := testenv.CUDA13, t.TempDir()
	job := cuda.Compile(t, "testdata/burst.c", cuda.StandInDriver(t), "-I", testenv.NVMLSources(), fmt.Sprint("-DCOPIES=", copies), fmt.Sprint("-DBYTES=", bytes))
	runTraced(t, dir, []string{job}, "--exact").succeeds().notes("gpu0 pcie in")

	recording, err := trace.Open(filepath.Join(dir, recordingName))
	must(t, err)
	defer recording.Close()
	var u uploads
	must(t, recording.Replay(&u))
	var counted float64
	for _, sample := range u.samples {
		var ended, begun float64
		for _, e := range u.copies {
			if e.End < sample.Start {
				ended += bytes
			}
			if e.Start() <= sample.End {
				begun += bytes
			}
		}
		if counted += sample.Value; counted < ended || counted > begun {
			t.Errorf("after %+v the counter is at %v; %v had been copied at its start and %v at its end", sample, counted, ended, begun)
		}
	}

	link := reportAs[hardwareReport](t, dir).ofGPU("pcie_rx")
	if len(u.copies) != copies || counted != copies*bytes || link.Total != counted {
		t.Fatalf("%d copies, and the counter moved by %v: %+v", len(u.copies), counted, link)
	}
	if calls := link.Peak.Calls; len(calls) != 1 || calls[0].Op != "cuMemcpyHtoD" {
		t.Errorf("under the peak are %+v", calls)
	}
	moment := reportAs[hardwareReport](t, dir, "--from", fmt.Sprintf("%.9fs", link.Peak.From), "--to", fmt.Sprintf("%.9fs", link.Peak.To))
	if moment.total("cuMemcpyHtoD").Bytes == 0 || moment.ofGPU("pcie_rx").Total < bytes || moment.ofGPU("power").Mean < 249 {
		t.Errorf("the range of the peak holds %+v", moment)
	}
}

func TestWithoutADriverTheRestGoesOn(t *testing.T) {
	testenv.NVML(t)
	const driverNotLoaded = 9
	testenv.SetGPU(t, testenv.GPUResult, driverNotLoaded)
	tracer := runTraced(t, t.TempDir(), []string{"sleep", "0.5"}).succeeds()
	tracer.notes("no GPU samples", "Driver Not Loaded", "Processes, on average")
}
