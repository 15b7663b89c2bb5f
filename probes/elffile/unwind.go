package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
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
	if segment == nil {
		return nil
	}
	data := f.Bytes(segment.Vaddr, int(segment.Filesz))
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
	start, recordAt := relativeTo(base, entry), relativeTo(base, entry[4:])
	// A record is its length, its CIE, the function's start and its size. If the
	// start reads back as a relative 32-bit value, the size has 32 bits too.
	record := f.Bytes(recordAt, 16)
	if len(record) < 16 || relativeTo(recordAt+8, record[8:]) != start {
		return 0, 0, false
	}
	end = start + uint64(binary.LittleEndian.Uint32(record[12:]))
	return start, end, address < end
}
