// Package region labels calls with the part of the application that made them: an NVTX
// range, a level of MPI_Pcontrol, or a function that the user names.
package region

import (
	"fmt"
	"sync/atomic"

	"github.com/cilium/ebpf"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/probes/calls"
	"github.com/dmbpf/dmbpf/probes/elffile"
	"github.com/dmbpf/dmbpf/trace"
)

// API implements [calls.API].
type API struct {
	objects   bpf.RegionObjects
	functions []*function
	ids       map[string]trace.RegionID
}

// A function is a [Spec] with its row, and what has been found of it.
type function struct {
	Spec
	row                 *calls.Row
	sawFile, foundThere atomic.Bool
}

// New prepares to follow the given functions, besides the marks that programs make themselves.
func New(specs []Spec) *API {
	a := &API{ids: map[string]trace.RegionID{}}
	for _, spec := range specs {
		row := &calls.Row{Name: spec.Symbol, Shape: uint8(bpf.RegionRegionShapeREGION_FUNCTION), Never: ^trace.Roles(0)}
		a.functions = append(a.functions, &function{Spec: spec, row: row})
	}
	return a
}

// Name implements [calls.API].
func (*API) Name() string { return "region" }

// Layer implements [calls.API].
func (*API) Layer() bpf.CallsLayer { return bpf.CallsLayerLAYER_REGION }

// Load implements [calls.API].
func (a *API) Load(load func(*ebpf.CollectionSpec, any) error) (*ebpf.Program, error) {
	spec, err := bpf.LoadRegion()
	if err != nil {
		return nil, err
	}
	err = load(spec, &a.objects)
	return a.objects.OnProbe, err
}

// Close implements [calls.API].
func (a *API) Close() { _ = a.objects.Close() }

func markRow(name string, shape bpf.RegionRegionShape) *calls.Row {
	return &calls.Row{Name: name, Arguments: 1, Shape: uint8(shape), EntryOnly: true, Never: ^trace.Roles(0)}
}

var (
	nvtxRows = map[string]*calls.Row{
		"nvtxRangePushA":  markRow("nvtxRangePushA", bpf.RegionRegionShapeREGION_PUSH),
		"nvtxRangePushW":  markRow("nvtxRangePushW", bpf.RegionRegionShapeREGION_PUSH_WIDE),
		"nvtxRangePushEx": markRow("nvtxRangePushEx", bpf.RegionRegionShapeREGION_PUSH_ATTRIBUTES),
		"nvtxRangePop":    markRow("nvtxRangePop", bpf.RegionRegionShapeREGION_POP),
	}
	levelRow = markRow("MPI_Pcontrol", bpf.RegionRegionShapeREGION_LEVEL)
)

// Inspect implements [calls.API].
func (a *API) Inspect(file *elffile.File) *calls.Library {
	library := &calls.Library{Description: "marks of regions"}
	for _, f := range a.functions {
		if f.namesFile(file.Path) {
			f.find(file, library)
		}
	}
	library.Functions = append(library.Functions, nvtxFunctions(file)...)
	if symbol := file.Symbols("PMPI_Pcontrol")["PMPI_Pcontrol"]; symbol.Function {
		library.Functions = append(library.Functions, calls.Function{Row: levelRow, Address: symbol.Address})
	}
	if len(library.Functions) == 0 && library.Problem == "" {
		return nil
	}
	return library
}

func (f *function) find(file *elffile.File, library *calls.Library) {
	before := len(library.Functions)
	for name, symbol := range file.Functions(f.stem()) {
		if f.namesSymbol(name) {
			library.Functions = append(library.Functions, calls.Function{Row: f.row, Address: symbol.Address})
		}
	}
	if f.sawFile.Store(true); len(library.Functions) > before {
		f.foundThere.Store(true)
	} else {
		library.Problem = fmt.Sprintf("it has no function %s for --region; `nm -C` lists those that were not inlined or stripped", f.Symbol)
	}
}

// nvtxFunctions returns each copy of NVTX's functions, since its header gives every source file its own.
// Where all pushes or all pops were inlined, the others would leave the wrong ranges open.
func nvtxFunctions(file *elffile.File) (functions []calls.Function) {
	if len(file.Symbols("nvtxRangePop")) == 0 {
		return nil
	}
	var pushes, pops bool
	for name, symbol := range file.Functions("nvtxrangep") {
		if row := nvtxRows[name]; row != nil {
			functions = append(functions, calls.Function{Row: row, Address: symbol.Address})
			pushes, pops = pushes || name != "nvtxRangePop", pops || name == "nvtxRangePop"
		}
	}
	if !pushes || !pops {
		return nil
	}
	return functions
}

// NoteUnfound says of each function that was never probed why not.
func (a *API) NoteUnfound(notify probes.Notify) {
	for _, f := range a.functions {
		switch {
		case !f.sawFile.Load():
			notify("--region %s: no traced process mapped such a file; /proc/PID/maps lists them", f.Spec)
		case !f.foundThere.Load():
			notify("--region %s: the file has no such function, so no call is in that region", f.Spec)
		}
	}
}

// maxNames bounds the regions of a job that puts a counter into its names. Later ones share a name.
const maxNames = 1 << 14

// id returns the number of a region, and enters a new one into the history.
func (a *API) id(name string, out *calls.Output) trace.RegionID {
	id, ok := a.ids[name]
	if !ok && len(a.ids) >= maxNames {
		name = "(others)"
		id, ok = a.ids[name]
	}
	if !ok && name != "" {
		id = trace.RegionID(len(a.ids) + 1)
		a.ids[name] = id
		out.Regions = append(out.Regions, trace.Region{ID: id, Name: name})
	}
	return id
}
