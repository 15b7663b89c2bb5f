package calls

import (
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/probes/unwind"
	"github.com/dmbpf/dmbpf/trace"
)

// A Tracer is the source of calls, and the watcher that places their probes.
type Tracer struct {
	apis   []API
	notify probes.Notify
	shared bpf.Shared
	maps   bpf.CallsMaps
	// threadExits reports the calls that threads die in.
	threadExits link.Link
	ring        *ringbuf.Reader
	// budget is the share of a thread's time that probes may take, or 0 for no limit.
	budget float64
	fees   fees

	// mutex guards all below, and the decoders.
	mutex     sync.Mutex
	programs  []*ebpf.Program
	relays    []*relays
	functions []function
	numbers   map[*Row]uint16
	ops       map[[2]string]trace.OpID
	files     map[fileKey]*file
	turns     map[uint64]*turn
	processes map[trace.ProcessID]*process
	// released holds the processes whose last records may still be in the ring.
	released []*process
	sites    map[trace.Site]siteID
	// unlined holds the sites whose source lines are still to be found.
	unlined map[*file][]trace.Site
	paths   map[trace.Path]trace.PathID
	frames  []unwind.Frame
	losses  [bpf.CallsLossLOSSES]uint64
	out     Output
	closing sync.WaitGroup
	closed  bool

	foundLibrary bool
}

// A function is a [Row] with its number in the kernel's table.
type function struct {
	*Row
	api int
	op  trace.OpID
	// used is true once any process has called it.
	used bool
}

// Open prepares to trace the given APIs in the processes that it is shown.
func Open(apis []API, budget float64, shared bpf.Shared, registry Registry, notify probes.Notify) (*Tracer, error) {
	t := &Tracer{
		apis: apis, budget: budget, notify: notify, programs: make([]*ebpf.Program, len(apis)), relays: make([]*relays, len(apis)),
		numbers: map[*Row]uint16{}, ops: map[[2]string]trace.OpID{}, files: map[fileKey]*file{}, turns: map[uint64]*turn{},
		processes: map[trace.ProcessID]*process{}, sites: map[trace.Site]siteID{}, out: Output{Registry: registry},
		unlined: map[*file][]trace.Site{}, paths: map[trace.Path]trace.PathID{},
	}
	if budget > 0 {
		var err error
		if t.fees, err = measureFees(&t.closing); err != nil {
			return nil, fmt.Errorf("measure what a probe costs: %w", err)
		}
	}
	spec, err := bpf.LoadCalls()
	if err != nil {
		return nil, err
	}
	var objects bpf.CallsObjects
	if err := shared.Load(spec, &objects); err != nil {
		return nil, err
	}
	defer func() { _ = objects.CallsPrograms.Close() }() // The link keeps the program.
	t.maps = objects.CallsMaps
	t.setEdge(bpf.CallsEdgeEDGE_WINDOW, forEver) // Or the first window's probes could fill the ring before the last is placed.
	t.shared = bpf.Shared{PIDLevel: shared.PIDLevel, Maps: map[string]*ebpf.Map{
		"records": t.maps.Records, "functions": t.maps.Functions, "losses": t.maps.Losses, "edges": t.maps.Edges,
		"alarms": t.maps.Alarms, "outages": t.maps.Outages, "contexts": t.maps.Contexts, "relayed": t.maps.Relayed,
	}}
	maps.Copy(t.shared.Maps, shared.Maps)
	if t.ring, err = ringbuf.NewReader(t.maps.Records); err != nil {
		return nil, errors.Join(err, t.maps.Close())
	}
	t.threadExits, err = link.AttachRawTracepoint(link.RawTracepointOptions{Name: "sched_process_exit", Program: objects.OnThreadExit})
	if err != nil {
		return nil, errors.Join(err, t.ring.Close(), t.maps.Close())
	}
	return t, nil
}

// program loads an API's program when it is first needed.
func (t *Tracer) program(api int) (_ *ebpf.Program, err error) {
	t.foundLibrary = t.foundLibrary || t.apis[api].Layer() != bpf.CallsLayerLAYER_REGION
	if t.programs[api] == nil {
		t.programs[api], err = t.apis[api].Load(func(spec *ebpf.CollectionSpec, objects any) error {
			spec.Programs["on_probe"].AttachType = attachType()
			return t.shared.Load(spec, objects)
		})
	}
	if err == nil && t.relays[api] == nil {
		t.relays[api], err = newRelays(t.programs[api], t.maps.Relayed)
	}
	return t.programs[api], err
}

// number puts a row into the kernel's table when it is first needed.
func (t *Tracer) number(api int, row *Row) (uint16, error) {
	if number, ok := t.numbers[row]; ok {
		return number, nil
	}
	const registerArguments = 6
	number, op := uint16(len(t.functions)), t.op(t.apis[api].Name(), row)
	entry := bpf.CallsFunction{
		Op: uint16(op), Layer: uint8(t.apis[api].Layer()), Shape: row.Shape, Traits: row.Traits, At: row.At,
		StackArguments: uint8(max(0, row.Arguments-registerArguments)),
	}
	if row.EntryOnly {
		entry.Flags = uint8(bpf.CallsFunctionFlagFUNCTION_ENTRY_ONLY)
	}
	if err := t.maps.Functions.Put(uint32(number), entry); err != nil {
		return 0, fmt.Errorf("add %s to the table of functions: %w", row.Name, err)
	}
	t.functions, t.numbers[row] = append(t.functions, function{Row: row, api: api, op: op}), number
	return number, nil
}

func (t *Tracer) op(api string, row *Row) trace.OpID {
	name := row.Name
	id, ok := t.ops[[2]string{api, name}]
	if !ok {
		id = trace.OpID(len(t.ops) + 1)
		t.ops[[2]string{api, name}] = id
		t.out.Ops = append(t.out.Ops, trace.Op{ID: id, API: api, Name: name, Never: row.Never})
	}
	return id
}

// FoundLibrary reports whether any process has mapped a library of one of the APIs.
func (t *Tracer) FoundLibrary() bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.foundLibrary
}

// Close removes every probe and releases the kernel's objects.
func (t *Tracer) Close() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.releaseAll()
	_ = t.threadExits.Close()
	t.closing.Wait()
	for _, f := range t.files {
		f.close()
	}
	for i, api := range t.apis {
		if t.programs[i] != nil {
			t.relays[i].close()
			api.Close()
		}
	}
	_ = t.ring.Close()
	_ = t.maps.Close()
}
