package jobs

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/dmbpf/dmbpf/probes/follow"
)

// Each pattern's first group ends with the job's folder, and its second is the ID.
var folders = []struct {
	kind    Kind
	pattern *regexp.Regexp
}{
	{Slurm, regexp.MustCompile(`^(.*?/slurm(?:_[^/]+)?/uid_\d+/job_(\d+))/`)},
	{Slurm, regexp.MustCompile(`^(.*?/(?:[^/]+_)?slurmstepd[^/]*\.scope/job_(\d+))/`)},
	{Slurm, regexp.MustCompile(`^(.*?/(?:[^/]+_)?slurmstepd[^/]*\.scope/(s[0-9A-Z]{13}))/`)},
	{Pod, regexp.MustCompile(`^(.*?kubepods.*?[/-]pod([0-9a-f][0-9a-f_-]{30,34}[0-9a-f])(?:\.slice)?)[/:]`)},
	{Container, regexp.MustCompile(`^(.*?[/-]([0-9a-f]{12})[0-9a-f]{52}(?:\.scope)?)/`)},
	{Container, regexp.MustCompile(`^(.*?/(?:lxc\.payload\.|(?:apptainer|singularity)[/-])(\w[\w.-]{0,63}?)(?:\.scope)?)/`)},
}

// delegated finds where systemd lets a user name cgroups, and so imitate a scheduler.
var delegated = regexp.MustCompile(`/user@\d+\.service/`)

// InCgroups returns the job that a process's cgroups name, without its user, and the job's own cgroup.
func InCgroups(cgroups follow.Cgroups) (key Key, top follow.Cgroup, ok bool) {
	for _, folder := range folders {
		for cgroup := range cgroups.All() {
			match := folder.pattern.FindStringSubmatch(cgroup.Path + "/")
			if match == nil || folder.kind != Container && delegated.MatchString(match[1]) {
				continue
			}
			key, cgroup.Path = Key{Kind: folder.kind, ID: match[2]}, match[1]
			if key.Kind == Pod {
				key.ID = strings.ReplaceAll(key.ID, "_", "-")
			}
			return key, cgroup, true
		}
	}
	return key, top, false
}

var stepTitle = regexp.MustCompile(`^slurmstepd: \[(\d+)[.\]]`)

// maxAncestors bounds a walk up the tree of processes.
const maxAncestors = 64

// Numbered gives a Slurm job its number where its cgroup does not hold that. It
// comes from the title of the step's daemon, which unlike the environment is root's.
func Numbered(key Key, pid int) Key {
	if _, err := strconv.Atoi(key.ID); key.Kind != Slurm || err == nil {
		return key
	}
	for range maxAncestors {
		proc, _ := procfs.NewProc(pid) // Stat fails for the same reason.
		stat, err := proc.Stat()
		if err != nil {
			break
		}
		if stat.Comm == "slurmstepd" && isRoots(proc) {
			title, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
			if match := stepTitle.FindSubmatch(title); match != nil {
				key.ID = string(match[1])
				break
			}
		}
		pid = stat.PPID
	}
	return key
}

func isRoots(proc procfs.Proc) bool {
	status, err := proc.NewStatus()
	return err == nil && status.UIDs == [4]uint64{}
}

// Find looks through the node's processes for the cgroup of the job that a user has named.
func Find(name string) (scope follow.Scope, err error) {
	all, err := follow.Descendants([]int{0})
	if err != nil {
		return scope, err
	}
	for _, stat := range all {
		origin := follow.OriginOf(follow.IDOf(stat))
		key, top, ok := InCgroups(origin.Cgroups)
		if key.UID = origin.Owner; !ok || !key.IsNamed(name) && !Numbered(key, stat.PID).IsNamed(name) {
			continue
		}
		folder, err := top.Folder()
		if err != nil {
			return scope, err
		}
		return follow.OpenScope(folder)
	}
	return scope, fmt.Errorf("no Slurm job, pod or container %q runs on this node; `squeue -w $(hostname -s)` lists Slurm's, and --pid takes any launcher", name)
}
