// Package peek reads where threads stand. It never stops or signals one.
package peek

import (
	"encoding/binary"
	"errors"
	"io"
	"unsafe"

	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes/unwind"
	"github.com/dmbpf/dmbpf/trace"
)

// A Lister lists the threads of the traced processes.
type Lister struct {
	programs bpf.PeekPrograms
	iterator *link.Iter
}

// NewLister loads a task iterator.
func NewLister(shared bpf.Shared) (*Lister, error) {
	spec, err := bpf.LoadPeek()
	if err != nil {
		return nil, err
	}
	l := &Lister{}
	if err := shared.Load(spec, &l.programs); err != nil {
		return nil, err
	}
	if l.iterator, err = link.AttachIter(link.IterOptions{Program: l.programs.ListThreads}); err != nil {
		return nil, errors.Join(err, l.programs.Close())
	}
	return l, nil
}

// Close releases the iterator.
func (l *Lister) Close() {
	_ = l.iterator.Close()
	_ = l.programs.Close()
}

// A Thread is one thread as it was listed.
type Thread struct {
	Process trace.ProcessID
	ID      int32
	// Calls holds the last call that it was seen to enter in each layer. It is empty if there was none at all.
	Calls    []bpf.PeekEntered
	sighting *bpf.PeekSighting
}

// SP returns the stack pointer with which it last entered the kernel.
func (t *Thread) SP() uint64 { return t.sighting.Registers.Sp }

// List returns every traced thread.
func (l *Lister) List() ([]Thread, error) {
	file, err := l.iterator.Open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	var threads []Thread
	for len(data) > 0 {
		s := bpf.View[bpf.PeekSighting](data)
		data = data[unsafe.Sizeof(*s):]
		t := Thread{Process: trace.ProcessID(s.Process), ID: int32(s.Thread), sighting: s}
		if s.Calls > 0 {
			t.Calls = unsafe.Slice(bpf.View[bpf.PeekEntered](data), s.Calls)
			data = data[uintptr(s.Calls)*unsafe.Sizeof(t.Calls[0]):]
		}
		threads = append(threads, t)
	}
	return threads, nil
}

// saved returns where the thread last entered the kernel.
func (t *Thread) saved() unwind.Frame {
	r, frame := &t.sighting.Registers, unwind.Frame{Interrupted: true}
	for register, value := range [...]uint64{
		r.Ax, r.Dx, r.Cx, r.Bx, r.Si, r.Di, r.Bp, r.Sp, r.R8, r.R9, r.R10, r.R11, r.R12, r.R13, r.R14, r.R15, r.Ip,
	} {
		frame.Set(unwind.Register(register), value)
	}
	return frame
}

// Memory is that of the process with this pid.
type Memory int

// Read fills as much of into as is mapped at address, and returns that part.
func (m Memory) Read(into []byte, address uint64) []byte {
	if len(into) == 0 {
		return nil
	}
	local := []unix.Iovec{{Base: &into[0], Len: uint64(len(into))}}
	n, _ := unix.ProcessVMReadv(int(m), local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(into)}}, 0)
	return into[:max(n, 0)]
}

// Word implements [unwind.Memory].
func (m Memory) Word(address uint64) (uint64, bool) {
	var word [8]byte
	ok := len(m.Read(word[:], address)) == len(word)
	return binary.LittleEndian.Uint64(word[:]), ok
}
