package detail

import (
	"slices"
	"strings"

	"github.com/dmbpf/dmbpf/analyze"
)

// A Place is where a rank runs. A field is empty where that is not known, as it is for a rank that was not traced.
type Place struct {
	Node   string `json:"node,omitempty"`
	Socket string `json:"socket,omitempty"`
	GPU    string `json:"gpu,omitempty"`
}

// A Node is the hardware, with the ranks on it and the traffic through it.
type Node struct {
	Parts []Part         `json:"parts"`
	Links []analyze.Link `json:"links"`
}

// A Part is one component.
type Part struct {
	analyze.Component
	Ranks Group  `json:"ranks"`
	Ports []Port `json:"ports"`
}

// A Port is one direction of a component's traffic on one kind of link. It is all of that traffic, whoever caused it.
type Port struct {
	// Link is "pcie", "nvlink", "rdma" or "net".
	Link           string            `json:"link"`
	Sending        bool              `json:"sending"`
	Bytes          float64           `json:"bytes"`
	BytesPerSecond float64           `json:"bytes_per_second"`
	Mark           analyze.Certainty `json:"mark"`
}

// places puts each rank on the socket where it last ran, and on the first GPU where it held memory.
func (c *count) places() map[rankID]Place {
	sockets := map[int32][]string{}
	for _, component := range c.catalog.Components {
		if component.Kind == "socket" {
			for _, cpu := range component.CPUs {
				sockets[cpu] = append(sockets[cpu], component.ID)
			}
		}
	}
	places := map[rankID]Place{}
	// A rank's program comes after its wrappers, and so has the last word.
	for _, process := range c.catalog.Processes {
		if m := c.members[process.ID]; m.Rank != nil {
			place := places[rankID{m.World, *m.Rank}]
			place.Node = "this node"
			isLocal := func(string) bool { return true }
			if number := process.ID.Node(); number < len(c.nodes) {
				place.Node, isLocal = c.nodes[number].Host(), c.nodes[number].Holds
			}
			if cpu, ok := c.cpus[process.ID]; ok {
				if at := slices.IndexFunc(sockets[cpu], isLocal); at >= 0 {
					place.Socket = sockets[cpu][at]
				}
			}
			places[rankID{m.World, *m.Rank}] = place
		}
	}
	for _, meter := range slices.Backward(c.catalog.Meters) {
		if m := c.members[meter.Process]; m.Rank != nil && meter.Component != "" {
			place := places[rankID{m.World, *m.Rank}]
			place.GPU = meter.Component
			places[rankID{m.World, *m.Rank}] = place
		}
	}
	return places
}

func (c *count) node(places map[rankID]Place) Node {
	residents := map[string][]rankID{}
	for _, r := range c.ranks(false) {
		for _, id := range []string{places[r].Socket, places[r].GPU} {
			// A selection has ranks of one job only.
			if known := residents[id]; len(known) == 0 || known[0].world == r.world {
				residents[id] = append(known, r)
			}
		}
	}
	ports, isLinked := c.ports(), map[string]bool{}
	for _, link := range c.Topology.Links {
		isLinked[link.To] = true
	}
	parts := convert(c.Topology.Components, func(component *analyze.Component) Part {
		part := Part{Component: *component, Ports: append([]Port{}, ports[component.ID]...)}
		if ranks := residents[component.ID]; len(ranks) > 0 {
			part.Ranks = groupOf(ranks)
		}
		return part
	})
	// Containers bring dozens of virtual interfaces.
	parts = slices.DeleteFunc(parts, func(p Part) bool {
		return p.Kind == "nic" && !isLinked[p.ID] && !slices.ContainsFunc(p.Ports, func(port Port) bool { return port.Bytes > 0 })
	})
	return Node{parts, c.Topology.Links}
}

// ports gives those of each component.
func (c *count) ports() map[string][]Port {
	ports := map[string][]Port{}
	for _, m := range c.Hardware {
		link, direction, _ := strings.Cut(strings.TrimSuffix(m.Name, "_rate"), "_")
		if m.Mean == nil || direction != "tx" && direction != "rx" {
			continue
		}
		port := Port{link, direction == "tx", *m.Mean * m.Seconds, *m.Mean, analyze.About}
		if m.Total != nil && !c.roughRows {
			port.Bytes, port.Mark = *m.Total, m.Certainty()
		}
		ports[m.Component] = append(ports[m.Component], port)
	}
	return ports
}
