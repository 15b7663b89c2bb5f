package trace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// readFlags do not wait on a named pipe that stands in a file's place.
const readFlags = os.O_RDONLY | syscall.O_NONBLOCK

// A folder is the directory of a recording that is being written. The tracer
// is root and the directory a user's, so no path is followed out of it, every
// file is new, and owners are set through open files.
type folder struct {
	*os.Root
	owner *Owner
}

// createFolder makes dir and its parents, or takes it as it is if it is empty.
func createFolder(dir string, owner *Owner) (*folder, error) {
	f, err := openOrMake(filepath.Clean(dir), owner)
	if err != nil {
		return nil, unwritable(dir, err)
	}
	entries, err := fs.ReadDir(f.FS(), ".")
	switch {
	case err != nil:
		err = unwritable(dir, err)
	case len(entries) > 0:
		err = occupied(dir)
	default:
		return f, nil
	}
	return nil, errors.Join(err, f.Close())
}

func openOrMake(dir string, owner *Owner) (*folder, error) {
	root, err := os.OpenRoot(dir + "/") // With the slash, a named pipe fails instead of blocking.
	if !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return &folder{root, owner}, err
	}
	parent, err := openOrMake(filepath.Dir(dir), owner)
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	return parent.makeFolder(filepath.Base(dir))
}

func (f *folder) makeFolder(name string) (*folder, error) {
	if err := f.Mkdir(name, 0o755); err != nil {
		return nil, err
	}
	root, err := f.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	child := &folder{root, f.owner}
	if err := f.handOver(name, child); err != nil {
		return nil, errors.Join(err, child.Close())
	}
	return child, nil
}

// handOver gives a new directory to the owner, unless a link has taken its place.
func (f *folder) handOver(name string, child *folder) error {
	dir, err := child.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	opened, openedErr := dir.Stat()
	made, madeErr := f.Lstat(name)
	if err := errors.Join(openedErr, madeErr); err != nil {
		return err
	}
	if !os.SameFile(opened, made) {
		return fmt.Errorf("%s was replaced while it was being made", name)
	}
	return f.chown(dir)
}

func (f *folder) chown(file *os.File) error {
	if f.owner == nil {
		return nil
	}
	// File systems without owners, and NFS with root squashed, refuse; the files are readable all the same.
	if err := file.Chown(f.owner.UID, f.owner.GID); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

// publish makes a file appear whole or not at all. Until then it has a name
// that DuckDB's, Spark's and pandas' patterns pass over.
func (f *folder) publish(name string, write func(*os.File) error) error {
	draft := "." + name + ".tmp"
	file, err := f.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	if err = errors.Join(f.chown(file), write(file), file.Close()); err == nil {
		err = f.Rename(draft, name)
	}
	if err != nil {
		return errors.Join(err, f.Remove(draft))
	}
	return nil
}

func occupied(dir string) error {
	return fmt.Errorf("%s is not empty, and a recording never overwrites (%w). Remove it, or give another folder with -o", dir, fs.ErrExist)
}

func unwritable(dir string, cause error) error {
	return fmt.Errorf("cannot record into %s: %w. Give a new folder in a writable place with -o", dir, cause)
}
