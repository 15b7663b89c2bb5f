package net

import (
	"errors"
	"fmt"
	"io"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/bpf"
)

// fallbacks are the functions to probe, and their programs, where the sock tracepoints are missing.
// A kernel may lack the IPv6 ones, and inet_sendpage went away in 6.5.
var fallbacks = map[string]string{
	"inet_sendmsg": bpf.NetProgSendExit, "inet6_sendmsg": bpf.NetProgSendExit,
	"inet_recvmsg": bpf.NetProgReceiveExit, "inet6_recvmsg": bpf.NetProgReceiveExit,
	"inet_sendpage": bpf.NetProgSendPageExit,
}

// choosePrograms leaves in spec the programs that this kernel needs.
func choosePrograms(spec *ebpf.CollectionSpec) {
	if !bpf.KernelHas("btf_trace_sock_send_length") || bpf.Disabled("sock_tracepoints") {
		delete(spec.Programs, bpf.NetProgSendTracepoint)
		delete(spec.Programs, bpf.NetProgReceiveTracepoint)
		for function, program := range fallbacks {
			if bpf.KernelHas(function) {
				spec.Programs[function] = spec.Programs[program].Copy()
				spec.Programs[function].AttachTo = function
			}
		}
	}
	for _, program := range fallbacks {
		delete(spec.Programs, program)
	}
}

// attached is the loaded object and the links that keep its programs running.
type attached struct {
	*ebpf.Collection
	links []link.Link
}

func attach(shared bpf.Shared, spec *ebpf.CollectionSpec) (*attached, error) {
	choosePrograms(spec)
	collection, err := shared.LoadAll(spec)
	if err != nil {
		return nil, err
	}
	a := &attached{Collection: collection}
	// A socket is forgotten from before the first is noted, and noted before any is counted.
	err = errors.Join(a.link(bpf.NetProgDestroy), a.visitOpenFiles(bpf.NetProgSkipThePast))
	for name, program := range spec.Programs {
		if err == nil && program.AttachType != ebpf.AttachTraceIter && name != bpf.NetProgDestroy {
			err = a.link(name)
		}
	}
	if err != nil {
		bpf.CloseTogether(a.links)
		a.Close()
		return nil, err
	}
	return a, nil
}

func (a *attached) link(program string) error {
	linked, err := link.AttachTracing(link.TracingOptions{Program: a.Programs[program]})
	if err != nil {
		return fmt.Errorf("attach %s: %w", program, err)
	}
	a.links = append(a.links, linked)
	return nil
}

// visitOpenFiles runs a program on every open file of every process.
func (a *attached) visitOpenFiles(program string) error {
	iterator, err := link.AttachIter(link.IterOptions{Program: a.Programs[program]})
	if err != nil {
		return fmt.Errorf("list open sockets: %w", err)
	}
	defer iterator.Close()
	walk, err := iterator.Open()
	if err != nil {
		return fmt.Errorf("list open sockets: %w", err)
	}
	defer walk.Close()
	for {
		// A walk that prints nothing pauses after each million files.
		if _, err := io.Copy(io.Discard, walk); !errors.Is(err, unix.EAGAIN) {
			return err
		}
	}
}

// skipped counts the times that the kernel did not run a program because it was already running on that CPU.
func (a *attached) skipped() (uint64, error) {
	var sum uint64
	for _, program := range a.Programs {
		stats, err := program.Stats()
		if err != nil {
			return 0, err
		}
		sum += stats.RecursionMisses
	}
	return sum, nil
}
