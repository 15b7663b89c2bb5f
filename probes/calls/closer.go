package calls

import (
	"io"
	"os"
	"strconv"
	"sync"
	"syscall"

	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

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
		if raw, ok := attached.(interface{ FD() int }); ok {
			if held, err := unix.FcntlInt(uintptr(raw.FD()), unix.F_DUPFD_CLOEXEC, 0); err == nil {
				command.ExtraFiles = append(command.ExtraFiles, os.NewFile(uintptr(held), "link"))
			}
		}
	}
	input, err := command.StdinPipe()
	started := err == nil && command.Start() == nil
	closeTogether(links)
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

func closeTogether(links []link.Link) {
	var closing sync.WaitGroup
	for _, attached := range links {
		closing.Go(func() { _ = attached.Close() }) // Closing a descriptor of our own cannot fail.
	}
	closing.Wait()
}
