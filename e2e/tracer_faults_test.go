package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/probes/calls"
	"github.com/dmbpf/dmbpf/probes/follow"
	"github.com/dmbpf/dmbpf/probes/mpi"
	"github.com/dmbpf/dmbpf/trace"
)

func stopJob(t *testing.T, dir string) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(dir, "stop"), nil, 0o644))
}

func TestKilledTracerLeavesNoProbeAndMostOfItsRecording(t *testing.T) {
	testenv.Root(t)
	dir, mpi := t.TempDir(), testenv.OpenMPI4
	job := start(t, dir, mpi.Launch(t, 3, mpi.Compile(t, "testdata/until_stopped.c"))...)
	tracer := attachTo(t, dir, job)
	tracer.await("live numbers", func() bool { return strings.Count(tracer.stdout(), "mpi send") >= 3 })
	rank := job.descendantsNamed("until_stopped")[0].PID
	if breakpoints(t, rank) == 0 {
		t.Fatal("the traced rank has no breakpoint")
	}
	killed := probes.Now()
	tracer.signal(syscall.SIGKILL)
	job.await("the last breakpoint to go", func() bool { return breakpoints(t, rank) == 0 })
	stopJob(t, dir)
	job.succeeds()

	var last int64
	for _, e := range readHistory(t, dir).events {
		last = max(last, e.End)
	}
	if missing := time.Duration(killed - last); missing > 2*time.Second || readReport(t, dir).total("MPI_Send").Count == 0 {
		t.Errorf("the recording lacks its last %v", missing)
	}
}

func TestTracerKilledWhileItHoldsAProcess(t *testing.T) {
	dir, ring := t.TempDir(), withTally(t, testenv.MPICH4, "testdata/ring.c")
	// The loop uses the shell's own commands, since any new program would be held.
	tracer := runTraced(t, dir, shell(`: >started; until [ -e go ]; do :; done; UCX_TLS=self `+ring+` && : >finished`))
	tracer.awaitFile(filepath.Join(dir, "started"))
	tracer.signal(syscall.SIGSTOP)
	tracer.await("its own stop", func() bool { stat, _ := follow.Find(tracer.pid()); return stat.State == "T" })
	release(t, dir)
	tracer.await("a held process", func() bool {
		ranks := tracer.descendantsNamed("ring")
		return len(ranks) == 1 && ranks[0].State == "T"
	})
	tracer.signal(syscall.SIGKILL)
	t.Cleanup(func() { _ = syscall.Kill(-tracer.pid(), syscall.SIGKILL) })
	start(t, dir, shell(`until [ -e finished ]; do sleep 0.02; done`)...).succeeds()
}

func TestFullDiskStopsOnlyTheRecording(t *testing.T) {
	testenv.Root(t)
	dir, mpi := t.TempDir(), testenv.OpenMPI4
	job := mpi.Launch(t, 3, mpi.Compile(t, "testdata/until_stopped.c"))
	tracer := start(t, dir, append([]string{
		testenv.Program(t, "unshare"), "--mount", "sh", "-c",
		`mkdir disk && mount -t tmpfs -o size=4m none disk && "$@"; status=$?; cp -r disk/job.dmbpf .; exit $status`,
		"sh", binary, "run", "--exact", "-o", "disk/job.dmbpf", "--",
	}, job...)...)
	disk := fmt.Sprintf("/proc/%d/root%s/disk", tracer.pid(), dir)
	tracer.await("events on the disk", func() bool {
		report := dmbpf(t, dir, "report", filepath.Join(disk, recordingName))
		return report.wait() == 0 && strings.Contains(report.stdout(), "MPI_Init")
	})
	tracer.await("the recording to stop", func() bool {
		start(t, "", "sh", "-c", `cat /dev/zero >>"$0"`, disk+"/filler").wait()
		return strings.Contains(tracer.stderr(), "recording has stopped")
	})
	stopJob(t, dir)
	tracer.refuses("no space left", "MPI_Finalize")
	if readReport(t, dir).total("MPI_Init").Count == 0 {
		t.Error("what was written before is gone")
	}
}

