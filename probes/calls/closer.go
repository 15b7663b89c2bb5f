package calls

import (
	"io"
	"os"
	"strconv"
	"sync"
	"syscall"

	"github.com/cilium/ebpf/link"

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

// closeElsewhere takes the programs off the probes, and leaves the probes to be removed in order.
// If no process can be started for that, it only takes longer.
func closeElsewhere(links []link.Link, removed func()) {
	command := closerCommand()
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	for _, attached := range links {
		if withEvent, ok := attached.(link.PerfEvent); ok {
			if event, err := withEvent.PerfEvent(); err == nil {
				command.ExtraFiles = append(command.ExtraFiles, event)
			}
		}
	}
	input, err := command.StdinPipe()
	started := err == nil && command.Start() == nil
	closeTogether(links)
	for _, event := range command.ExtraFiles {
		_ = event.Close()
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
