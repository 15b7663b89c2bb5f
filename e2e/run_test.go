package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
)

// nobody is the user and the group without privilege.
const nobody = "65534"

func shell(script string) []string { return []string{"sh", "-c", script} }

func TestRunPassesOnTheExitStatus(t *testing.T) {
	for script, want := range map[string]int{"exit 0": 0, "exit 37": 37, "kill -USR1 $$": 128 + int(syscall.SIGUSR1)} {
		dir := t.TempDir()
		if tracer := runTraced(t, dir, shell(script)); tracer.wait() != want {
			tracer.fatalf("exit status %d, want %d", tracer.wait(), want)
		}
		readReport(t, dir)
	}
}

func TestRunPassesOnSignals(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		dir := t.TempDir()
		tracer := runTraced(t, dir, shell(`trap 'exit 42' INT TERM HUP; touch started; while :; do sleep 0.05; done`))
		tracer.awaitFile(filepath.Join(dir, "started"))
		tracer.signal(signal)
		if tracer.wait() != 42 {
			tracer.fatalf("exit status %d after %v, want the 42 of the job's handler", tracer.wait(), signal)
		}
		readReport(t, dir)
	}
}

func TestRunLeavesTheJobItsStreamsAndArguments(t *testing.T) {
	testenv.Root(t)
	command := exec.Command(binary, "run", "-o", recordingName, "--",
		"sh", "-c", `cat; printf '[%s]' "$@"; echo complaint >&2`, "sh", "--exact", "two words", "")
	command.Dir, command.Stdin = t.TempDir(), strings.NewReader("input\n")
	tracer := startCommand(t, command).succeeds()
	if tracer.stdout() != "input\n[--exact][two words][]" || !strings.Contains(tracer.stderr(), "complaint\n") {
		tracer.fatalf("the streams are not the job's own")
	}
}

func TestRunStartsTheJobAsTheCallerOfSudo(t *testing.T) {
	t.Setenv("SUDO_UID", nobody)
	t.Setenv("SUDO_GID", nobody)
	dir := publicDir(t)
	runTraced(t, dir, shell(`(id -u; id -G; grep CapEff /proc/self/status) > identity`)).succeeds()
	want := nobody + "\n" + nobody + "\nCapEff:\t0000000000000000\n"
	if got := readFile(t, filepath.Join(dir, "identity")); got != want {
		t.Errorf("the job ran as %q, want %q", got, want)
	}
	unprivileged(t, dir, "report", recordingName).succeeds()
}

func TestRunSaysWhenItSawNothing(t *testing.T) {
	runTraced(t, t.TempDir(), []string{"true"}).succeeds().notes("MPI")
}

func TestRunWritesTheReadyFileBeforeTheJobEnds(t *testing.T) {
	runTraced(t, t.TempDir(), shell(`until [ -e ready ]; do sleep 0.01; done`), "--ready-file", "ready").succeeds()
}

// unprivileged starts dmbpf as an ordinary user.
func unprivileged(t *testing.T, dir string, args ...string) *process {
	t.Helper()
	command := []string{binary}
	if os.Geteuid() == 0 {
		command = []string{testenv.Program(t, "setpriv"), "--reuid", nobody, "--regid", nobody, "--clear-groups", binary}
	}
	return start(t, dir, append(command, args...)...)
}

func TestParentsThatActOnAStopSeeNone(t *testing.T) {
	for name, job := range map[string][]string{
		"runuser": {"-u", "root", "--", "uname"},
		"bash":    {"-c", "set -m; uname; exit $?"},
	} {
		t.Run(name, func(t *testing.T) {
			runTraced(t, t.TempDir(), append([]string{testenv.Program(t, name)}, job...), "--only", "mpi").succeeds().prints("Linux")
		})
	}
}
