// Package export writes a history in the formats of other tools. docs/export.md describes each.
package export

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

const bufferBytes = 256 << 10

// Stream hands write a buffer in front of out.
func Stream(out io.Writer, write func(io.Writer) error) error {
	buffered := bufio.NewWriterSize(out, bufferBytes)
	if err := write(buffered); err != nil {
		return err
	}
	return buffered.Flush()
}

// File makes a new file, which appears only once it is whole. It does not appear if ctx ends first.
func File(ctx context.Context, path string, write func(io.Writer) error) error {
	if _, err := os.Lstat(path); err == nil {
		return occupied(path)
	}
	draft, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".dmbpf-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w. Give a file in a writable folder with -o", path, errors.Unwrap(err))
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	if err := Stream(draft, write); err != nil {
		return fmt.Errorf("%s was not written: %w", path, err)
	}
	if err := errors.Join(draft.Sync(), draft.Close(), context.Cause(ctx)); err != nil {
		return fmt.Errorf("%s was not written: %w", path, err)
	}
	err = unix.Renameat2(unix.AT_FDCWD, draft.Name(), unix.AT_FDCWD, path, unix.RENAME_NOREPLACE)
	if errors.Is(err, syscall.EINVAL) { // NFS and Lustre lack the flag, and FAT lacks links.
		err = os.Link(draft.Name(), path)
	}
	if errors.Is(err, fs.ErrExist) {
		return occupied(path)
	} else if err != nil {
		return fmt.Errorf("%s was not written: %w", path, err)
	}
	return nil
}

func occupied(path string) error {
	return fmt.Errorf("%s exists, and an export never overwrites. Remove it, or give another file with -o", path)
}
