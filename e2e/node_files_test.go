package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/dmbpf/dmbpf/internal/testenv"
)

// A stallingFile is served through FUSE. Once it has been opened by the victim, reads wait for resume.
type stallingFile struct {
	fs.MemRegularFile
	victim          int
	stalled, resume chan struct{}
	once            sync.Once
}

func (f *stallingFile) Open(ctx context.Context, _ uint32) (fs.FileHandle, uint32, syscall.Errno) {
	if caller, _ := fuse.FromContext(ctx); exists(fmt.Sprintf("/proc/%d/task/%d", f.victim, caller.Pid)) {
		return &struct{ victims bool }{true}, fuse.FOPEN_DIRECT_IO, 0
	}
	return nil, fuse.FOPEN_KEEP_CACHE, 0
}

func (f *stallingFile) Read(ctx context.Context, handle fs.FileHandle, into []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	if handle != nil {
		f.once.Do(func() { close(f.stalled) })
		<-f.resume
	}
	return f.MemRegularFile.Read(ctx, handle, into, offset)
}

func serveStalling(t *testing.T, victim int, content string) (path string, file *stallingFile) {
	t.Helper()
	file = &stallingFile{victim: victim, stalled: make(chan struct{}), resume: make(chan struct{})}
	file.Data, file.Attr.Mode = []byte(content), 0o755
	dir, root := rootsDir(t), &fs.Inode{}
	server, err := fs.Mount(dir, root, &fs.Options{
		MountOptions: fuse.MountOptions{AllowOther: true, DirectMountStrict: true},
		OnAdd: func(ctx context.Context) {
			root.AddChild("libstalling.so", root.NewPersistentInode(ctx, file, fs.StableAttr{}), false)
		},
	})
	if err != nil {
		testenv.Unavailable(t, "cannot mount a FUSE file system: %v", err)
	}
	t.Cleanup(func() {
		close(file.resume)
		must(t, syscall.Unmount(dir, syscall.MNT_DETACH))
		go server.Wait()
	})
	return filepath.Join(dir, "libstalling.so"), file
}

// mapAsCode is a program that maps files as a loader would, and reads nothing of them.
const mapAsCode = `import mmap, os, sys, time
maps = [mmap.mmap(os.open(path, os.O_RDONLY), 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC) for path in sys.argv[1:]]
print("mapped", flush=True)
time.sleep(600)`

func TestNodeGoesOnPastBadLibraries(t *testing.T) {
	n := startNode(t)
	mpi := testenv.OpenMPI4
	program, library := compilePaced(t, mpi), readFile(t, mpi.Library(t))
	dir := publicDir(t)
	stalling, file := serveStalling(t, n.pid(), library)
	cut, huge := filepath.Join(dir, "cut.so"), filepath.Join(dir, "huge.so")
	must(t, os.WriteFile(cut, []byte(library[:len(library)/2]), 0o755))
	// Its header claims 65,279 sections, which lie in a hole of 64 GiB.
	must(t, os.WriteFile(huge, []byte(library[:60]+"\xff\xfe"+library[62:]), 0o755))
	must(t, os.Truncate(huge, 64<<30))
	for _, paths := range [][]string{{cut, huge}, {stalling}} {
		mapper := n.as(t, bob, dir, append([]string{testenv.Program(t, "/usr/bin/python3"), "-c", mapAsCode}, paths...)...)
		mapper.await("the mapping", func() bool { return strings.Contains(mapper.stdout(), "mapped") })
	}
	n.await("a stalled read", func() bool {
		select {
		case <-file.stalled:
			return true
		default:
			return false
		}
	})

	job := newPacedJob(t, 1000)
	touch(t, job.dir, "go", "stop")
	n.dmbpf(t, alice, job.dir, append([]string{"run", "-o", recordingName, "--"}, mpi.Launch(t, 2, job.arguments(program)...)...)...).succeeds()
	job.checkRecorded(t, job.dir)
	if strings.Contains(n.stderr(), "no answer") {
		n.fatalf("the job had to wait until the service gave up on the stalled file")
	}
}
