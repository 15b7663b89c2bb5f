package testenv

import (
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// A GPUField is the index of a field of struct gpu_state in testdata/nvml/state.h.
type GPUField int64

// The fields of the stand-in GPU's state.
const (
	PCIeTX GPUField = iota
	PCIeRX
	NVLinkTXKiB
	GPUProcess
	GPUResult
	GPUStalled
	_ // readings
	gpuFields
)

const gpuStateVariable = "STANDIN_GPU_STATE"

// NVMLSources is the folder of the stand-in libnvidia-ml and of state.h.
func NVMLSources() string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(here), "testdata", "nvml")
}

// NVML builds the stand-in libnvidia-ml against go-nvml's nvml.h, and sets the
// environment so that the programs which the test starts load it.
func NVML(t *testing.T, compilerFlags ...string) {
	t.Helper()
	headers, err := exec.CommandContext(t.Context(), Program(t, "go"), "list", "-f", "{{.Dir}}", "github.com/NVIDIA/go-nvml/pkg/nvml").Output()
	if err != nil {
		t.Fatalf("find nvml.h: %v", err)
	}
	folder := t.TempDir()
	compile := exec.CommandContext(t.Context(), Program(t, "gcc"), append(compilerFlags,
		"-shared", "-fPIC", "-Wall", "-Werror", "-I", strings.TrimSpace(string(headers)),
		"-o", filepath.Join(folder, "libnvidia-ml.so.1"), filepath.Join(NVMLSources(), "nvml.c"))...)
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", compile, err, output)
	}
	state := filepath.Join(folder, "state")
	if err := os.WriteFile(state, make([]byte, 8*gpuFields), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv(gpuStateVariable, state)
	t.Setenv("LD_LIBRARY_PATH", strings.TrimSuffix(folder+":"+os.Getenv("LD_LIBRARY_PATH"), ":"))
}

// SetGPU changes what the stand-in GPU is doing.
func SetGPU(t testing.TB, field GPUField, value uint64) {
	t.Helper()
	state, err := os.OpenFile(os.Getenv(gpuStateVariable), os.O_WRONLY, 0)
	if err == nil {
		defer state.Close()
		_, err = state.WriteAt(binary.NativeEndian.AppendUint64(nil, value), 8*int64(field))
	}
	if err != nil {
		t.Fatal(err)
	}
}
