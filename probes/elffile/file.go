// Package elffile reads the programs and libraries that a traced process maps.
// Any user may have made them, so every read is bounded and nothing panics.
package elffile

import (
	"debug/elf"
	"fmt"
	"math"
	"os"
	"sync"
	"sync/atomic"
)

// A File is an x86-64 ELF file. Addresses in it are link-time addresses.
// It is safe for concurrent use.
type File struct {
	// Path is the name by which the first process that mapped it knows it.
	Path string

	handle *os.File
	elf    *elf.File
	pages  pageCache
	// workLeft is endless outside [File.Inspect].
	workLeft atomic.Int64

	symbols     func() *symbolTable
	relocations func() *relocationTable
	unwindIndex func() []byte
}

// Parse reads the headers of an open file, which it keeps and [File.Close] closes.
func Parse(handle *os.File, path string) (*File, error) {
	info, err := handle.Stat()
	if err == nil {
		err = checkHeaders(handle)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	parsed, err := recovered(func() (*elf.File, error) { return elf.NewFile(handle) })
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	f := &File{Path: path, handle: handle, elf: parsed, pages: pageCache{source: handle, size: uint64(info.Size())}}
	f.workLeft.Store(math.MaxInt64)
	f.Trim()
	return f, nil
}

// Trim lets go of the tables read so far; they are read again when needed.
// It must not run beside another method.
func (f *File) Trim() {
	f.pages.clear()
	f.symbols = sync.OnceValue(f.readSymbols)
	f.relocations = sync.OnceValue(f.readRelocations)
	f.unwindIndex = sync.OnceValue(f.readUnwindIndex)
}

// Close closes the file.
func (f *File) Close() error { return f.handle.Close() }

// Handle is the open file. The caller must not close it.
func (f *File) Handle() *os.File { return f.handle }

// HasLines reports whether the file has a table of source lines.
func (f *File) HasLines() bool { return f.elf.Section(".debug_line") != nil }

// DescriptorPath names the very file that was parsed, even if it has been deleted or replaced.
func (f *File) DescriptorPath() string { return fmt.Sprintf("/proc/self/fd/%d", f.handle.Fd()) }

// recovered turns a panic of debug/elf, which is not hardened against damaged files, into an error.
func recovered[T any](read func() (T, error)) (result T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("damaged ELF file: %v", cause)
		}
	}()
	return read()
}

func (f *File) segmentAt(address uint64) *elf.Prog {
	for _, segment := range f.elf.Progs {
		if segment.Type == elf.PT_LOAD && address >= segment.Vaddr && address-segment.Vaddr < segment.Filesz {
			return segment
		}
	}
	return nil
}

// Offset returns the place in the file of the code at address, as a uprobe needs it.
func (f *File) Offset(address uint64) (uint64, bool) {
	segment := f.segmentAt(address)
	if segment == nil || segment.Flags&elf.PF_X == 0 {
		return 0, false
	}
	return address - segment.Vaddr + segment.Off, true
}

// Bias returns what a process adds to the file's addresses, given that it maps code from offset at start.
func (f *File) Bias(start, offset uint64) (uint64, bool) {
	pageMask := uint64(os.Getpagesize() - 1)
	for _, segment := range f.elf.Progs {
		code := segment.Type == elf.PT_LOAD && segment.Flags&elf.PF_X != 0
		if code && offset >= segment.Off&^pageMask && offset < segment.Off+segment.Filesz {
			return start - offset + segment.Off - segment.Vaddr, true
		}
	}
	return 0, false
}

// ReadOnly reports whether the bytes at address never change.
func (f *File) ReadOnly(address uint64) bool {
	segment := f.segmentAt(address)
	return segment != nil && segment.Flags&elf.PF_W == 0
}

// Bytes returns up to size bytes at address. The caller must not change them.
func (f *File) Bytes(address uint64, size int) []byte {
	segment := f.segmentAt(address)
	if segment == nil || !f.Spend(size) {
		return nil
	}
	within := address - segment.Vaddr
	return f.pages.read(segment.Off+within, int(min(uint64(size), segment.Filesz-within)))
}
