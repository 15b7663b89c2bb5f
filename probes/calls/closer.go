package calls

import (
	"io"
	"os"
	"strconv"
	"syscall"

	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/internal/helper"
)

// The kernel removes the probes of perf events one after another, and waits
// tens of milliseconds after each. So they are handed to a process that outlives the tracer.
var closerCommand = helper.Register("closer", func() {
	const firstExtraFile = 3
	text, _ := io.ReadAll(os.Stdin)
	count, _ := strconv.Atoi(string(text))
	for descriptor := range count {
		_ = syscall.Close(firstExtraFile + descriptor)
	}
})

// closeElsewhere leaves the links to be closed in order. Each holds its perf event, and on
// some kernels even taking a program off takes as long as removing the probe.
// If no process can be started for that, it only takes longer.
func closeElsewhere(links []link.Link, removed func()) {
	command := closerCommand()
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	for _, attached := range links {
		if held := hold(attached); held != nil {
			command.ExtraFiles = append(command.ExtraFiles, held)
		}
	}
	input, err := command.StdinPipe()
	started := err == nil && command.Start() == nil
	bpf.CloseTogether(links)
	for _, held := range command.ExtraFiles {
		_ = held.Close()
	}
	if started {
		_, _ = io.WriteString(input, strconv.Itoa(len(command.ExtraFiles)))
		_ = input.Close()
	}
	go func() {
		_ = command.Wait()
		removed()
	}()
}

// hold returns a further descriptor that keeps a probe in place, or nil. Before Linux 5.15 a perf event has no link.
func hold(attached link.Link) (held *os.File) {
	switch attached := attached.(type) {
	case interface{ FD() int }:
		if descriptor, err := unix.FcntlInt(uintptr(attached.FD()), unix.F_DUPFD_CLOEXEC, 0); err == nil {
			held = os.NewFile(uintptr(descriptor), "link")
		}
	case link.PerfEvent:
		held, _ = attached.PerfEvent()
	}
	return held
}
