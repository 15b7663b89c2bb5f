package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
)

// leavesNothing checks that a refusal neither started the job nor left a recording.
func leavesNothing(t *testing.T, dir string) {
	t.Helper()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		t.Errorf("the folder holds %v (%v)", entries, err)
	}
}

func TestNoSuchPID(t *testing.T) {
	testenv.Root(t)
	dir := t.TempDir()
	// No kernel hands out a pid this high.
	for _, pid := range []string{"4194305", "0", "-5", "lmp"} {
		dmbpf(t, dir, "attach", "-o", recordingName, "--pid", pid).refuses(pid)
	}
	dmbpf(t, dir, "attach", "-o", recordingName).refuses("--pid")
	leavesNothing(t, dir)
}

func TestNoSuchCommand(t *testing.T) {
	dir := t.TempDir()
	runTraced(t, dir, []string{"no-such-program"}).refuses("no-such-program")
	dmbpf(t, dir, "run", "-o", recordingName).refuses("command")
	leavesNothing(t, dir)
}

func TestBadFlags(t *testing.T) {
	dir := t.TempDir()
	for _, flag := range [][]string{{"--budget", "lots"}, {"--duration", "soon"}, {"--only", "floppy"}} {
		runTraced(t, dir, []string{"touch", "started"}, flag...).refuses(flag[1])
	}
	leavesNothing(t, dir)
}

func TestNoPrivilege(t *testing.T) {
	dir := publicDir(t)
	unprivileged(t, dir, "run", "-o", recordingName, "--", "touch", "started").refuses("sudo")
	target := strconv.Itoa(start(t, dir, "sleep", "600").pid())
	unprivileged(t, dir, "attach", "-o", recordingName, "--pid", target).refuses("sudo")
	leavesNothing(t, dir)
}

func TestNoBTF(t *testing.T) {
	testenv.Root(t)
	dir := t.TempDir()
	start(t, dir, testenv.Program(t, "unshare"), "--mount", "sh", "-c", `mount -t tmpfs none /sys/kernel/btf && exec "$@"`,
		"sh", binary, "run", "-o", recordingName, "--", "touch", "started").refuses("CONFIG_DEBUG_INFO_BTF")
	leavesNothing(t, dir)
}

func TestExistingOutput(t *testing.T) {
	dir := t.TempDir()
	runTraced(t, dir, []string{"true"}).succeeds()
	manifest := filepath.Join(dir, recordingName, "manifest.json")
	before := readFile(t, manifest)

	runTraced(t, dir, []string{"touch", "started"}).refuses(recordingName, "exists")
	if exists(filepath.Join(dir, "started")) || readFile(t, manifest) != before {
		t.Error("the job was started, or the recording was changed")
	}
	readReport(t, dir)
}

func TestUnwritableOutput(t *testing.T) {
	testenv.Root(t)
	dir := t.TempDir()
	// Even root cannot make a folder in these.
	for _, output := range []string{"/proc/job.dmbpf", "/dev/null/job.dmbpf"} {
		dmbpf(t, dir, "run", "-o", output, "--", "touch", "started").refuses(output, "-o")
	}
	leavesNothing(t, dir)
}

func TestFolderThatIsNoRecording(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "photos"), 0o755))
	for _, name := range []string{"photos", "missing"} {
		dmbpf(t, dir, "report", name).refuses(name, "not a recording")
	}
}

func TestDoctor(t *testing.T) {
	dir := publicDir(t)
	launcher := ringJob(t, testenv.OpenMPI4).startUpToGate(t, dir)
	dmbpf(t, dir, "doctor", "--pid", strconv.Itoa(launcher.pid())).succeeds().prints("libmpi.so")
	unable := unprivileged(t, dir, "doctor")
	unable.wait()
	unable.prints("sudo")
}
