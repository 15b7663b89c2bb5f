package calls

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// A turn lets one file of a file system be read at a time. So many ranks parse their library once,
// few large files are in memory together, and a file system that stalls holds up only its own files.
type turn struct {
	taken   chan struct{}
	waiting int
}

// takeTurn is called with the mutex held, and lets go of it while it waits. The caller must call done, with the mutex held.
func (t *Tracer) takeTurn(device uint64) (done func(), err error) {
	queue := t.turns[device]
	if queue == nil {
		queue = &turn{taken: make(chan struct{}, 1)}
		t.turns[device] = queue
	}
	leave := func() {
		if queue.waiting--; queue.waiting == 0 {
			delete(t.turns, device)
		}
	}
	queue.waiting++
	t.mutex.Unlock()
	select {
	case queue.taken <- struct{}{}:
	case <-time.After(2 * readTimeout):
		err = fmt.Errorf("no answer from its file system in %v", 2*readTimeout)
	}
	t.mutex.Lock()
	if err != nil {
		leave()
		return nil, err
	}
	return func() { <-queue.taken; leave() }, nil
}

// findOrRead is called with the mutex held, and lets go of it while it touches the file.
func (t *Tracer) findOrRead(c codeMapping) (*file, error) {
	done, err := t.takeTurn(c.Dev)
	if err != nil {
		return nil, err
	}
	defer done()
	t.mutex.Unlock()
	key, err := patiently(c.identify, func(fileKey) {})
	t.mutex.Lock()
	if f := t.files[key]; f != nil || err != nil {
		return f, err
	}
	t.mutex.Unlock()
	f, err := patiently(func() (*file, error) { return c.read(t.apis, ReturnProbesAreSafe) }, (*file).close)
	t.mutex.Lock()
	if err != nil {
		return nil, err
	}
	if known := t.files[f.key]; known != nil { // The process has mapped another file in its place.
		f.close()
		return known, nil
	}
	if f.elf != nil {
		f.elf.Hurry() // From here on it is read with the mutex held.
	}
	t.addFile(f)
	return f, nil
}

// identifyFromCache is identify without a question to the file's server.
func (m codeMapping) identifyFromCache() (fileKey, error) {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, m.path(), unix.AT_STATX_DONT_SYNC, unix.STATX_BASIC_STATS, &stat)
	changed := time.Unix(stat.Mtime.Sec, int64(stat.Mtime.Nsec)).UnixNano()
	return fileKey{unix.Mkdev(stat.Dev_major, stat.Dev_minor), stat.Ino, int64(stat.Size), changed}, err
}

// CloseIdleFiles implements [follow.Watcher]. An open file would keep its file system from being unmounted.
func (t *Tracer) CloseIdleFiles() (more bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for key, f := range t.files {
		if f.users > 0 {
			continue
		}
		if f.idle {
			delete(t.files, key)
			f.close()
		}
		f.idle, more = true, more || !f.idle
	}
	return more
}
