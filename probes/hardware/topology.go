package hardware

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dmbpf/dmbpf/probes/hardware/meters"
	"github.com/dmbpf/dmbpf/trace"
)

// topology describes each component of the node once.
type topology struct {
	sys   string
	board *meters.Board
	// described holds IDs. Devices are found on several goroutines.
	described sync.Map
}

// newTopology describes the sockets and NUMA nodes.
func newTopology(sys string, board *meters.Board) *topology {
	t := &topology{sys: sys, board: board}
	sockets, socketOf := map[string][]int32{}, map[int32]string{}
	for _, cpu := range cpusIn(filepath.Join(sys, "devices/system/cpu")) {
		// An offline CPU has no topology.
		if number := text(sys, "devices/system/cpu", "cpu"+strconv.Itoa(int(cpu)), "topology/physical_package_id"); number != "" {
			socketOf[cpu] = "socket" + number
			sockets[socketOf[cpu]] = append(sockets[socketOf[cpu]], cpu)
		}
	}
	ids := slices.Sorted(maps.Keys(sockets))
	for i, id := range ids {
		t.describe(trace.Component{ID: id, Kind: "socket", CPUs: sockets[id]}, "interconnect", ids[:i]...)
	}
	for _, node := range glob(sys, "devices/system/node/node[0-9]*") {
		cpus := cpusIn(node)
		within := slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
			return !slices.ContainsFunc(cpus, func(cpu int32) bool { return socketOf[cpu] == id })
		})
		id := "numa" + strings.TrimPrefix(filepath.Base(node), "node")
		t.describe(trace.Component{ID: id, Kind: "numa", CPUs: cpus}, "contains", within...)
	}
	return t
}

func cpusIn(folder string) (cpus []int32) {
	for _, path := range glob(folder, "cpu[0-9]*") {
		if cpu, err := strconv.ParseInt(strings.TrimPrefix(filepath.Base(path), "cpu"), 10, 32); err == nil {
			cpus = append(cpus, int32(cpu))
		}
	}
	slices.Sort(cpus)
	return cpus
}

// describe adds a component, with a link to it from each of some others.
func (t *topology) describe(component trace.Component, kind string, from ...string) {
	if _, known := t.described.LoadOrStore(component.ID, true); known {
		return
	}
	var links []trace.Link
	for _, id := range from {
		links = append(links, trace.Link{From: id, To: component.ID, Kind: kind})
	}
	t.board.Describe([]trace.Component{component}, links...)
}

// place describes a device, and the PCIe switches between it and its NUMA node.
func (t *topology) place(device trace.Component) {
	if device.Address == "" {
		t.describe(device, "")
		return
	}
	folder := filepath.Join(t.sys, "bus/pci/devices", device.Address)
	var above []string
	if nodes := glob(t.sys, "devices/system/node/node[0-9]*"); len(nodes) == 1 {
		// With one node, firmware often names none.
		above = []string{"numa" + strings.TrimPrefix(filepath.Base(nodes[0]), "node")}
	} else if number := text(folder, "numa_node"); number != "" && number != "-1" {
		above = []string{"numa" + number}
	}
	// The path is a root port, the upstream and the downstream port of each switch, and the device.
	path := pciPath(folder)
	for i := 1; i+2 < len(path); i += 2 {
		id := "switch-" + path[i]
		t.describe(trace.Component{ID: id, Kind: "switch", Name: "PCIe switch", Address: path[i]}, "pcie", above...)
		above = []string{id}
	}
	t.describe(device, "pcie", above...)
}

var pciAddressPattern = regexp.MustCompile(`^[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)

// pciPath lists the PCI addresses from the root down to a folder of sysfs.
func pciPath(folder string) []string {
	resolved, _ := filepath.EvalSymlinks(folder) // A device that is gone has no path.
	return slices.DeleteFunc(strings.Split(resolved, "/"), func(part string) bool { return !pciAddressPattern.MatchString(part) })
}

// pciAddress is that of the device behind a folder of /sys/class, or "" for a virtual one.
func pciAddress(folder string) string {
	path := pciPath(filepath.Join(folder, "device"))
	if len(path) == 0 {
		return ""
	}
	return path[len(path)-1]
}
