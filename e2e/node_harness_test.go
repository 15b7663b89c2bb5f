package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dmbpf/dmbpf/internal/sandbox"
	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/probes/follow"
)

// The users of these tests have no accounts.
const alice, bob = 61001, 61002

// A node is `dmbpf node`, confined to a cgroup that the test made.
type node struct {
	*process
	cgroup sandbox.Cgroup
	socket string
}

func newCgroup(t *testing.T, hierarchy follow.Cgroup) sandbox.Cgroup {
	t.Helper()
	testenv.Root(t)
	cgroup, err := sandbox.New(hierarchy)
	if err != nil {
		testenv.Unavailable(t, "cannot make a cgroup: %v", err)
	}
	t.Cleanup(func() { must(t, cgroup.Remove()) })
	return cgroup
}

// rootsDir is a temporary folder that any user may read.
func rootsDir(t *testing.T) string {
	t.Helper()
	dir := publicDir(t)
	must(t, os.Chmod(dir, 0o755))
	return dir
}

func startNode(t *testing.T, flags ...string) *node {
	t.Helper()
	return startNodeOn(t, newCgroup(t, follow.Cgroup{}), nil, flags...)
}

// startNodeOn starts the service through a wrapper, which may be nil.
func startNodeOn(t *testing.T, cgroup sandbox.Cgroup, wrapper []string, flags ...string) *node {
	t.Helper()
	dir := rootsDir(t)
	n := &node{cgroup: cgroup, socket: filepath.Join(dir, "socket")}
	n.process = start(t, dir, slices.Concat(wrapper, []string{binary, "node", "--cgroup", string(cgroup), "--socket", n.socket, "--ready-file", "ready"}, flags)...)
	n.awaitFile(filepath.Join(dir, "ready"))
	return n
}

// as starts a user's command inside the traced cgroup.
func (n *node) as(t *testing.T, uid int, dir string, args ...string) *process {
	t.Helper()
	return start(t, dir, n.cgroup.Enter(sandbox.As(uid, append([]string{"env", "HOME=" + dir, "TMPDIR=" + dir, "DMBPF_SOCKET=" + n.socket}, args...)...)...)...)
}

func (n *node) dmbpf(t *testing.T, uid int, dir string, args ...string) *process {
	t.Helper()
	return n.as(t, uid, dir, append([]string{binary}, args...)...)
}

// attach returns once the user's request has been granted.
func (n *node) attach(t *testing.T, uid int, dir string, target ...string) *process {
	t.Helper()
	client := n.dmbpf(t, uid, dir, append([]string{"attach", "-o", recordingName, "--ready-file", "attached"}, target...)...)
	client.awaitFile(filepath.Join(dir, "attached"))
	return client
}

// A listedJob is a row of `jobs --json`.
type listedJob struct {
	Kind    string `json:"kind"`
	ID      string `json:"id"`
	UID     int    `json:"uid"`
	Program string `json:"program"`
	Running bool   `json:"running"`
	Ranks   int    `json:"ranks"`
	Probed  int    `json:"probed"`
	Total   struct {
		Bytes int64 `json:"bytes"`
	} `json:"total"`
}

func (n *node) jobs(t *testing.T, uid int) (list []listedJob) {
	t.Helper()
	client := start(t, "/", sandbox.As(uid, binary, "jobs", "--json", "--socket", n.socket)...)
	must(t, json.Unmarshal([]byte(client.succeeds().stdout()), &list))
	return list
}

// awaitJobs returns once root's list has the given number of jobs, each as wanted.
func (n *node) awaitJobs(t *testing.T, count int, wanted func(listedJob) bool) (list []listedJob) {
	t.Helper()
	defer func() {
		if t.Failed() || n.t.Failed() {
			t.Logf("the jobs: %+v", list)
		}
	}()
	n.await("the jobs", func() bool {
		list = n.jobs(t, 0)
		return len(list) == count && !slices.ContainsFunc(list, func(j listedJob) bool { return !wanted(j) })
	})
	return list
}

// A pacedJob runs testdata/paced.c on two ranks.
type pacedJob struct {
	*process
	dir   string
	bytes int64
}

const pacedRounds = 20

func compilePaced(t *testing.T, mpi testenv.MPI) string {
	t.Helper()
	program := mpi.Compile(t, "testdata/paced.c")
	publicDir(t) // The program's folder is beside it.
	must(t, os.Chmod(filepath.Dir(program), 0o755))
	return program
}

func newPacedJob(t *testing.T, bytes int64) *pacedJob {
	t.Helper()
	return &pacedJob{dir: publicDir(t), bytes: bytes}
}

func (j *pacedJob) arguments(program string) []string {
	return []string{program, strconv.Itoa(pacedRounds), strconv.FormatInt(j.bytes, 10)}
}

// startPaced returns once the ranks have initialised MPI.
func (n *node) startPaced(t *testing.T, uid int, program string, bytes int64) *pacedJob {
	t.Helper()
	j := newPacedJob(t, bytes)
	j.process = n.as(t, uid, j.dir, testenv.OpenMPI4.Launch(t, 2, j.arguments(program)...)...)
	j.reaches("ready")
	return j
}

func (j *pacedJob) reaches(stage string) {
	j.t.Helper()
	j.await(stage, func() bool { return strings.Contains(j.stdout(), stage) })
}

func touch(t *testing.T, dir string, names ...string) {
	t.Helper()
	for _, name := range names {
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o644))
	}
}

func (j *pacedJob) send() {
	j.t.Helper()
	touch(j.t, j.dir, "go")
	j.reaches("sent")
}

func (j *pacedJob) finish() {
	j.t.Helper()
	touch(j.t, j.dir, "go", "stop")
	j.succeeds()
}

func (j *pacedJob) totalBytes() int64 { return 2 * pacedRounds * j.bytes }

// checkRecorded compares the recording in a folder with what the job sent.
func (j *pacedJob) checkRecorded(t *testing.T, dir string) {
	t.Helper()
	each := volume{pacedRounds, pacedRounds * j.bytes}
	got := readReport(t, dir)
	if volumes := got.mpiVolumes(); len(volumes) != 2 || volumes[route{0, 1}] != each || volumes[route{1, 0}] != each {
		t.Errorf("the recording has the pairs %+v, want %+v each way", got.Pairs, each)
	}
	if calls := got.total("MPI_Sendrecv").Count; calls != 2*pacedRounds || got.LostEvents != 0 {
		t.Errorf("the recording has %d calls of MPI_Sendrecv and %d lost events", calls, got.LostEvents)
	}
}

func hasTwoRanks(j listedJob) bool { return j.Ranks == 2 && j.Probed == 2 }
