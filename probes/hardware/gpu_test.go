package hardware

import (
	"math"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/trace"
)

// withStandIn runs test in a process of its own, because a process loads one NVML for good.
func withStandIn(t *testing.T, test func(), compilerFlags ...string) {
	t.Helper()
	const isChild = "DMBPF_TEST_CHILD"
	if os.Getenv(isChild) != "" {
		test()
		return
	}
	testenv.NVML(t, compilerFlags...)
	t.Setenv(isChild, "1")
	if output, err := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestGPUMeters(t *testing.T) {
	withStandIn(t, func() {
		testenv.SetGPU(t, testenv.GPUProcess, uint64(os.Getpid()))
		testenv.SetGPU(t, testenv.PCIeRX, 3<<30)
		h := start(t, twoSocketNode(t), trace.Process{ID: identify(t, os.Getpid())})
		h.awaitSamples("gpu0/pcie_rx", "gpu0/nvlink_tx")
		h.await("the second GPU", func() bool { return len(h.series["gpu1/throttle"]) > 0 })
		testenv.SetGPU(t, testenv.NVLinkTXKiB, 6)
		for gibibytes := uint64(6); gibibytes <= 12; gibibytes += 3 {
			testenv.SetGPU(t, testenv.PCIeRX, gibibytes<<30)
			h.awaitSamples("gpu0/pcie_rx")
		}
		h.awaitSamples("gpu1/nvlink_rx", "gpu0/energy")
		h.stop()

		h.wantTotals(map[string]float64{"gpu0/pcie_rx": 9 << 30, "gpu0/pcie_tx": 0, "gpu0/nvlink_tx": 6 << 10, "gpu1/nvlink_rx": 6 << 10})
		h.wantLevels(map[string]float64{
			"gpu0/utilization": 0.4, "gpu0/memory": 5 << 30, "gpu0/gpu_memory": 3 << 30, "gpu0/power": 250,
			"gpu0/sm_clock": 1.5e9, "gpu0/memory_clock": 2.6e9, "gpu0/throttle": 4,
		})
		energy := h.series["gpu0/energy"]
		joules, _ := h.total("gpu0/energy")
		if watts := joules / time.Duration(energy[len(energy)-1].End-energy[0].Start).Seconds(); math.Abs(watts-250) > 50 {
			t.Errorf("the energy counter gives %v W, want 250", watts)
		}
		h.wantLinks("switch-0000:17:00.0 pcie gpu0", "gpu0 nvlink gpu1")
		if gpu := h.components["gpu1"]; gpu.UUID != "GPU-stand-in-1" || gpu.Address != "0000:1b:00.0" || len(h.notes) > 0 {
			t.Errorf("the second GPU is %+v, and the notes are %q", gpu, h.notes)
		}
	})
}

func TestAnOldDriverLacksFunctions(t *testing.T) {
	withStandIn(t, func() {
		h := start(t, twoSocketNode(t))
		h.awaitSamples("gpu0/throttle")
		h.stop()
		h.wantLevels(map[string]float64{"gpu0/power": 250, "gpu0/pcie_rx_rate": 1000 << 10, "gpu0/throttle": 4})
	}, "-DOLD_DRIVER")
}

func TestAStalledGPUHoldsNothingUp(t *testing.T) {
	withStandIn(t, func() {
		testenv.SetGPU(t, testenv.GPUProcess, 1)
		h := start(t, "/", trace.Process{ID: identify(t, os.Getpid())})
		h.awaitSamples("gpu0/pcie_rx")
		testenv.SetGPU(t, testenv.GPUStalled, 1)
		h.awaitSamples("/cpu", "gpu1/pcie_rx")
		testenv.SetGPU(t, testenv.PCIeRX, 5<<30)
		testenv.SetGPU(t, testenv.GPUStalled, 0)
		h.awaitSamples("gpu0/pcie_rx")
		testenv.SetGPU(t, testenv.GPUStalled, 1)
		h.stop()
		if bytes, atLeast := h.total("gpu0/pcie_rx"); bytes != 1<<30 || !atLeast {
			t.Errorf("a wrap that nobody saw gave %v bytes, as a lower bound: %v", bytes, atLeast)
		}
	})
}

func TestALostGPUIsNamedOnce(t *testing.T) {
	withStandIn(t, func() {
		h := start(t, "/", trace.Process{ID: identify(t, os.Getpid())})
		h.await("the first GPU", func() bool { return len(h.series["gpu0/power"]) > 0 })
		testenv.SetGPU(t, testenv.GPUResult, uint64(nvml.ERROR_GPU_IS_LOST))
		h.await("a note", func() bool { return len(h.notesWith("gpu0")) > 0 })
		h.awaitSamples("/cpu", "gpu1/power")
		h.stop()
		if notes := h.notesWith("gpu"); len(notes) != 1 || len(h.notesWith("GPU is lost")) != 1 {
			t.Errorf("the notes are %q", notes)
		}
	})
}

func TestADriverThatIsNotLoaded(t *testing.T) {
	withStandIn(t, func() {
		testenv.SetGPU(t, testenv.GPUResult, uint64(nvml.ERROR_DRIVER_NOT_LOADED))
		h := start(t, "/", trace.Process{ID: identify(t, os.Getpid())})
		h.await("a note", func() bool { return len(h.notesWith("Driver Not Loaded")) == 1 })
		h.awaitSamples("/cpu")
	})
}
