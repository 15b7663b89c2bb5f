package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
)

// A truthJob shows that attach ends with its target. These are the other ways for it to end.
func TestAttachLeavesARunningJob(t *testing.T) {
	testenv.Root(t)
	mpi := testenv.OpenMPI4
	job := start(t, t.TempDir(), mpi.Launch(t, 2, mpi.Compile(t, "../examples/heat.c"), "600")...)

	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			dir := t.TempDir()
			tracer := attachTo(t, dir, job)
			tracer.await("live numbers", func() bool { return strings.Contains(tracer.stdout(), "mpi collective") })
			live := len(tracer.stdout())
			tracer.signal(signal)
			if summary := tracer.succeeds().stdout()[live:]; !strings.Contains(summary, "MPI_Allreduce") {
				tracer.fatalf("no summary followed the signal")
			}
			if strings.Contains(tracer.stdout()+tracer.stderr(), "\x1b") {
				tracer.fatalf("piped output has escape sequences")
			}
			if got := readReport(t, dir); got.total("MPI_Allreduce").Count == 0 {
				t.Errorf("the recording has only %+v", got.Calls)
			}
		})
	}

	t.Run("duration", func(t *testing.T) {
		dir := t.TempDir()
		attachTo(t, dir, job, "--duration", "300ms").succeeds()
		readReport(t, dir)
	})

	if !job.running() {
		job.fatalf("the job did not survive")
	}
}

func TestAttachSaysWhenItSawNothing(t *testing.T) {
	dir := t.TempDir()
	attachTo(t, dir, start(t, dir, "sleep", "600"), "--duration", "200ms").succeeds().notes("MPI")
}
