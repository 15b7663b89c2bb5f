package elffile

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
)

// ErrTooLarge marks a file that is past a limit, as opposed to one that is no program.
var ErrTooLarge = errors.New("past dmbpf's limits on a program")

const (
	maxSegments = 256
	// maxSectionNameBytes bounds the sections times the size of the table of their names, each of which debug/elf copies.
	maxSectionNameBytes = 16 << 20
	// maxTableBytes bounds each symbol, string or unwind table that is read whole.
	maxTableBytes = 256 << 20
	// maxRelocationBytes is lower, because those tables are turned into maps.
	maxRelocationBytes = 64 << 20
)

// checkHeaders refuses what would cost debug/elf much more memory than the file has bytes.
func checkHeaders(source io.ReaderAt) error {
	var header elf.Header64
	var names elf.Section64
	readAt := func(offset uint64, into any) error {
		return binary.Read(io.NewSectionReader(source, int64(offset), int64(binary.Size(into))), binary.LittleEndian, into)
	}
	err := readAt(0, &header)
	if err != nil || string(header.Ident[:elf.EI_VERSION]) != elf.ELFMAG+"\x02\x01" || elf.Machine(header.Machine) != elf.EM_X86_64 {
		return errors.New("not an x86-64 program")
	}
	if header.Shoff != 0 && header.Shstrndx != 0 {
		if err := readAt(header.Shoff+uint64(header.Shstrndx)*uint64(header.Shentsize), &names); err != nil {
			return err
		}
	}
	switch {
	case header.Phnum > maxSegments:
		return fmt.Errorf("%w: over %d segments", ErrTooLarge, maxSegments)
	case header.Shnum == 0 && header.Shoff != 0, // The count is too large for the header.
		names.Size > maxSectionNameBytes/max(uint64(header.Shnum), 1), elf.SectionFlag(names.Flags)&elf.SHF_COMPRESSED != 0:
		return fmt.Errorf("%w: too many sections, or their names are too long", ErrTooLarge)
	}
	return nil
}

// table reads a section as it lies in the file. Linkers compress none of those that are read here.
func (f *File) table(section *elf.Section, limit uint64) []byte {
	if section.Type == elf.SHT_NOBITS || section.Flags&elf.SHF_COMPRESSED != 0 {
		return nil
	}
	if section.FileSize > limit {
		f.Spend(maxWork + 1)
	}
	if section.FileSize > limit || !f.Spend(int(section.FileSize/readPerWork)) {
		return nil
	}
	return f.pages.fetch(section.Offset, int(section.FileSize))
}

// maxWork bounds an inspection. A unit of work is about that of decoding one byte of code.
const maxWork = 32 << 20

// readPerWork is how many bytes of a table count as a unit of work.
const readPerWork = 16

// Inspect runs an inspection of a file that is not yet shared. Once that has done too much work, the file
// reads as empty, and what was found must be dropped.
func (f *File) Inspect(inspect func()) error {
	f.workLeft.Store(maxWork)
	defer f.workLeft.Store(math.MaxInt64)
	inspect()
	if f.workLeft.Load() < 0 {
		return fmt.Errorf("%s: %w: its tables are too large, or its code takes too long to read", f.Path, ErrTooLarge)
	}
	return nil
}

// Spend books work, and reports whether it may go on.
func (f *File) Spend(work int) bool { return f.workLeft.Add(-int64(work)) >= 0 }
