package calls

import (
	"slices"
	"unsafe"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes/elffile"
	"github.com/dmbpf/dmbpf/probes/x86"
)

const (
	probeExit      = uint8(bpf.CallsProbeFlagPROBE_EXIT)
	probeReturn    = uint8(bpf.CallsProbeFlagPROBE_RETURN)
	probeFromRBP   = uint8(bpf.CallsProbeFlagPROBE_FROM_RBP)
	probeWindowed  = uint8(bpf.CallsProbeFlagPROBE_WINDOWED)
	probeStarts    = uint8(bpf.CallsProbeFlagPROBE_STARTS)
	probeSkipsNull = uint8(bpf.CallsProbeFlagPROBE_SKIPS_NULL)
	probeTick      = uint8(bpf.CallsProbeFlagPROBE_TICK)
)

// A probe is one breakpoint in a file.
type probe struct {
	offset uint64
	bpf.CallsProbe
}

func (p probe) isEntry() bool  { return p.Flags&probeExit == 0 }
func (p probe) isReturn() bool { return p.Flags&(probeExit|probeReturn) == probeExit|probeReturn }
func (p probe) cookie() uint64 { return *(*uint64)(unsafe.Pointer(&p.CallsProbe)) }

// A placement holds the probes of one function.
type placement struct {
	row *Row
	// address is where the function starts in its file.
	address uint64
	// entry lacks the function's number, which only a running tracer gives it.
	entry probe
	exits []probe
	// steppedEntry and steppedExit are true where the kernel has to single-step.
	steppedEntry, steppedExit bool
}

// place decides where to probe a function. It returns false if it gets no probe.
func place(file *elffile.File, function Function, layer uint8, returnsAreSafe func() bool) (placement, bool) {
	p := placement{row: function.Row, address: function.Address}
	if function.Wraps {
		layer--
	}
	entry := x86.Entry{Address: function.Address}
	// After any doubt about the code, only its first instruction is probed.
	body, doubt := x86.ReadBody(file, function.Address)
	if doubt == nil {
		entry = body.Entry(function.Arguments)
	}
	var flags uint8
	switch {
	case function.EntryOnly:
	case function.NeverUnwinds && returnsAreSafe():
		if entry.Frame != 0 { // The kernel takes the return address from the top of the stack.
			entry = x86.Entry{Address: function.Address}
		}
		flags = probeReturn
		p.addReturnProbe(file, entry.Address)
	case doubt == nil:
		exits := body.Exits()
		if slices.ContainsFunc(exits, func(exit x86.Exit) bool { return exit.Address == entry.Address }) {
			entry = x86.Entry{Address: function.Address}
		}
		flags = p.addExits(file, function, exits)
		for _, jump := range body.TailCalls() {
			if function.Forwards != nil && function.Forwards(jump.Import) {
				if len(exits) == 0 {
					return p, false // It only leads to a function that has probes of its own.
				}
			} else if function.Forwards != nil && returnsAreSafe() {
				p.addReturnProbe(file, jump.Address)
			}
		}
	}
	for i := range p.exits {
		if p.exits[i].Layer = layer; function.Starts {
			p.exits[i].Flags |= probeStarts
		}
	}
	offset, ok := file.Offset(entry.Address)
	p.entry = probe{offset, bpf.CallsProbe{Frame: uint16(entry.Frame / 8), Flags: flags, Layer: layer}}
	p.steppedEntry = !entry.Emulated
	return p, ok
}

func (p *placement) addReturnProbe(file *elffile.File, address uint64) {
	if offset, ok := file.Offset(address); ok {
		p.exits = append(p.exits, probe{offset, bpf.CallsProbe{Flags: probeExit | probeReturn, Condition: uint8(x86.Always)}})
	}
}

func (p *placement) addExits(file *elffile.File, function Function, exits []x86.Exit) (entryFlags uint8) {
	start, end, _ := file.FunctionAt(function.Address)
	own := false
	for _, exit := range exits {
		if function.NullPeer != nil && exit.Equals != nil && *exit.Equals == *function.NullPeer {
			entryFlags = probeSkipsNull
			continue
		}
		offset, ok := file.Offset(exit.Address)
		if !ok {
			continue
		}
		p.exits = append(p.exits, probe{offset, exitProbe(exit)})
		// Exits in other functions are mostly those of error handlers, which say nothing about the usual cost.
		if exit.Address >= start && exit.Address < end {
			own, p.steppedExit = true, !exit.Emulated && (p.steppedExit || !own)
		}
	}
	return entryFlags
}

func exitProbe(exit x86.Exit) bpf.CallsProbe {
	p := bpf.CallsProbe{
		Frame: uint16(exit.Frame / 8), Flags: probeExit, Condition: uint8(exit.When), Value: uint16(exit.Result.Number),
	}
	if exit.Base == x86.RBP {
		p.Flags |= probeFromRBP
	}
	switch exit.Result.Place {
	case x86.InRegister:
		p.ResultPlace, p.Value = uint8(exit.Result.Number), 0
	case x86.IsConstant:
		p.ResultPlace = uint8(bpf.CallsResultPlaceRESULT_CONSTANT)
	case x86.OnStack:
		p.ResultPlace = uint8(bpf.CallsResultPlaceRESULT_ON_STACK)
	}
	return p
}

// probeWork is what a probe counts against the limit on an inspection, which so bounds a file's probes too.
const probeWork = 1024

// placeAll places each function of a library; of several names for one address, the first counts.
func placeAll(file *elffile.File, library *Library, layer uint8, returnsAreSafe func() bool) []placement {
	var placements []placement
	taken := map[uint64]bool{}
	for _, function := range library.Functions {
		if taken[function.Address] {
			continue
		}
		taken[function.Address] = true
		if p, ok := place(file, function, layer, returnsAreSafe); ok && file.Spend(probeWork*(1+len(p.exits))) {
			placements = append(placements, p)
		}
	}
	return placements
}
