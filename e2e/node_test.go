package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/dmbpf/dmbpf/internal/sandbox"
	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/probes/follow"
	"github.com/dmbpf/dmbpf/trace"
)

// unitCapabilities returns a wrapper that leaves the service only what its systemd unit does.
func unitCapabilities(t *testing.T) []string {
	t.Helper()
	_, rest, _ := strings.Cut(readFile(t, "../deploy/dmbpf.service"), "\nCapabilityBoundingSet=")
	line, _, _ := strings.Cut(rest, "\n")
	names := strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(line), "cap_", "+"), " ", ",")
	return []string{"setpriv", "--no-new-privs", "--bounding-set", "-all," + names}
}

func copyFile(t *testing.T, from, to string, mode os.FileMode) string {
	t.Helper()
	must(t, os.WriteFile(to, []byte(readFile(t, from)), 0o700))
	must(t, os.Chmod(to, mode))
	return to
}

func TestNodeKeepsUsersApart(t *testing.T) {
	archive := filepath.Join(rootsDir(t), "archive")
	n := startNodeOn(t, newCgroup(t, follow.Cgroup{}), unitCapabilities(t), "-o", archive)
	program := compilePaced(t, testenv.OpenMPI4)
	secret := copyFile(t, program, filepath.Join(filepath.Dir(program), "bobs-secret"), 0o755)
	alices, bobs := n.startPaced(t, alice, program, 1000), n.startPaced(t, bob, secret, 3000)
	outside := newPacedJob(t, 7)
	outside.process = start(t, outside.dir, testenv.OpenMPI4.Launch(t, 2, outside.arguments(program)...)...)
	outside.send()
	n.awaitJobs(t, 2, hasTwoRanks)

	alicesID, bobsID := fmt.Sprint("pid-", alices.pid()), fmt.Sprint("pid-", bobs.pid())
	if list := n.jobs(t, alice); len(list) != 1 || list[0].ID != alicesID || list[0].UID != alice {
		t.Errorf("alice sees %+v, want only %s", list, alicesID)
	}
	dir := publicDir(t)
	n.dmbpf(t, alice, dir, "attach", "--pid", strconv.Itoa(bobs.pid())).refuses("another user")
	n.dmbpf(t, alice, dir, "attach", "--job", bobsID).refuses("no job", "of yours")
	n.dmbpf(t, alice, dir, "save", "--job", fmt.Sprint(bobsID, "@", bob), "-o", "stolen").refuses("no job", "of yours")
	n.dmbpf(t, alice, dir, "attach", "--job", alicesID, "--exact").refuses("budget of 1%")
	n.dmbpf(t, alice, dir, "run", "--exact", "true").refuses("--run-budget")
	n.dmbpf(t, 0, dir, "attach", "--pid", strconv.Itoa(outside.pid())).refuses("outside the cgroup")

	client := n.attach(t, alice, dir, "--pid", strconv.Itoa(alices.pid()))
	bobs.send()
	alices.finish()
	client.succeeds().prints("MPI_Sendrecv")
	alices.checkRecorded(t, dir)
	h := readHistory(t, dir)
	if described := fmt.Sprint(h.processes, h.sites); strings.Contains(described, "secret") || len(h.sites) == 0 || len(h.comms) != 1 {
		t.Errorf("alice's recording describes %s and %v", described, h.comms)
	}

	t.Run("flight recorder", func(t *testing.T) {
		running, ended := publicDir(t), publicDir(t)
		n.dmbpf(t, bob, running, "save", "--job", strconv.Itoa(bobs.pid()), "-o", recordingName).succeeds()
		bobs.checkRecorded(t, running)
		n.await("the end of a job", func() bool { return !n.jobs(t, alice)[0].Running })
		n.dmbpf(t, alice, ended, "save", "--job", alicesID, "-o", recordingName).succeeds()
		alices.checkRecorded(t, ended)
	})

	t.Run("recordings", func(t *testing.T) {
		n.signal(syscall.SIGTERM)
		n.succeeds()
		recording := testenv.File(t, fmt.Sprintf("%s/uid-%d/launcher-%s-*", archive, bob, bobsID))
		n.dmbpf(t, bob, dir, "report", recording).succeeds().prints("MPI_Sendrecv")
		n.dmbpf(t, alice, dir, "report", recording).refuses("permission denied")
		if n.as(t, bob, dir, "mv", recording, recording+"2").wait() == 0 {
			t.Error("a user can change the folder that root writes into")
		}
		linked := t.TempDir()
		must(t, os.Symlink(recording, filepath.Join(linked, recordingName)))
		bobs.checkRecorded(t, linked)
	})
	bobs.finish()
}

