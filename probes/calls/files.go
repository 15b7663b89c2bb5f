package calls

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/dmbpf/dmbpf/probes/elffile"
	"github.com/dmbpf/dmbpf/probes/unwind"
	"github.com/dmbpf/dmbpf/probes/x86"
)

// readTimeout bounds the reading of one file, since a user's FUSE server can stall for ever.
const readTimeout = 20 * time.Second

// A fileKey identifies a file's contents.
type fileKey struct {
	device, inode uint64
	size, changed int64
}

// A file is a program or library that some traced process maps.
type file struct {
	key fileKey
	// elf is nil for code that is not in an ELF file.
	elf   *elffile.File
	plans []*plan
	// refusal says which limit a program is past.
	refusal error
	users   int
	// idle is true if it has had no user since the last [Tracer.CloseIdleFiles].
	idle  bool
	sites map[uint64]siteID
	names map[uint64]string
	// frames is nil where elf is.
	frames *unwind.Table
	// binding is true for a library that only passes calls on to a traced one.
	binding bool
	isLibc  bool
	// hasLines is true while its debug information is worth asking.
	hasLines bool
	keeps    map[[2]uint64][]x86.Keep
}

// A plan holds the probes of one API in one file.
type plan struct {
	api        int
	library    *Library
	placements []placement
}

// A codeMapping is one executable mapping of a file.
type codeMapping struct {
	*procfs.ProcMap
	pid int
}

func codeMappings(pid int) ([]codeMapping, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return nil, err
	}
	all, err := proc.ProcMaps()
	var code []codeMapping
	for _, mapping := range all {
		if mapping.Perms.Execute && mapping.Inode != 0 {
			code = append(code, codeMapping{mapping, pid})
		}
	}
	return code, err
}

// path reaches the mapped file even if it is deleted or in another mount namespace.
func (m codeMapping) path() string {
	return fmt.Sprintf("/proc/%d/map_files/%x-%x", m.pid, m.StartAddr, m.EndAddr)
}

func (m codeMapping) name() string { return strings.TrimSuffix(m.Pathname, " (deleted)") }

var errNotRegular = errors.New("not a regular file")

// identify must come before opening: to open a device can have effects.
func (m codeMapping) identify() (fileKey, error) {
	info, err := os.Stat(m.path())
	if err != nil {
		return fileKey{}, err
	}
	return keyOf(info)
}

func keyOf(info fs.FileInfo) (fileKey, error) {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || !info.Mode().IsRegular() {
		return fileKey{}, errNotRegular
	}
	return fileKey{stat.Dev, stat.Ino, stat.Size, stat.Mtim.Nano()}, nil
}

// read opens the mapped file and plans its probes.
func (m codeMapping) read(apis []API, returnsAreSafe func() bool) (*file, error) {
	handle, err := os.Open(m.path())
	if err != nil {
		return nil, err
	}
	f := &file{sites: map[uint64]siteID{}, names: map[uint64]string{}, keeps: map[[2]uint64][]x86.Keep{}}
	info, err := handle.Stat()
	if err == nil {
		f.key, err = keyOf(info)
	}
	if err != nil {
		return nil, errors.Join(err, handle.Close())
	}
	if err := f.inspect(handle, m.name(), apis, returnsAreSafe); err != nil {
		if errors.Is(err, elffile.ErrTooLarge) { // Any other is no fault: compilers at run time map code that is not in an ELF file.
			f.refusal = err
		}
		f.elf, f.plans = nil, nil
		return f, handle.Close()
	}
	return f, nil
}

func (f *file) inspect(handle *os.File, name string, apis []API, returnsAreSafe func() bool) (err error) {
	if f.elf, err = elffile.Parse(handle, name); err != nil {
		return err
	}
	defer f.elf.Trim()
	return f.elf.Inspect(func() {
		for i, api := range apis {
			if library := api.Inspect(f.elf); library != nil {
				f.plans = append(f.plans, &plan{i, library, placeAll(f.elf, library, uint8(api.Layer()), returnsAreSafe)})
			}
		}
		f.frames, f.binding, f.hasLines = unwind.NewTable(f.elf), isBinding(f), f.elf.HasLines()
		f.isLibc = cLibrary.MatchString(path.Base(f.elf.Path))
	})
}

func (f *file) close() {
	if f != nil && f.elf != nil {
		_ = f.elf.Close() // It was only read.
	}
}

// patiently runs work on a user's file, and gives up on it after readTimeout.
func patiently[T any](work func() (T, error), abandon func(T)) (T, error) {
	type outcome struct {
		result T
		err    error
	}
	done, timeout := make(chan outcome), time.NewTimer(readTimeout)
	defer timeout.Stop()
	gaveUp := make(chan struct{})
	go func() {
		result, err := work()
		select {
		case done <- outcome{result, err}:
		case <-gaveUp:
			abandon(result)
		}
	}()
	select {
	case o := <-done:
		return o.result, o.err
	case <-timeout.C:
		close(gaveUp)
		var nothing T
		return nothing, fmt.Errorf("no answer from its file system in %v", readTimeout)
	}
}

// gone reports whether an error only says that a process or a mapping no longer exists.
func gone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) }
