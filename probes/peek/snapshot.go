package peek

import (
	"encoding/binary"
	"errors"
	"os"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/probes/unwind"
)

const (
	// copiedBytes of a stack are taken together with the registers. Frames
	// further out are read afterwards, since they do not change while a call lasts.
	copiedBytes = 24 << 10
	bufferBytes = 32 << 10
	// delay is how long a thread runs before its timer fires.
	delay = 50 * time.Microsecond
	// patience is how long a thread that shares its core is given to get there.
	patience = 100 * time.Millisecond
)

// A Snapshot is a thread's registers and stack.
type Snapshot struct {
	Top    unwind.Frame
	copied unwind.Copy
	memory Memory
}

// Word implements [unwind.Memory].
func (s *Snapshot) Word(address uint64) (uint64, bool) {
	if word, ok := s.copied.Word(address); ok {
		return word, true
	}
	return s.memory.Word(address)
}

// Snapshots takes one of each thread. A running thread's saved registers are out of date, so a timer interrupts it once.
func Snapshots(threads []*Thread) []Snapshot {
	snapshots, timers := make([]Snapshot, len(threads)), make([]*timer, len(threads))
	for i, t := range threads {
		s := &snapshots[i]
		s.Top, s.memory = t.saved(), Memory(t.Process.PID())
		s.copied = unwind.Copy{Start: t.SP(), Bytes: s.memory.Read(make([]byte, copiedBytes), t.SP())}
		if t.sighting.Runnable != 0 {
			timers[i], _ = startTimer(t.ID, nil) // Without it, the saved registers are the best there is.
		}
	}
	deadline := time.Now().Add(patience)
	for i, timer := range timers {
		if timer != nil {
			if sample := timer.await(deadline); sample != nil {
				snapshots[i].parse(sample)
			}
			timer.close()
		}
	}
	return snapshots
}

// RunIn runs a perf_event program once in each of the threads that gets to run soon. It must return 1.
func RunIn(programs map[int32]*ebpf.Program) {
	var timers []*timer
	for thread, program := range programs {
		if timer, err := startTimer(thread, program); err == nil {
			timers = append(timers, timer)
		}
	}
	deadline := time.Now().Add(patience)
	for _, timer := range timers {
		timer.await(deadline)
		timer.close()
	}
}

// sampled lists the registers in the order of enum perf_event_x86_regs, and sampledMask selects them.
var sampled = [...]unwind.Register{
	unwind.RAX, unwind.RBX, unwind.RCX, unwind.RDX, unwind.RSI, unwind.RDI, unwind.RBP, unwind.RSP, unwind.PC,
	unwind.R8, unwind.R9, unwind.R10, unwind.R11, unwind.R12, unwind.R13, unwind.R14, unwind.R15,
}

const sampledMask = 0xff01ff

// parse reads a PERF_RECORD_SAMPLE; see perf_event_open(2).
func (s *Snapshot) parse(sample []byte) {
	word := func(i int) uint64 { return binary.NativeEndian.Uint64(sample[8*i:]) }
	if binary.NativeEndian.Uint32(sample) != unix.PERF_RECORD_SAMPLE || word(1) != unix.PERF_SAMPLE_REGS_ABI_64 {
		return
	}
	for i, register := range sampled {
		s.Top.Set(register, word(2+i))
	}
	const stackAt = 3 + len(sampled)
	s.copied.Start, s.copied.Bytes = s.Top.SP(), s.copied.Bytes[:0]
	if room := word(stackAt - 1); room > 0 {
		s.copied.Bytes = append(s.copied.Bytes, sample[8*stackAt:][:word(stackAt+int(room/8))]...)
	}
}

// A timer is a perf event that fires once.
type timer struct {
	descriptor int
	buffer     []byte
}

func startTimer(thread int32, program *ebpf.Program) (_ *timer, err error) {
	attributes := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_TASK_CLOCK, Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
		Sample: uint64(delay), Sample_type: unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER,
		Sample_regs_user: sampledMask, Sample_stack_user: copiedBytes, Bits: unix.PerfBitDisabled, Wakeup: 1,
	}
	if program != nil {
		attributes.Bits |= unix.PerfBitExcludeKernel // It must not run in the middle of a uprobe's program.
	}
	t := &timer{}
	if t.descriptor, err = unix.PerfEventOpen(&attributes, int(thread), -1, -1, unix.PERF_FLAG_FD_CLOEXEC); err != nil {
		return nil, err
	}
	t.buffer, err = unix.Mmap(t.descriptor, 0, os.Getpagesize()+bufferBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err == nil && program != nil {
		err = unix.IoctlSetInt(t.descriptor, unix.PERF_EVENT_IOC_SET_BPF, program.FD())
	}
	if err == nil {
		err = unix.IoctlSetInt(t.descriptor, unix.PERF_EVENT_IOC_REFRESH, 1)
	}
	if err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

// await returns the sample, or nil.
func (t *timer) await(deadline time.Time) []byte {
	events := []unix.PollFd{{Fd: int32(t.descriptor), Events: unix.POLLIN}}
	for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
		_, err = unix.Poll(events, int(max(0, time.Until(deadline).Milliseconds())))
	}
	if (*unix.PerfEventMmapPage)(unsafe.Pointer(&t.buffer[0])).Data_head == 0 {
		return nil
	}
	return t.buffer[os.Getpagesize():]
}

func (t *timer) close() {
	_ = unix.Munmap(t.buffer)
	_ = unix.Close(t.descriptor)
}