func TestRunThroughTheNodeMissesNothing(t *testing.T) {
	n := startNode(t, "--run-budget", "100%")
	mpi := testenv.OpenMPI4
	program := mpi.Compile(t, "../examples/pingpong.c")
	dir := publicDir(t)
	const rounds = 20_000
	job := mpi.Launch(t, 2, program, strconv.Itoa(rounds))
	n.dmbpf(t, alice, dir, slices.Concat([]string{"run", "--exact", "-o", recordingName, "--"}, job)...).succeeds().prints("Loop time")
	got, each := readReport(t, dir), volume{rounds, 8 * rounds}
	if volumes := got.mpiVolumes(); !got.Exact || volumes[route{0, 1}] != each || volumes[route{1, 0}] != each || got.total("MPI_Init").Count != 2 {
		t.Errorf("got %+v, want %+v each way, exactly", got, each)
	}
	matches := map[uint64]int{}
	for _, e := range readHistory(t, dir).events {
		if e.Role == trace.Send || e.Role == trace.Receive {
			matches[e.Match]++
		}
	}
	if len(matches) != 2*rounds {
		t.Errorf("%d messages are matched, want %d", len(matches), 2*rounds)
	}

	// The same job under the node's own budget is sampled, so that wish was for its launch alone.
	n.as(t, alice, dir, job...).succeeds()
	list := n.awaitJobs(t, 2, func(j listedJob) bool { return !j.Running })
	sampled := publicDir(t)
	n.dmbpf(t, alice, sampled, "save", "--job", list[1].ID, "-o", recordingName).succeeds()
	if seen := len(readHistory(t, sampled).events); seen == 0 || seen >= 4*rounds {
		t.Errorf("%d of %d calls were probed under the node's budget", seen, 4*rounds)
	}
	if status := n.dmbpf(t, alice, dir, "run", "sh", "-c", "exit 7").wait(); status != 7 {
		t.Errorf("exit status %d, want 7", status)
	}
}

func TestNodeHidesPrivilegedPrograms(t *testing.T) {
	n := startNode(t)
	program := compilePaced(t, testenv.OpenMPI4)
	for name, mode := range map[string]os.FileMode{"setgid": 0o755 | os.ModeSetgid, "unreadable": 0o711} {
		t.Run(name, func(t *testing.T) {
			job := newPacedJob(t, 100)
			privileged := copyFile(t, program, filepath.Join(filepath.Dir(program), name), mode)
			// The user is watching the process before it becomes the program.
			script := `echo waiting; until [ -e attached ]; do sleep 0.02; done; exec "$@"`
			job.process = n.as(t, alice, job.dir, append([]string{"OMPI_MCA_ess_singleton_isolated=1", "OMPI_MCA_btl=self", "sh", "-c", script, "sh"}, job.arguments(privileged)...)...)
			job.reaches("waiting")
			client := n.attach(t, alice, job.dir, "--pid", strconv.Itoa(job.pid()))
			job.reaches("ready")
			n.await("root's job", func() bool {
				return slices.ContainsFunc(n.jobs(t, 0), func(j listedJob) bool { return j.Program == name && j.UID == 0 && j.Probed == 1 })
			})
			n.dmbpf(t, alice, job.dir, "attach", "--pid", strconv.Itoa(job.pid())).refuses("privileges")
			job.finish()
			client.succeeds()
			if h := readHistory(t, job.dir); len(h.events) != 0 || len(h.processes) == 0 || len(n.jobs(t, alice)) != 0 {
				t.Errorf("alice got %d events, the processes %v and the jobs %v", len(h.events), h.processes, n.jobs(t, alice))
			}
		})
	}
}

