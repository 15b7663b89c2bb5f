// Package sandbox gives a test or a benchmark a cgroup of its own, to which it confines `dmbpf node`.
package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/dmbpf/dmbpf/probes/follow"
)

// A Cgroup is the folder of one.
type Cgroup string

// New makes a cgroup at the top of a hierarchy. The zero hierarchy is cgroup v2.
func New(hierarchy follow.Cgroup) (Cgroup, error) {
	hierarchy.Path = "/"
	top, err := hierarchy.Folder()
	if err != nil {
		return "", err
	}
	folder, err := os.MkdirTemp(top, "dmbpf-test-")
	if err != nil {
		return "", err
	}
	return Cgroup(folder), os.Chmod(folder, 0o755)
}

// Below makes a cgroup inside it.
func (c Cgroup) Below(path string) (Cgroup, error) {
	folder := filepath.Join(string(c), path)
	return Cgroup(folder), os.MkdirAll(folder, 0o755)
}

// Enter returns a command line that runs args inside it.
func (c Cgroup) Enter(args ...string) []string {
	return slices.Concat([]string{"sh", "-c", `echo $$ >"$0/cgroup.procs" && exec "$@"`, string(c)}, args)
}

// As returns a command line that runs args with a uid, which needs no account.
func As(uid int, args ...string) []string {
	id := strconv.Itoa(uid)
	return slices.Concat([]string{"setpriv", "--reuid", id, "--regid", id, "--clear-groups"}, args)
}

// Remove kills what is left in a v2 cgroup, and removes one of either version.
func (c Cgroup) Remove() (err error) {
	_ = os.WriteFile(filepath.Join(string(c), "cgroup.kill"), []byte("1"), 0) // v1 has no such file.
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		var folders []string
		err = filepath.WalkDir(string(c), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				folders = append(folders, path)
			}
			return err
		})
		for _, folder := range slices.Backward(folders) {
			err = errors.Join(err, os.Remove(folder))
		}
		if err == nil {
			break
		}
	}
	return err
}
