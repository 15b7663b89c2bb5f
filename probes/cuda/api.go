// Package cuda traces CUDA through the driver's library and the runtime's.
//
// The driver's call is the event, so a program counts alike whether its runtime is shared,
// static or stripped. A runtime call lends it the call site, and is an event of its own only
// where it never reaches the driver.
package cuda

import (
	"maps"
	"slices"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/probes/calls"
	"github.com/dmbpf/dmbpf/probes/elffile"
	"github.com/dmbpf/dmbpf/probes/gpucall"
	"github.com/dmbpf/dmbpf/trace"
)

// API implements [calls.API].
type API struct {
	gpucall.Program
	// GraphsOnly traces just what it takes to count other libraries' calls at a graph's replays.
	GraphsOnly bool
	decoders   map[trace.ProcessID]*decoder
}

// Name implements [calls.API].
func (*API) Name() string { return "cuda" }

// Layer implements [calls.API].
func (*API) Layer() bpf.CallsLayer { return bpf.CallsLayerLAYER_CUDA }

// Inspect implements [calls.API].
func (a *API) Inspect(file *elffile.File) *calls.Library {
	symbols := file.Symbols("cuda", "cuInit", "cuMem", "cuCtx", "cuDevice", "cuStream", "cuEvent", "cuLaunch", "cuGraph")
	if len(symbols) == 0 {
		return nil
	}
	library, runtime := &calls.Library{Description: "CUDA 12 runtime"}, runtime12Rows
	if symbols[sinceRuntime13].Function {
		library.Description, runtime = "CUDA 13 runtime", runtime13Rows
	}
	for _, name := range slices.Sorted(maps.Keys(symbols)) {
		row := driverRows[name]
		if row == nil {
			row = runtime[name]
		}
		if row == nil || !a.wants(row) || !gpucall.Defines(file, symbols[name]) {
			continue
		}
		library.Functions = append(library.Functions, calls.Function{Row: row, Address: symbols[name].Address})
		if !row.Wraps {
			library.Description = "CUDA driver"
		}
	}
	if len(library.Functions) == 0 {
		return nil
	}
	return library
}

func (a *API) wants(row *calls.Row) bool {
	return !a.GraphsOnly || !row.Wraps && (row.Starts || detailOf(row).action >= recordEvent)
}

// NewDecoder implements [calls.API].
func (a *API) NewDecoder(process trace.ProcessID) calls.Decoder {
	if a.decoders == nil {
		a.decoders = map[trace.ProcessID]*decoder{}
	}
	d := &decoder{api: a, process: process, ownDevice: trace.None}
	a.decoders[process] = d
	return d
}

// Enqueue reports a transfer that another library has put on event.Stream of event.Device. Where the
// stream is being captured, it counts at each replay instead; otherwise a synchronisation completes it.
func (a *API) Enqueue(event trace.Event, out *calls.Output) {
	d := a.decoders[event.Process]
	if d == nil {
		out.Events = append(out.Events, event)
		return
	}
	d.noteDevice(event.Device)
	d.enqueue(keyed.Bounded(&d.threads, gpucall.MaxEntries, event.Thread), event, out)
}
