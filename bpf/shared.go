package bpf

import (
	"fmt"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
)

// KernelTypes keeps the kernel's BTF, which takes longer to read than most objects do to load.
var KernelTypes = btf.NewCache()

// Shared is the state that all objects of one trace have in common.
type Shared struct {
	// PIDLevel is the depth of the tracer's pid namespace.
	PIDLevel uint32
	// Maps holds "traced" and "threads" by name.
	Maps map[string]*ebpf.Map
}

// Load loads spec into the kernel on the shared maps, and assigns its objects to the fields of into.
func (s Shared) Load(spec *ebpf.CollectionSpec, into any) error {
	return s.load(spec, func(options ebpf.CollectionOptions) error { return spec.LoadAndAssign(into, &options) })
}

// LoadAll is Load for a spec whose programs were chosen at run time.
func (s Shared) LoadAll(spec *ebpf.CollectionSpec) (loaded *ebpf.Collection, err error) {
	err = s.load(spec, func(options ebpf.CollectionOptions) error {
		loaded, err = ebpf.NewCollectionWithOptions(spec, options)
		return err
	})
	return loaded, err
}

func (s Shared) load(spec *ebpf.CollectionSpec, load func(ebpf.CollectionOptions) error) error {
	for name, value := range map[string]any{"pid_level": s.PIDLevel, "have_cookies": HaveCookies(), "have_task_pt_regs": haveTaskPtRegs()} {
		if err := spec.Variables[name].Set(value); err != nil {
			return err
		}
	}
	if probe := spec.Programs["on_probe"]; probe != nil {
		if keepOnTaskStack(probe); HaveSleepableProbes() {
			makeSleepable(probe)
		}
	}
	replacements := map[string]*ebpf.Map{}
	for name, shared := range s.Maps {
		if spec.Maps[name] != nil {
			replacements[name] = shared
		}
	}
	if err := load(ebpf.CollectionOptions{MapReplacements: replacements, Cache: KernelTypes}); err != nil {
		return fmt.Errorf("load BPF programs: %w", err)
	}
	return nil
}
