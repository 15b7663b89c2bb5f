package hardware

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/probes/hardware/meters"
)

// maxKeptOpen leaves descriptors for the rest of the tracer when jobs have thousands of threads.
const maxKeptOpen = 2048

var keptOpen atomic.Int32

// A numberFile is a line of numbers in /proc or /sys. It stays open, because opening costs more than reading.
type numberFile struct {
	path string
	// field is the number to read. A Slingshot counter is followed by "@" and its time.
	field  int
	fd     int
	isOpen bool
}

func (f *numberFile) read() (uint64, error) {
	if !f.isOpen {
		fd, err := unix.Open(f.path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return 0, fmt.Errorf("open %s: %w", f.path, err)
		}
		f.fd, f.isOpen = fd, true
		if keptOpen.Add(1) > maxKeptOpen {
			defer f.close()
		}
	}
	var line [96]byte
	n, err := unix.Pread(f.fd, line[:], 0)
	if err != nil {
		return 0, fmt.Errorf("read %s: %w", f.path, err)
	}
	fields := strings.FieldsFunc(string(line[:n]), func(r rune) bool { return r <= ' ' || r == '@' })
	if f.field >= len(fields) {
		return 0, fmt.Errorf("%s has no number", f.path)
	}
	return strconv.ParseUint(fields[f.field], 10, 64)
}

func (f *numberFile) close() {
	if f.isOpen {
		unix.Close(f.fd)
		f.isOpen = false
		keptOpen.Add(-1)
	}
}

// fileCounters samples counters that each have a file.
type fileCounters []fileCounter

type fileCounter struct {
	file    *numberFile
	counter *meters.Counter
}

func (counters fileCounters) sample() {
	for _, c := range counters {
		// After a failure, the next sample spans the gap.
		if reading, err := c.file.read(); err == nil {
			c.counter.Read(reading, false)
		}
	}
}

func (counters fileCounters) close() {
	for _, c := range counters {
		c.file.close()
	}
}

// add keeps a counter if its file can be read.
func (counters *fileCounters) add(path string, counter *meters.Counter) error {
	file := &numberFile{path: path}
	if _, err := file.read(); err != nil {
		file.close()
		return err
	}
	*counters = append(*counters, fileCounter{file, counter})
	return nil
}

// text returns the line in a file, or "" if there is none.
func text(path ...string) string {
	content, _ := os.ReadFile(filepath.Join(path...))
	return strings.TrimSpace(string(content))
}

func glob(pattern ...string) []string {
	paths, _ := filepath.Glob(filepath.Join(pattern...)) // It fails only for a malformed pattern.
	return paths
}
