package calls

import (
	"errors"
	"fmt"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/dmbpf/dmbpf/bpf"
)

// relays stand in for attach cookies. A probe gets a tiny program with its cookie in the code,
// which leaves that in the map of bpf/cookie.h and jumps to the API's program. A table of addresses
// could not do that: it does not tell two probes on one instruction apart, nor see which function a return probe ends.
type relays struct {
	// relayed is the API program's map, and target holds that program.
	relayed, target *ebpf.Map
	byCookie        map[uint64]*ebpf.Program
}

// maxRelays bounds those that are kept for the next probe with the same cookie.
const maxRelays = 4096

// newRelays returns nil where the kernel has cookies.
func newRelays(program *ebpf.Program, relayed *ebpf.Map) (*relays, error) {
	if bpf.HaveCookies() {
		return nil, nil
	}
	target, err := ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.ProgramArray, KeySize: 4, ValueSize: 4, MaxEntries: 1})
	if err != nil {
		return nil, err
	}
	if err := target.Put(uint32(0), program); err != nil {
		return nil, errors.Join(err, target.Close())
	}
	return &relays{relayed: relayed, target: target, byCookie: map[uint64]*ebpf.Program{}}, nil
}

// deliver returns what to attach, and with which cookie, so that program gets the given one.
func (r *relays) deliver(program *ebpf.Program, cookie uint64) (*ebpf.Program, uint64, error) {
	if bpf.HaveCookies() {
		return program, cookie, nil
	}
	if r == nil { // The program reads none.
		return program, 0, nil
	}
	if relay := r.byCookie[cookie]; relay != nil {
		return relay, 0, nil
	}
	relay, err := r.load(cookie)
	if err != nil {
		return nil, 0, fmt.Errorf("load a stand-in for an attach cookie: %w", err)
	}
	if len(r.byCookie) == maxRelays {
		r.forget()
	}
	r.byCookie[cookie] = relay
	return relay, 0, nil
}

func (r *relays) load(cookie uint64) (*ebpf.Program, error) {
	const key, value = -8, -16
	return ebpf.NewProgram(&ebpf.ProgramSpec{Name: "relay", Type: ebpf.Kprobe, License: "Dual MIT/GPL", Instructions: asm.Instructions{
		asm.Mov.Reg(asm.R6, asm.R1),
		asm.FnGetCurrentPidTgid.Call(),
		asm.StoreMem(asm.RFP, key, asm.R0, asm.DWord),
		asm.LoadImm(asm.R0, int64(cookie), asm.DWord),
		asm.StoreMem(asm.RFP, value, asm.R0, asm.DWord),

		asm.LoadMapPtr(asm.R1, r.relayed.FD()),
		asm.Mov.Reg(asm.R2, asm.RFP), asm.Add.Imm(asm.R2, key),
		asm.Mov.Reg(asm.R3, asm.RFP), asm.Add.Imm(asm.R3, value),
		asm.Mov.Imm(asm.R4, int32(ebpf.UpdateAny)),
		asm.FnMapUpdateElem.Call(),

		asm.Mov.Reg(asm.R1, asm.R6),
		asm.LoadMapPtr(asm.R2, r.target.FD()),
		asm.Mov.Imm(asm.R3, 0),
		asm.FnTailCall.Call(),
		asm.Mov.Imm(asm.R0, 0),
		asm.Return(),
	}})
}

// forget leaves each relay to the probes that run it.
func (r *relays) forget() {
	for _, relay := range r.byCookie {
		_ = relay.Close() // Closing a descriptor of our own cannot fail.
	}
	clear(r.byCookie)
}

func (r *relays) close() {
	if r != nil {
		r.forget()
		_ = r.target.Close()
	}
}
