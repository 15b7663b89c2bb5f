// Package archive keeps a recording of each job, which only root and the job's owner can read.
// All of it stays root's, so no user can change a path that the service writes through.
package archive

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/node"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/trace"
)

// Limits bound all recordings together.
type Limits struct {
	Bytes int64
	Age   time.Duration
}

// An Archive is a folder with one for each uid, which holds that user's recordings.
type Archive struct {
	folder string
	limits Limits
	info   trace.Info
	notify probes.Notify

	recording sync.WaitGroup
	mutex     sync.Mutex
	// kept holds the finished recordings, and growing the sizes of the others.
	kept    []kept
	growing map[string]int64
}

// Open takes over the recordings that a folder holds. Those that it makes get info's host, version and budget.
func Open(folder string, limits Limits, info trace.Info, notify probes.Notify) (*Archive, error) {
	folder, err := node.TrustedFolder(folder)
	if err != nil {
		return nil, fmt.Errorf("-o: %w", err)
	}
	a := &Archive{folder: folder, limits: limits, info: info, notify: notify, growing: map[string]int64{}}
	if _, err := a.folderOf(0); err != nil {
		return nil, fmt.Errorf("-o: %w", err)
	}
	a.findKept()
	return a, nil
}

// folderOf makes a user's folder.
func (a *Archive) folderOf(uid uint32) (string, error) {
	folder := filepath.Join(a.folder, "uid-"+strconv.FormatUint(uint64(uid), 10))
	if err := os.Mkdir(folder, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	if _, err := node.TrustedFolder(folder); err != nil {
		return "", err
	}
	if err := unix.Setxattr(folder, "system.posix_acl_access", readableBy(uid), 0); err != nil {
		return "", fmt.Errorf("let only its user read %s: %w; choose a file system with POSIX ACLs, such as ext4 or XFS", folder, err)
	}
	return folder, nil
}

// readableBy is the ACL "u::rwx,u:UID:r-x,g::---,m::r-x,o::---", as <linux/posix_acl_xattr.h> lays it out.
func readableBy(uid uint32) []byte {
	const (
		version                          = 2
		owner, user, group, mask, others = 0x01, 0x02, 0x04, 0x10, 0x20
		everything, readAndEnter, noID   = 7, 5, 1<<32 - 1
	)
	acl := binary.LittleEndian.AppendUint32(nil, version)
	for _, entry := range [][3]uint32{{owner, everything, noID}, {user, readAndEnter, uid}, {group, 0, noID}, {mask, readAndEnter, noID}, {others, 0, noID}} {
		acl = binary.LittleEndian.AppendUint32(acl, entry[0]|entry[1]<<16)
		acl = binary.LittleEndian.AppendUint32(acl, entry[2])
	}
	return acl
}

// Run keeps the limits until ctx ends, and then waits until the router has ended the jobs' histories.
func (a *Archive) Run(ctx context.Context) {
	for a.prune(); probes.SleepToNext(ctx, measurePeriod); {
		a.prune()
	}
	a.recording.Wait()
	a.prune()
}