func TestFullRingCountsEveryLostCall(t *testing.T) {
	const barriers = 400_000
	dir, mpi := t.TempDir(), testenv.OpenMPI4
	program := withTally(t, mpi, "testdata/flood.c", fmt.Sprint("-DCALLS=", barriers))
	job := truthJob{ranks: 1, command: mpi.Launch(t, 1, program)}.startUpToGate(t, dir)
	tracer := attachTo(t, dir, job, "--exact", "--only", "mpi")
	tracer.signal(syscall.SIGSTOP)
	release(t, dir)
	job.succeeds()
	tracer.signal(syscall.SIGCONT)
	tracer.succeeds().prints("ring buffer full")

	r := readReport(t, dir)
	produced, recorded := int64(barriers+1), r.total("MPI_Barrier").Count+r.total("MPI_Finalize").Count
	if r.Exact || r.LostEvents == 0 || recorded+r.LostEvents != produced {
		t.Errorf("of %d calls, %d were recorded and %d reported lost; exact=%v", produced, recorded, r.LostEvents, r.Exact)
	}
}

func TestTwoTracersOnOneJob(t *testing.T) {
	dir, other, job := t.TempDir(), t.TempDir(), ringJob(t, testenv.OpenMPI4)
	first := runTraced(t, dir, job.command, "--exact")
	for rank := range job.ranks {
		first.awaitFile(filepath.Join(dir, fmt.Sprint("waiting.", rank)))
	}
	second := attachTo(t, other, first, "--exact")
	release(t, dir)
	job.check(t, dir, first.succeeds(), true)
	start(t, dir, "cp", "truth.0", "truth.1", other).succeeds()
	job.check(t, other, second.succeeds(), false)
}

type eventCounter struct{ events int }

func (c *eventCounter) Add(batch *trace.Batch) error {
	c.events += len(batch.Events)
	return nil
}

// It places and removes the probes from within the test, since starting dmbpf as often would take minutes.
func TestAThousandAttachesLeaveTheJobRight(t *testing.T) {
	testenv.Root(t)
	dir, library := t.TempDir(), testenv.OpenMPI4
	job := start(t, dir, library.Launch(t, 1, library.Compile(t, "testdata/hot.c"), "600")...)
	job.awaitFile(filepath.Join(dir, "started"))
	rank := job.descendantsNamed("hot")[0]

	follower, err := follow.Open(t.Logf)
	must(t, err)
	defer follower.Close()
	must(t, follower.Attach([]int{rank.PID}))
	tracer, err := calls.Open([]calls.API{&mpi.API{}}, 0, follower.Shared(), follower, t.Errorf)
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var seen eventCounter
	ended := make(chan error)
	go func() { ended <- tracer.Run(ctx, &seen) }()
	for range 1000 {
		tracer.Scan(follow.IDOf(rank), follow.Arrival{})
		tracer.Release(follow.IDOf(rank))
		time.Sleep(time.Millisecond) // The probes go in the background.
	}
	stop()
	must(t, <-ended)
	tracer.Close()

	if left := breakpoints(t, rank.PID); left > 0 || seen.events == 0 {
		t.Errorf("%d calls were seen, and %d breakpoints are left", seen.events, left)
	}
	stopJob(t, dir)
	job.succeeds()
}

func TestHarmedRecordingIsRefused(t *testing.T) {
	original := ringJob(t, testenv.OpenMPI4).run(t)
	for harm, message := range map[string]string{
		`truncate -s -100 events/*.parquet`: "damaged",
		`rm events/*.parquet`:               "damaged",
		`truncate -s 40 manifest.json`:      "damaged",
		`for f in events/*.parquet; do printf garbage | dd of="$f" seek=60 bs=1 conv=notrunc; done`: "damaged",
		`sed -i 's/"format": 1/"format": 2/' manifest.json`:                                         "upgrade",
	} {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, os.DirFS(original)))
		start(t, filepath.Join(dir, recordingName), shell(harm)...).succeeds()
		dmbpf(t, dir, "report", recordingName).refuses(recordingName, message)
	}
}
