package follow

import (
	"fmt"

	"github.com/cilium/ebpf"

	"github.com/dmbpf/dmbpf/bpf"
)

// pidLevel returns the depth of the tracer's pid namespace, which /proc does not show from inside one.
func pidLevel() (uint32, error) {
	spec, err := bpf.LoadFollow()
	if err != nil {
		return 0, err
	}
	var objects struct {
		Program *ebpf.Program `ebpf:"own_pid_level"`
	}
	if err := (bpf.Shared{}).Load(spec, &objects); err != nil {
		return 0, err
	}
	defer func() { _ = objects.Program.Close() }()
	level, err := objects.Program.Run(nil)
	if err != nil {
		return 0, fmt.Errorf("find the pid namespace: %w", err)
	}
	return level, nil
}
