package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"iter"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/dmbpf/dmbpf/internal/timesort"
)

// A Symbol is a function or variable that the file defines, or with Address 0 one that it imports.
type Symbol struct {
	Address, Size uint64
	Function      bool
}

// A symbolTable keeps the raw tables. Most files are searched once for a few
// names, and the largest hold a million, so nothing is allocated for each.
type symbolTable struct {
	parts []symbolSection
	// functions orders symbols by address. It is made only for a file whose addresses are to be named.
	functions func() []timesort.Key
}

type symbolSection struct {
	entries, names []byte
}

func (f *File) readSymbols() *symbolTable {
	table := &symbolTable{}
	table.functions = sync.OnceValue(table.sortFunctions)
	for _, kind := range []elf.SectionType{elf.SHT_DYNSYM, elf.SHT_SYMTAB} {
		table.parts = append(table.parts, f.readSymbolSection(f.elf.SectionByType(kind)))
	}
	return table
}

// readSymbolSection takes a table that cannot be read as empty.
func (f *File) readSymbolSection(section *elf.Section) symbolSection {
	if section == nil || int(section.Link) >= len(f.elf.Sections) {
		return symbolSection{}
	}
	return symbolSection{f.table(section, maxTableBytes), f.table(f.elf.Sections[section.Link], maxTableBytes)}
}

func (s symbolSection) count() int { return len(s.entries) / elf.Sym64Size }

// at returns a symbol, and the string table from the start of its name on.
func (s symbolSection) at(index int) (Symbol, []byte) {
	entry := s.entries[index*elf.Sym64Size:][:elf.Sym64Size]
	name := s.names[min(int(binary.LittleEndian.Uint32(entry)), len(s.names)):]
	if elf.SectionIndex(binary.LittleEndian.Uint16(entry[6:])) == elf.SHN_UNDEF {
		return Symbol{}, name
	}
	return Symbol{
		Address:  binary.LittleEndian.Uint64(entry[8:]),
		Size:     binary.LittleEndian.Uint64(entry[16:]),
		Function: elf.ST_TYPE(entry[4]) == elf.STT_FUNC,
	}, name
}

const maxNameBytes = 4096

// nameOf cuts a name at its end, or at the version that follows it.
func nameOf(names []byte) string {
	name, _, _ := bytes.Cut(names[:min(len(names), maxNameBytes)], []byte{0})
	unversioned, _, _ := strings.Cut(string(name), "@")
	return unversioned
}

func (t *symbolTable) all() iter.Seq2[Symbol, []byte] {
	return func(yield func(Symbol, []byte) bool) {
		for _, part := range t.parts {
			for i := range part.count() {
				if !yield(part.at(i)) {
					return
				}
			}
		}
	}
}

// Symbols returns the symbols whose names begin with one of the prefixes.
func (f *File) Symbols(prefixes ...string) map[string]Symbol {
	found := map[string]Symbol{}
	for symbol, names := range f.symbols().all() {
		for _, prefix := range prefixes {
			if len(names) < len(prefix) || string(names[:len(prefix)]) != prefix {
				continue
			}
			name := nameOf(names)
			if !f.Spend(len(name)) {
				return nil
			}
			if found[name].Address == 0 {
				found[name] = symbol
			}
		}
	}
	return found
}

// searchedPerWork is how many bytes of names can be searched for a unit of work.
const searchedPerWork = 64

// Functions yields each function whose name holds stem, in any case. Several may have one name.
func (f *File) Functions(stem string) iter.Seq2[string, Symbol] {
	return func(yield func(string, Symbol) bool) {
		for symbol, names := range f.symbols().all() {
			if !symbol.Function {
				continue
			}
			name := nameOf(names)
			if !f.Spend(len(name)/searchedPerWork) || strings.Contains(strings.ToLower(name), stem) && !yield(name, symbol) {
				return
			}
		}
	}
}

// FunctionName returns the name of the function around address, or "".
func (f *File) FunctionName(address uint64) string {
	table := f.symbols()
	functions := table.functions()
	after := sort.Search(len(functions), func(i int) bool { return functions[i].Time > int64(address) })
	if after == 0 {
		return ""
	}
	if symbol, names := table.at(functions[after-1].Row); address-symbol.Address < symbol.Size {
		return nameOf(names)
	}
	return ""
}

// at numbers the symbols as all yields them.
func (t *symbolTable) at(index int) (Symbol, []byte) {
	if dynamic := t.parts[0].count(); index >= dynamic {
		return t.parts[1].at(index - dynamic)
	}
	return t.parts[0].at(index)
}

// sortFunctions keeps the first of the names that an address has. A job is still probed in full while this runs.
func (t *symbolTable) sortFunctions() []timesort.Key {
	var order timesort.Sorter
	index := 0
	for symbol := range t.all() {
		if symbol.Function && symbol.Size > 0 {
			order.Keys = append(order.Keys, timesort.Key{Time: int64(symbol.Address), Row: index})
		}
		index++
	}
	order.Sort()
	return slices.CompactFunc(order.Keys, func(a, b timesort.Key) bool { return a.Time == b.Time })
}
