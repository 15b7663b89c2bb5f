package unwind

import (
	"bytes"
	"encoding/binary"
	"strings"
	"sync"

	"github.com/go-delve/delve/pkg/dwarf/frame"

	"github.com/dmbpf/dmbpf/probes/elffile"
)

// A Table holds what has been read of one file's .eh_frame. It is safe for concurrent use.
type Table struct {
	file  *elffile.File
	mutex sync.Mutex
	rows  map[uint64]*row
}

// A row says how to get from one instruction's frame to its caller's.
type row struct {
	function uint64
	cfa      frame.DWRule
	saved    []savedRegister
	// outermost is true where a thread begins.
	outermost bool
	// signal is true where the frame above was interrupted, and made no call.
	signal bool
}

type savedRegister struct {
	Register
	frame.DWRule
}

// NewTable reads nothing yet.
func NewTable(file *elffile.File) *Table { return &Table{file: file, rows: map[uint64]*row{}} }

const maxRows = 1 << 16

// rowAt returns nil where the file does not describe address.
func (t *Table) rowAt(address uint64) *row {
	t.mutex.Lock()
	r, known := t.rows[address]
	t.mutex.Unlock()
	if known {
		return r
	}
	r = t.read(address)
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if len(t.rows) == maxRows {
		clear(t.rows)
	}
	t.rows[address] = r
	return r
}

// maxRemembered bounds a record's length times the states that it remembers, each of which the parser copies.
const maxRemembered = 8 << 20

func (t *Table) read(address uint64) (r *row) {
	defer func() { _ = recover() }() // The parser panics on damaged records.
	section, at := t.file.UnwindSection(address)
	if section == nil || bytes.Count(section, []byte{frame.DW_CFA_remember_state})*len(section) > maxRemembered {
		return nil
	}
	records, err := frame.Parse(section, binary.LittleEndian, 0, wordBytes, at)
	if err != nil || len(records) != 1 || !records[0].Cover(address) {
		return nil
	}
	rules, err := records[0].EstablishFrame(address)
	if err != nil {
		return nil
	}
	r = &row{
		function: records[0].Begin(), cfa: rules.CFA, outermost: rules.Regs[uint64(PC)].Rule == frame.RuleUndefined,
		signal: strings.Contains(records[0].CIE.Augmentation, "S"),
	}
	for register := range PC + 1 {
		// The parser also says "undefined" of a register that has been restored.
		if rule := rules.Regs[uint64(register)]; rule.Rule > frame.RuleSameVal {
			r.saved = append(r.saved, savedRegister{register, rule})
		}
	}
	return r
}
