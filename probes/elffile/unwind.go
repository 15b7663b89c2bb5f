package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"
	"sort"
)

// unwindHeader opens the only form of .eh_frame_hdr that linkers write: version
// 1, then 32-bit values that are relative to themselves, absolute, and relative to the header.
var unwindHeader = []byte{1, 0x1b, 0x03, 0x3b}

const (
	unwindTableAt    = 12
	unwindEntryBytes = 8
)

func (f *File) unwindSegment() *elf.Prog {
	for _, segment := range f.elf.Progs {
		if segment.Type == elf.PT_GNU_EH_FRAME && segment.Filesz <= maxTableBytes {
			return segment
		}
	}
	return nil
}

// readUnwindIndex returns the sorted pairs of a function's start and its unwind record.
func (f *File) readUnwindIndex() []byte {
	segment := f.unwindSegment()
	if segment == nil || !f.Spend(int(segment.Filesz/readPerWork)) {
		return nil
	}
	data := f.pages.fetch(segment.Off, int(segment.Filesz))
	if len(data) < unwindTableAt || !bytes.HasPrefix(data, unwindHeader) {
		return nil
	}
	size := int(binary.LittleEndian.Uint32(data[8:])) * unwindEntryBytes
	return data[unwindTableAt:min(len(data), unwindTableAt+size)]
}

func relativeTo(base uint64, data []byte) uint64 {
	return base + uint64(int64(int32(binary.LittleEndian.Uint32(data))))
}

// FunctionAt returns the bounds of the function around address. They come from
// the unwind tables, which survive stripping and cover split-off cold parts too.
func (f *File) FunctionAt(address uint64) (start, end uint64, ok bool) {
	start, recordAt, ok := f.unwindEntry(address)
	// A record is its length, its CIE, the function's start and its size. If the
	// start reads back as a relative 32-bit value, the size has 32 bits too.
	record := f.Bytes(recordAt, 16)
	if !ok || len(record) < 16 || relativeTo(recordAt+8, record[8:]) != start {
		return 0, 0, false
	}
	end = start + uint64(binary.LittleEndian.Uint32(record[12:]))
	return start, end, address < end
}

// unwindEntry finds the last function that starts at or before address, and its record.
func (f *File) unwindEntry(address uint64) (start, recordAt uint64, ok bool) {
	index := f.unwindIndex()
	if len(index) == 0 {
		return 0, 0, false
	}
	base := f.unwindSegment().Vaddr
	after := sort.Search(len(index)/unwindEntryBytes, func(i int) bool {
		return relativeTo(base, index[i*unwindEntryBytes:]) > address
	})
	if after == 0 {
		return 0, 0, false
	}
	entry := index[(after-1)*unwindEntryBytes:]
	return relativeTo(base, entry), relativeTo(base, entry[4:]), true
}

// maxUnwindRecord is far more than compilers write for one function.
const maxUnwindRecord = 256 << 10

// UnwindSection returns an .eh_frame section that holds only the last function at or
// before address, and where it must be taken to lie. It is nil where there is none.
func (f *File) UnwindSection(address uint64) (section []byte, at uint64) {
	_, recordAt, ok := f.unwindEntry(address)
	record := f.unwindRecord(recordAt)
	if !ok || record == nil {
		return nil, 0
	}
	// A record's second word is the distance from there back to its CIE.
	common := f.unwindRecord(recordAt + 4 - uint64(binary.LittleEndian.Uint32(record[4:])))
	if common == nil {
		return nil, 0
	}
	section = slices.Concat(common, record)
	binary.LittleEndian.PutUint32(section[len(common)+4:], uint32(len(common)+4))
	return section, recordAt - uint64(len(common))
}

func (f *File) unwindRecord(address uint64) []byte {
	head := f.Bytes(address, 4)
	if len(head) < 4 {
		return nil
	}
	size := 4 + int(binary.LittleEndian.Uint32(head))
	if record := f.Bytes(address, min(size, maxUnwindRecord)); size >= 8 && len(record) == size {
		return record
	}
	return nil
}
