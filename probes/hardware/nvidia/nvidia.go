// Package nvidia samples NVIDIA GPUs through NVML.
package nvidia

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/probes/hardware/meters"
	"github.com/dmbpf/dmbpf/trace"
)

// Node is what the GPUs are sampled into.
type Node struct {
	Board *meters.Board
	// Place adds a component to the topology, by its PCI address if it has one.
	Place     func(trace.Component)
	Processes func() []trace.Process
	Notify    probes.Notify
}

// Sample samples every GPU until ctx ends, each on its own goroutine because any call can block.
// NVML is never shut down: that unloads the library, under calls that may be stuck in it.
func Sample(ctx context.Context, node Node) {
	count, result := 0, nvml.Init()
	if result == nvml.SUCCESS {
		count, result = nvml.DeviceGetCount()
	}
	if result == nvml.ERROR_LIBRARY_NOT_FOUND {
		node.Notify("no GPU samples: the NVIDIA driver's libnvidia-ml.so.1 was not found")
	} else if result != nvml.SUCCESS {
		node.Notify("no GPU samples: NVML says %q", result)
	}

	var gpus []*gpu
	for index := range count {
		component := trace.Component{ID: fmt.Sprint("gpu", index), Kind: "gpu"}
		device, result := nvml.DeviceGetHandleByIndex(index)
		if result != nvml.SUCCESS {
			node.Notify("no samples of %s: NVML says %q", component.ID, result)
			continue
		}
		// A value that the driver withholds stays empty.
		component.Name, _ = device.GetName()
		component.UUID, _ = device.GetUUID()
		component.Address = address(device.GetPciInfo())
		node.Place(component)
		gpus = append(gpus, &gpu{Node: node, component: component, device: device})
	}

	var sampling sync.WaitGroup
	for i, g := range gpus {
		sampling.Go(func() {
			g.describeNVLinks(gpus[i+1:])
			g.sample(ctx)
		})
	}
	sampling.Wait()
}

// has reports whether the driver has one of the functions. Calling one that it lacks kills the process.
func has(functions ...string) bool {
	return slices.ContainsFunc(functions, func(name string) bool { return nvml.Extensions().LookupSymbol(name) == nil })
}

// address writes a PCI address as sysfs does.
func address(pci nvml.PciInfo, result nvml.Return) string {
	if result != nvml.SUCCESS {
		return ""
	}
	return fmt.Sprintf("%04x:%02x:%02x.0", pci.Domain, pci.Bus, pci.Device)
}

// describeNVLinks finds the links that are up, and describes those to a switch and to later GPUs.
func (g *gpu) describeNVLinks(later []*gpu) {
	if !has("nvmlDeviceGetNvLinkState") {
		return
	}
	var peers []string
	for link := range nvml.NVLINK_MAX_LINKS {
		if state, result := g.device.GetNvLinkState(link); result != nvml.SUCCESS || state != nvml.FEATURE_ENABLED {
			continue
		}
		g.nvLinks = append(g.nvLinks, uint32(link))
		if peer := g.nvLinkPeer(link, later); peer != "" && !slices.Contains(peers, peer) {
			peers = append(peers, peer)
			g.Board.Describe(nil, trace.Link{From: g.component.ID, To: peer, Kind: "nvlink"})
		}
	}
}

func (g *gpu) nvLinkPeer(link int, among []*gpu) string {
	if has("nvmlDeviceGetNvLinkRemoteDeviceType") {
		if kind, result := g.device.GetNvLinkRemoteDeviceType(link); result == nvml.SUCCESS && kind == nvml.NVLINK_DEVICE_TYPE_SWITCH {
			g.Place(trace.Component{ID: "nvswitch", Kind: "switch", Name: "NVSwitch fabric"})
			return "nvswitch"
		}
	}
	if has("nvmlDeviceGetNvLinkRemotePciInfo_v2", "nvmlDeviceGetNvLinkRemotePciInfo") {
		remote := address(g.device.GetNvLinkRemotePciInfo(link))
		for _, other := range among {
			if remote != "" && other.component.Address == remote {
				return other.component.ID
			}
		}
	}
	return ""
}
