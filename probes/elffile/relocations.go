package elffile

import (
	"debug/elf"
	"encoding/binary"
)

// A relocationTable holds the slots that the loader fills with an address in the same file.
type relocationTable struct {
	targets map[uint64]uint64
	// slots maps a symbol's address to its GOT slot.
	slots map[uint64]uint64
	// imports maps the other slots to their index among the dynamic symbols.
	imports map[uint64]int
}

func (f *File) readRelocations() *relocationTable {
	const entryBytes = 24
	table := &relocationTable{map[uint64]uint64{}, map[uint64]uint64{}, map[uint64]int{}}
	dynamic := f.symbols().parts[0]
	for _, name := range []string{".rela.dyn", ".rela.plt"} {
		section := f.elf.Section(name)
		if section == nil {
			continue
		}
		entries := f.table(section, maxRelocationBytes)
		for ; len(entries) >= entryBytes; entries = entries[entryBytes:] {
			slot, info := binary.LittleEndian.Uint64(entries), binary.LittleEndian.Uint64(entries[8:])
			switch kind, index := elf.R_X86_64(elf.R_TYPE64(info)), int(elf.R_SYM64(info)); {
			case kind == elf.R_X86_64_RELATIVE:
				table.targets[slot] = binary.LittleEndian.Uint64(entries[16:])
			case (kind == elf.R_X86_64_GLOB_DAT || kind == elf.R_X86_64_JMP_SLOT) && index < dynamic.count():
				if symbol, _ := dynamic.at(index); symbol.Address != 0 {
					table.targets[slot], table.slots[symbol.Address] = symbol.Address, slot
				} else {
					table.imports[slot] = index
				}
			}
		}
	}
	return table
}

// PointerAt returns the address that the loader puts in slot, if that lies in this file.
func (f *File) PointerAt(slot uint64) (uint64, bool) {
	target, ok := f.relocations().targets[slot]
	return target, ok
}

// ImportAt returns the name of the other library's symbol that the loader puts in slot, or "".
func (f *File) ImportAt(slot uint64) string {
	index, ok := f.relocations().imports[slot]
	if !ok {
		return ""
	}
	_, names := f.symbols().parts[0].at(index)
	return nameOf(names)
}

// Slot returns the GOT slot through which the file reaches its own variable at
// address. Only the slot is reliable: a program may hold its own copy of the variable.
func (f *File) Slot(address uint64) (uint64, bool) {
	slot, ok := f.relocations().slots[address]
	return slot, ok
}
