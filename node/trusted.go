package node

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// TrustedFolder makes a folder if it is missing, and returns its path if no
// user but root can replace it, or anything in it or on the way to it.
func TrustedFolder(path string) (string, error) {
	const maxLinks = 8
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return trusted(path, false, maxLinks)
}

// trusted allows a folder on the way to be open to all if, like /tmp, it lets only owners remove things.
func trusted(path string, onTheWay bool, links int) (string, error) {
	if path != "/" {
		parent, err := trusted(filepath.Dir(path), true, links)
		if err != nil {
			return "", err
		}
		path = filepath.Join(parent, filepath.Base(path))
	}
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.Mkdir(path, 0o755); err == nil {
			return path, os.Chmod(path, 0o755) // Users must pass through it, whatever the umask.
		}
	}
	if err != nil {
		return "", err
	}
	isLink, isOpen := info.Mode()&fs.ModeSymlink != 0, info.Mode()&0o022 != 0
	switch {
	case info.Sys().(*syscall.Stat_t).Uid != 0 || !isLink && isOpen && (!onTheWay || info.Mode()&fs.ModeSticky == 0):
		return "", fmt.Errorf("%s can be changed by users other than root, who could then redirect root's writes; choose a folder that is root's alone", path)
	case isLink && links > 0:
		target, err := os.Readlink(path)
		if err != nil {
			return "", err
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(path), target)
		}
		return trusted(filepath.Clean(target), onTheWay, links-1)
	case !info.IsDir():
		return "", fmt.Errorf("%s is not a folder", path)
	}
	return path, nil
}
