package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
)

func TestArm64ReadsRecordingsAndRefusesToTrace(t *testing.T) {
	emulator, program := testenv.Program(t, "qemu-aarch64"), filepath.Join(t.TempDir(), "dmbpf")
	build := exec.Command("go", buildArguments(program)...)
	build.Env = append(os.Environ(), "GOARCH=arm64", "CGO_ENABLED=1", "CC="+testenv.Program(t, "aarch64-linux-gnu-gcc"))
	builder := startCommand(t, build)
	builder.patience *= 6 // Its first run compiles the standard library too.
	builder.succeeds()
	arm64 := func(dir string, args ...string) *process {
		return start(t, dir, append([]string{emulator, "-L", "/usr/aarch64-linux-gnu", program}, args...)...)
	}

	dir := t.TempDir()
	arm64(dir, "run", "-o", recordingName, "--", "touch", "started").refuses("x86-64")
	leavesNothing(t, dir)

	dir = ringJob(t, testenv.OpenMPI4).run(t)
	arm64(dir, "report", "--json", recordingName).succeeds().prints(dmbpf(t, dir, "report", "--json", recordingName).succeeds().stdout())
	response, err := http.Get(arm64(dir, "view", recordingName).url())
	must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Errorf("view answers %s", response.Status)
	}
}
