// Package lines finds the source lines of addresses. Any user may have made the debug information,
// and reading it can take any amount of memory, so a child without privilege does that.
package lines

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/dmbpf/dmbpf/internal/helper"
)

// A Position is a line of a source file. It is zero where none is known.
type Position struct {
	File string
	Line int32
}

const (
	timeout      = 20 * time.Second
	maxMemory    = 2 << 30
	maxNameBytes = 1024
	nobody       = 65534
)

// Find returns the position of each link-time address of an ELF file.
func Find(file *os.File, addresses []uint64) ([]Position, error) {
	question, _ := json.Marshal(addresses) // Numbers always encode.
	var answer bytes.Buffer
	child := command()
	child.Stdin, child.Stdout, child.ExtraFiles = bytes.NewReader(question), &answer, []*os.File{file}
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := child.Start(); err != nil {
		return nil, err
	}
	_ = syscall.Setpriority(syscall.PRIO_PGRP, child.Process.Pid, 0) // It must not outrank the job, as the tracer does.
	exited := make(chan error, 1)
	go func() { exited <- child.Wait() }()
	select {
	case <-time.After(timeout):
		_ = child.Process.Kill()
		return nil, fmt.Errorf("its debug information takes over %v to read", timeout)
	case err := <-exited:
		var positions []Position
		if err != nil || json.Unmarshal(answer.Bytes(), &positions) != nil || len(positions) != len(addresses) {
			return nil, errors.New("its debug information is damaged or too large")
		}
		return positions, nil
	}
}

var command = helper.Register("lines", func() {
	if answer() != nil {
		os.Exit(1)
	}
})

func answer() error {
	err := syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: maxMemory, Max: maxMemory})
	if os.Geteuid() == 0 {
		err = errors.Join(err, syscall.Setgroups(nil), syscall.Setgid(nobody), syscall.Setuid(nobody))
	}
	var addresses []uint64
	if err := errors.Join(err, json.NewDecoder(os.Stdin).Decode(&addresses)); err != nil {
		return err
	}
	const firstExtraFile = 3
	found, err := read(os.NewFile(firstExtraFile, "program"), slices.Sorted(slices.Values(addresses)))
	if err != nil {
		return err
	}
	positions := make([]Position, len(addresses))
	for i, address := range addresses {
		positions[i] = found[address]
	}
	return json.NewEncoder(os.Stdout).Encode(positions)
}

func read(source io.ReaderAt, sorted []uint64) (map[uint64]Position, error) {
	file, err := elf.NewFile(source)
	if err != nil {
		return nil, err
	}
	data, err := file.DWARF()
	if err != nil {
		return nil, err
	}
	found := map[uint64]Position{}
	for units := data.Reader(); ; units.SkipChildren() {
		unit, err := units.Next()
		if unit == nil {
			return found, err
		}
		ranges, _ := data.Ranges(unit) // A unit that cannot be read gives no lines.
		if !slices.ContainsFunc(ranges, func(r [2]uint64) bool { return len(between(sorted, r[0], r[1])) > 0 }) {
			continue
		}
		if table, _ := data.LineReader(unit); table != nil {
			readTable(table, sorted, found)
		}
	}
}

func readTable(table *dwarf.LineReader, sorted []uint64, found map[uint64]Position) {
	row, dropped := dwarf.LineEntry{EndSequence: true}, false
	for next := row; table.Next(&next) == nil; row = next {
		if row.EndSequence {
			dropped = next.Address == 0 // The linker leaves the lines of code that it dropped at address 0.
			continue
		}
		if dropped || row.File == nil || row.Line == 0 {
			continue
		}
		for _, address := range between(sorted, row.Address, next.Address) {
			found[address] = Position{row.File.Name[max(0, len(row.File.Name)-maxNameBytes):], int32(row.Line)}
		}
	}
}

func between(sorted []uint64, from, to uint64) []uint64 {
	first, _ := slices.BinarySearch(sorted, from)
	last, _ := slices.BinarySearch(sorted, to)
	return sorted[first:max(first, last)]
}
