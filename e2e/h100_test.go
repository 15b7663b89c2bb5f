package e2e

import (
	"encoding/json"
	"testing"
)

// The recording is of `make gpu-check`'s PyTorch job on an H100. The totals are those of PyTorch's profiler in that run.
func TestRecordingOfARealGPU(t *testing.T) {
	var got struct {
		report
		GPU     []struct{ Count, Bytes int64 }
		Regions []struct {
			Name  string
			Bytes int64
		}
	}
	must(t, json.Unmarshal([]byte(dmbpf(t, "", "report", "--json", "testdata/gpu/h100").succeeds().stdout()), &got))
	var copies, bytes int64
	for _, row := range got.GPU {
		copies, bytes = copies+row.Count, bytes+row.Bytes
	}
	if kernels := got.total("cuLaunchKernel").Count + got.total("cuLaunchKernelEx").Count; copies != 408 || bytes != 805_418_704 || kernels != 2766 {
		t.Errorf("%d copies of %d bytes, and %d kernels", copies, bytes, kernels)
	}
	if len(got.Regions) != 1 || got.Regions[0].Name != "upload" || got.Regions[0].Bytes != 80<<20 {
		t.Errorf("the regions are %+v", got.Regions)
	}
}
