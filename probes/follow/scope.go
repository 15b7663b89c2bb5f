package follow

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
)

// A Cgroup is a place in one hierarchy, as /proc/PID/cgroup lists it.
type Cgroup struct {
	// Hierarchy is 0 for cgroup v2, which has no Controllers.
	Hierarchy   int
	Controllers string
	Path        string
}

// Cgroups is the text of /proc/PID/cgroup.
type Cgroups string

func cgroupsOf(pid int) (Cgroups, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	return Cgroups(text), err
}

// All yields the cgroup in each hierarchy.
func (c Cgroups) All() iter.Seq[Cgroup] {
	return func(yield func(Cgroup) bool) {
		for line := range strings.SplitSeq(string(c), "\n") {
			if fields := strings.SplitN(line, ":", 3); len(fields) == 3 {
				hierarchy, _ := strconv.Atoi(fields[0])
				if !yield(Cgroup{hierarchy, fields[1], fields[2]}) {
					return
				}
			}
		}
	}
}

func (c Cgroup) isMountedBy(mount *procfs.MountInfo) bool {
	if c.Hierarchy == 0 {
		return mount.FSType == "cgroup2"
	}
	return mount.FSType == "cgroup" && slices.ContainsFunc(strings.Split(c.Controllers, ","), func(controller string) bool {
		option, name, _ := strings.Cut(controller, "=")
		value, ok := mount.SuperOptions[option]
		return ok && value == name
	})
}

// Folder returns where the cgroup is mounted.
func (c Cgroup) Folder() (string, error) {
	mounts, err := procfs.GetMounts()
	if err != nil {
		return "", err
	}
	for _, mount := range mounts {
		if rest, ok := below(mount.Root, c.Path); ok && c.isMountedBy(mount) {
			return filepath.Join(mount.MountPoint, rest), nil
		}
	}
	return "", fmt.Errorf("the cgroup %s is not mounted", c.Path)
}

func below(parent, path string) (rest string, ok bool) {
	rest, err := filepath.Rel(parent, path)
	return rest, err == nil && filepath.IsLocal(rest)
}

// A Scope is one cgroup with all below it. The zero value is the whole node.
type Scope struct {
	top   Cgroup
	inode uint64
}

// OpenScope takes a cgroup's folder, of v1 or v2, or a v2 path as /proc/PID/cgroup gives it.
func OpenScope(path string) (Scope, error) {
	scope, err := scopeAt(path)
	if err == nil {
		return scope, nil
	}
	if folder, absent := (Cgroup{Path: filepath.Join("/", path)}).Folder(); absent == nil {
		if scope, err := scopeAt(folder); err == nil {
			return scope, nil
		}
	}
	return scope, fmt.Errorf("%s is not a cgroup (%w); give a folder such as /sys/fs/cgroup/system.slice/slurmstepd.scope", path, err)
}

func scopeAt(folder string) (Scope, error) {
	folder, err := filepath.Abs(folder)
	if err == nil {
		folder, err = filepath.EvalSymlinks(folder)
	}
	var stat syscall.Stat_t
	if err == nil {
		err = syscall.Stat(folder+"/", &stat)
	}
	mounts, mountsErr := procfs.GetMounts()
	own, ownErr := cgroupsOf(os.Getpid())
	if err := errors.Join(err, mountsErr, ownErr); err != nil {
		return Scope{}, err
	}
	for _, mount := range slices.Backward(mounts) {
		for top := range own.All() {
			if rest, ok := below(mount.MountPoint, folder); ok && top.isMountedBy(mount) {
				top.Path = filepath.Join(mount.Root, rest)
				return Scope{top, stat.Ino}, nil
			}
		}
	}
	return Scope{}, errors.New("it is on no cgroup file system")
}

// Holds reports whether a process with those cgroups is in the scope.
func (s Scope) Holds(cgroups Cgroups) bool {
	for cgroup := range cgroups.All() {
		if _, ok := below(s.top.Path, cgroup.Path); s.inode == 0 || ok && cgroup.Hierarchy == s.top.Hierarchy {
			return true
		}
	}
	return false
}