// Each container has its own pids, so Open MPI gives both jobs the same name.
func TestNodeCountsContainersThatShareALibraryOnce(t *testing.T) {
	n := startNode(t)
	mpi := testenv.OpenMPI4
	program, library := compilePaced(t, mpi), mpi.Library(t)
	image := rootsDir(t)
	copyFile(t, library, filepath.Join(image, filepath.Base(library)), 0o755)
	jobs := map[string]*pacedJob{}
	for id, bytes := range map[string]int64{strings.Repeat("a", 64): 500, strings.Repeat("b", 64): 900} {
		job := newPacedJob(t, bytes)
		cgroup, err := n.cgroup.Below("system.slice/docker-" + id + ".scope")
		must(t, err)
		script := `mkdir root && mount -t overlay overlay -o "lowerdir=$0:$(mktemp -d -p .)" root && mount -t tmpfs tmpfs /dev/shm &&
			export LD_LIBRARY_PATH="$PWD/root" TMPDIR="$PWD" && "$@"`
		container := []string{"unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-c", script, image}
		job.process = start(t, job.dir, cgroup.Enter(append(container, mpi.Launch(t, 2, job.arguments(program)...)...)...)...)
		jobs[id[:12]] = job
	}
	for _, job := range jobs {
		job.reaches("ready")
	}
	n.awaitJobs(t, 2, hasTwoRanks)

	// Root's own tracer finds a job by its cgroup too, with no service.
	first, direct := jobs["aaaaaaaaaaaa"], t.TempDir()
	tracer := dmbpf(t, direct, "attach", "--job", "aaaaaaaaaaaa", "-o", recordingName, "--ready-file", "ready")
	tracer.awaitFile(filepath.Join(direct, "ready"))
	for _, job := range jobs {
		touch(t, job.dir, "go", "stop")
	}
	for _, listed := range n.awaitJobs(t, 2, func(j listedJob) bool { return !j.Running }) {
		job, dir := jobs[listed.ID], publicDir(t)
		if listed.Kind != "container" || listed.Total.Bytes != job.totalBytes() {
			t.Errorf("the list has %+v, want a container with %d bytes", listed, job.totalBytes())
		}
		n.dmbpf(t, 0, dir, "save", "--job", listed.ID, "-o", recordingName).succeeds()
		job.checkRecorded(t, dir)
	}
	tracer.succeeds()
	first.checkRecorded(t, direct)
}

func TestNodeFindsAJobThatRanBeforeIt(t *testing.T) {
	cgroup := newCgroup(t, follow.Cgroup{})
	mpi, job := testenv.MPICH4, newPacedJob(t, 64)
	job.process = start(t, job.dir, cgroup.Enter(sandbox.As(alice, mpi.Launch(t, 2, job.arguments(compilePaced(t, mpi))...)...)...)...)
	job.reaches("ready")
	n := startNodeOn(t, cgroup, nil)
	if list := n.awaitJobs(t, 1, hasTwoRanks); list[0].ID != fmt.Sprint("pid-", job.pid()) || list[0].UID != alice {
		t.Fatalf("the list has %+v, want the job of mpiexec %d", list, job.pid())
	}
	client := n.attach(t, alice, job.dir, "--job", strconv.Itoa(job.pid()))
	job.finish()
	client.succeeds()
	job.checkRecorded(t, job.dir)
}

func TestNodeRefusesBadSettings(t *testing.T) {
	cgroup, open, dir := newCgroup(t, follow.Cgroup{}), publicDir(t), rootsDir(t)
	must(t, os.Symlink(dir, filepath.Join(open, "link")))
	for phrase, flags := range map[string][]string{
		"not a cgroup":    {"--cgroup", dir},
		"redirect root's": {"--socket", filepath.Join(open, "socket")},
		"can be changed":  {"-o", filepath.Join(open, "link", "archive")},
		"give a size":     {"--history-size", "lots"},
		"give a time":     {"--keep", "-1d"},
		"needs --metrics": {"--metrics-token-file", "token"},
	} {
		dmbpf(t, dir, append([]string{"node", "--cgroup", string(cgroup), "--socket", "socket", "--duration", "1s"}, flags...)...).refuses(phrase)
	}
	dmbpf(t, dir, "jobs", "--socket", "socket").refuses("no service answers")
}
