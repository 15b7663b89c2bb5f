package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/dmbpf/dmbpf/internal/testenv"
)

// untilAttach forks and execs until the recording appears, which is the moment before dmbpf attaches.
const untilAttach = `until [ -e ` + recordingName + ` ]; do (/bin/true); done; `

func TestJobThatExitsDuringTheAttach(t *testing.T) {
	testenv.Root(t)
	for range 3 {
		dir := t.TempDir()
		job := start(t, dir, shell(untilAttach+"exit 0")...)
		tracer := dmbpf(t, dir, "attach", "--pid", strconv.Itoa(job.pid()), "-o", recordingName)
		job.succeeds()
		if tracer.wait() != 0 {
			tracer.notes(fmt.Sprint("pid ", job.pid()))
		}
		readReport(t, dir)
	}
}

func TestJobThatForksAndExecsDuringTheAttach(t *testing.T) {
	dir := t.TempDir()
	job := start(t, dir, ringJob(t, testenv.OpenMPI4, "sh", "-c", untilAttach+`(exec "$0") || exit`).command...)
	tracer := attachTo(t, dir, job, "--exact")
	for rank := range 2 {
		job.awaitFile(filepath.Join(dir, fmt.Sprint("waiting.", rank)))
	}
	// Attach holds no process, so the probes come a moment after the library.
	const hundreds = 200
	for _, rank := range job.descendantsNamed("ring") {
		tracer.await("probes in each rank", func() bool { return breakpoints(t, rank.PID) > hundreds })
	}
	release(t, dir)
	job.succeeds()
	tracer.succeeds()
	if got, want := readReport(t, dir).mpiVolumes(), readTruth(t, dir, 2, false).volumes(); fmt.Sprint(got) != fmt.Sprint(want) {
		tracer.fatalf("the pairs are %v, want %v", got, want)
	}
}

func TestLibraryReplacedInMidRun(t *testing.T) {
	library := copyOfLibrary(t, testenv.OpenMPI4, "libmpi.so.40")
	ringJob(t, testenv.OpenMPI4, "env", "LD_PRELOAD="+library).attach(t, func(*process) {
		must(t, os.Rename(copyOfLibrary(t, testenv.MPICH4, "other"), library))
	})
}

func TestCallsThatNeverReturnAreCounted(t *testing.T) {
	testenv.Root(t)
	for _, mpi := range []testenv.MPI{testenv.OpenMPI4, testenv.MPICH4} {
		dir := t.TempDir()
		tracer := runTraced(t, dir, mpi.Launch(t, 2, mpi.Compile(t, "testdata/aborts.c")))
		tracer.wait()
		unfinished := map[string]int{}
		for _, call := range reportAs[struct {
			Calls []struct {
				Op         string
				Unfinished int `json:"unfinished_calls"`
			}
		}](t, dir).Calls {
			unfinished[call.Op] += call.Unfinished
		}
		if unfinished["MPI_Abort"] != 1 || unfinished["MPI_Sendrecv"] != 1 || unfinished["MPI_Recv"] != 0 {
			tracer.fatalf("on %s the unfinished calls are %v", mpi.Name, unfinished)
		}
	}
}

func TestJobThatHandlesSIGCONTNeverGetsOne(t *testing.T) {
	dir := t.TempDir()
	program := filepath.Join(dir, "sigcont")
	start(t, "testdata", "gcc", "-o", program, "sigcont.c", "-ldl").succeeds()
	runTraced(t, dir, []string{program, testenv.OpenMPI4.Library(t)}).succeeds()
}

// typeIntoShell runs a command that leads to an interactive shell on a terminal, where the line must succeed without a stop.
func typeIntoShell(t *testing.T, dir, line string, command ...string) {
	t.Helper()
	shell := exec.CommandContext(t.Context(), "timeout", slices.Concat([]string{"--foreground", "-s", "KILL", fmt.Sprint(patience.Seconds())}, command)...)
	shell.Dir, shell.Env = dir, append(os.Environ(), "TERM=dumb", "HISTFILE=/dev/null")
	terminal, err := pty.Start(shell)
	must(t, err)
	defer terminal.Close()
	_, err = io.WriteString(terminal, line+`; echo "status $?"; exit`+"\n")
	must(t, err)
	shown, _ := io.ReadAll(terminal) // A terminal ends with an error.
	if err := shell.Wait(); err != nil || !strings.Contains(string(shown), "status 0") || strings.Contains(string(shown), "Stopped") {
		t.Fatalf("%v; the terminal shows:\n%s", err, shown)
	}
}

func TestInteractiveShellSeesNoStop(t *testing.T) {
	job, bash := ringJob(t, testenv.OpenMPI4), []string{testenv.Program(t, "bash"), "--norc", "-i"}
	run, line := []string{binary, "run", "--exact", "-o", recordingName, "--"}, strings.Join(job.command, " ")
	check := func(t *testing.T, line string, command ...string) {
		dir := t.TempDir()
		release(t, dir)
		typeIntoShell(t, dir, line, command...)
		job.checkReport(t, readTruth(t, dir, job.ranks, true), readReport(t, dir))
	}
	t.Run("around dmbpf", func(t *testing.T) { check(t, strings.Join(run, " ")+" "+line, bash...) })
	t.Run("as the job", func(t *testing.T) { check(t, line, slices.Concat(run, bash)...) })
	t.Run("with the job in the background", func(t *testing.T) { check(t, line+" & wait $!", slices.Concat(run, bash)...) })
}
