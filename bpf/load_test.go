package bpf_test

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/rlimit"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/internal/testenv"
)

// The kernel matrix in e2e runs this test in each of its guests too.
func TestEveryObjectLoads(t *testing.T) {
	testenv.Root(t)
	_ = rlimit.RemoveMemlock() // Only kernels before 5.11 count maps against that limit.
	objects, _ := filepath.Glob("*.o")
	if len(objects) == 0 {
		t.Fatal("there is no object here")
	}
	for _, object := range objects {
		t.Run(object, func(t *testing.T) {
			spec, err := ebpf.LoadCollectionSpec(object)
			if err != nil {
				t.Fatal(err)
			}
			dropOtherKernelsHooks(spec)
			loaded, err := bpf.Shared{}.LoadAll(spec)
			if refusal, ok := errors.AsType[*ebpf.VerifierError](err); ok {
				t.Fatalf("%v\n%-40v", err, refusal)
			} else if err != nil {
				t.Fatal(err)
			}
			loaded.Close()
		})
	}
}

// dropOtherKernelsHooks leaves one of the two sets of hooks on sockets, and those on new code that can be loaded.
func dropOtherKernelsHooks(spec *ebpf.CollectionSpec) {
	unused := []string{bpf.NetProgSendExit, bpf.NetProgReceiveExit, bpf.NetProgSendPageExit}
	if !bpf.KernelHas("btf_trace_sock_send_length") {
		unused = []string{bpf.NetProgSendTracepoint, bpf.NetProgReceiveTracepoint}
	}
	if !bpf.HaveFexit() {
		unused = append(unused, bpf.FollowProgOnMmap, bpf.FollowProgOnNewTask)
	}
	if !bpf.HaveCodeTracepoints() {
		unused = append(unused, bpf.FollowProgOnMmapUnlock, bpf.FollowProgOnChild)
	}
	for _, name := range unused {
		delete(spec.Programs, name)
	}
}
