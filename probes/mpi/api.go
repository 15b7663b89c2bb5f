// Package mpi traces MPI: it holds the table of functions, learns each library's
// layout from its own accessors, and turns records into events by world rank.
package mpi

import (
	"maps"
	"slices"
	"strings"

	"github.com/cilium/ebpf"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes/calls"
	"github.com/dmbpf/dmbpf/probes/elffile"
	"github.com/dmbpf/dmbpf/trace"
)

// API implements [calls.API].
type API struct {
	objects   bpf.MPIObjects
	instances uint64
}

// Name implements [calls.API].
func (*API) Name() string { return "mpi" }

// Layer implements [calls.API].
func (*API) Layer() bpf.CallsLayer { return bpf.CallsLayerLAYER_MPI }

// Load implements [calls.API].
func (a *API) Load(load func(*ebpf.CollectionSpec, any) error) (*ebpf.Program, error) {
	spec, err := bpf.LoadMPI()
	if err != nil {
		return nil, err
	}
	err = load(spec, &a.objects)
	return a.objects.OnProbe, err
}

// Close implements [calls.API].
func (a *API) Close() { _ = a.objects.Close() }

// Inspect implements [calls.API].
func (*API) Inspect(file *elffile.File) *calls.Library {
	image := image{File: file, symbols: file.Symbols("MPI_", "PMPI_", "MPIR_Err_create_code", "ompi_", "mca_pml_", "mca_topo_base_")}
	functions := image.functions()
	if len(functions) == 0 {
		if plugin := image.ob1(); plugin.cachedReceive != 0 {
			return &calls.Library{Description: "Open MPI's ob1 plug-in", Detail: plugin}
		}
		return nil
	}
	library := &calls.Library{Functions: functions}
	layout, err := image.layout()
	if err != nil {
		layout = bpf.MPILibrary{}
		library.Problem = "only the counts and times of its calls are recorded: " + err.Error()
	}
	library.Description, library.Detail = descriptions[bpf.MPIFamily(layout.Family)], layout
	if layout.Family == uint32(bpf.MPIFamilyFAMILY_OPEN_MPI) {
		for i, function := range functions {
			if d := detailOf(function.Row); d.role == trace.Send && !d.receives && !d.hasRequest {
				functions[i].NullPeer = new(int32(openMPIProcNull))
			}
		}
	}
	return library
}

var descriptions = map[bpf.MPIFamily]string{
	bpf.MPIFamilyFAMILY_UNDECODABLE: "MPI of an unknown kind",
	bpf.MPIFamilyFAMILY_OPEN_MPI:    "Open MPI",
	bpf.MPIFamilyFAMILY_MPICH_4:     "MPICH 4 or a relative",
	bpf.MPIFamilyFAMILY_MPICH_5:     "MPICH 5 or a relative",
}

func detailOf(row *calls.Row) *detail {
	d, _ := row.Detail.(*detail)
	return d
}

// functions returns the file's definitions. Every language binding ends in the
// PMPI_ ones, and a profiler's MPI_ wrappers only lead there too.
func (i image) functions() []calls.Function {
	prefix := "MPI_"
	for name := range i.symbols {
		if strings.HasPrefix(name, "PMPI_") {
			prefix = "PMPI_"
		}
	}
	var functions []calls.Function
	for _, name := range rowNames {
		if symbol := i.symbols[prefix+name]; symbol.Function {
			functions = append(functions, calls.Function{Row: rows[name], Address: symbol.Address, Forwards: isMPI})
		}
	}
	return functions
}

// isMPI tells the functions that call error handlers. Those that a library
// reaches through its own pointers lie past that point, and only return an error.
func isMPI(imported string) bool { return strings.Contains(strings.ToUpper(imported), "MPI") }

var rowNames = slices.Sorted(maps.Keys(rows))
