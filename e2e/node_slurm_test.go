package e2e

import (
	"fmt"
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

// A slurm is a cluster of one node. Its network, accounts and cgroups are those of its own namespaces.
type slurm struct {
	*process
	node *node
	dir  string
}

const firstSlurmJob = 4711

// startSlurm uses cgroup v1 where the machine has its freezer, and otherwise v2.
func startSlurm(t *testing.T) *slurm {
	t.Helper()
	for _, program := range []string{"/usr/sbin/slurmctld", "/usr/sbin/slurmd", "/usr/sbin/munged", "srun", "ip"} {
		testenv.Program(t, program)
	}
	script, err := filepath.Abs("testdata/slurm.sh")
	must(t, err)
	s := &slurm{dir: rootsDir(t)}
	version, enter := "v2", func(args ...string) []string { return args }
	for hierarchy := range follow.Cgroups(readFile(t, "/proc/self/cgroup")).All() {
		if hierarchy.Controllers == "freezer" {
			version, enter = "v1", newCgroup(t, hierarchy).Enter
		}
	}
	s.node = startNode(t)
	daemons := enter("unshare", "--mount", "--net", "--uts", "--cgroup", "sh", script, version, strconv.Itoa(firstSlurmJob), strconv.Itoa(alice), strconv.Itoa(bob))
	s.process = start(t, s.dir, s.node.cgroup.Enter(daemons...)...)
	s.await("an idle node", func() bool { return strings.Contains(s.stdout(), "idle") })
	return s
}

func (s *slurm) srun(t *testing.T, uid int, program string, bytes int64) *pacedJob {
	t.Helper()
	job := newPacedJob(t, bytes)
	command := slices.Concat([]string{
		"env", "SLURM_CONF=" + filepath.Join(s.dir, "slurm.conf"), "HOME=" + job.dir, "TMPDIR=" + job.dir,
		"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader", "OMPI_MCA_mpi_yield_when_idle=1", "srun", "--mpi=pmix", "--ntasks=2",
		// The environment is the user's to forge, and decides nothing.
		"env", "SLURM_JOB_ID=1", "SLURM_JOB_UID=0",
	}, job.arguments(program))
	enter := []string{"nsenter", "--target", strconv.Itoa(s.pid()), "--mount", "--root", "--net", "--uts", "--wdns=" + job.dir}
	job.process = start(t, job.dir, s.node.cgroup.Enter(append(enter, sandbox.As(uid, command...)...)...)...)
	job.reaches("ready")
	return job
}

// rankIn finds a process of the program that works in a folder.
func (s *slurm) rankIn(t *testing.T, dir string) string {
	t.Helper()
	for _, pid := range s.node.pids(t) {
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%s/comm", pid))
		// Seen from another mount namespace, the path has a chroot's own in front.
		if folder, _ := os.Readlink(fmt.Sprintf("/proc/%s/cwd", pid)); strings.HasSuffix(folder, dir) && string(name) == "paced\n" {
			return pid
		}
	}
	t.Fatalf("no rank works in %s", dir)
	return ""
}

// pids lists the processes in the traced cgroup and below it.
func (n *node) pids(t *testing.T) []string {
	t.Helper()
	return strings.Fields(start(t, "/", "find", string(n.cgroup), "-name", "cgroup.procs", "-exec", "cat", "{}", "+").succeeds().stdout())
}

func TestNodeUnderSlurm(t *testing.T) {
	s := startSlurm(t)
	n, program := s.node, compilePaced(t, testenv.OpenMPI4)
	users := []int{alice, bob}
	jobs := []*pacedJob{s.srun(t, alice, program, 1000), s.srun(t, bob, program, 3000)}
	n.awaitJobs(t, 2, hasTwoRanks)

	var clients []*process
	for i, uid := range users {
		own, other := strconv.Itoa(firstSlurmJob+i), strconv.Itoa(firstSlurmJob+1-i)
		want := listedJob{Kind: "slurm", ID: own, UID: uid, Program: "paced", Running: true, Ranks: 2, Probed: 2}
		if list := n.jobs(t, uid); len(list) != 1 || list[0] != want {
			t.Errorf("user %d sees %+v, want only %+v", uid, list, want)
		}
		n.dmbpf(t, uid, jobs[i].dir, "attach", "--pid", s.rankIn(t, jobs[1-i].dir)).refuses("belongs to another user")
		n.dmbpf(t, uid, jobs[i].dir, "attach", "--job", other).refuses("no job", other)
		clients = append(clients, n.attach(t, uid, jobs[i].dir, "--job", own))
	}
	for _, job := range jobs {
		touch(t, job.dir, "go")
	}
	for i, job := range jobs {
		job.finish()
		clients[i].succeeds()
		job.checkRecorded(t, job.dir)
	}
}
