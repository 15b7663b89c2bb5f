package hardware

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/probes/hardware/meters"
	"github.com/dmbpf/dmbpf/trace"
)

// A portLayout names the files in which one kind of port counts its bytes.
type portLayout struct {
	tx, rx       string
	bytesPerStep float64
}

var (
	// EFA's totals include its RDMA reads and writes.
	efaPort        = portLayout{"hw_counters/tx_bytes", "hw_counters/rx_bytes", 1}
	infiniBandPort = portLayout{"counters/port_xmit_data", "counters/port_rcv_data", 4}
	slingshotPort  = portLayout{"device/telemetry/hni_sts_tx_ok_octets", "device/telemetry/hni_sts_rx_ok_octets", 1}
)

// rdmaCounters finds the ports of InfiniBand, RoCE, EFA and Slingshot adapters.
func rdmaCounters(sys string, board *meters.Board, node *topology, notify probes.Notify) (counters fileCounters) {
	add := func(id, name, adapter, port string, layouts ...portLayout) {
		node.place(trace.Component{ID: id, Kind: "nic", Name: name, Address: pciAddress(adapter)})
		var err error
		for _, layout := range layouts {
			counter := func(name string) *meters.Counter {
				return board.Counter(trace.Meter{Name: name, Unit: "bytes", Component: id}, layout.bytesPerStep)
			}
			err = cmp.Or(
				counters.add(filepath.Join(port, layout.tx), counter("rdma_tx")),
				counters.add(filepath.Join(port, layout.rx), counter("rdma_rx")))
			if err == nil {
				return
			}
		}
		notify("the traffic of %s is missing: %v", id, err)
	}
	for _, adapter := range glob(sys, "class/infiniband/*") {
		for _, port := range glob(adapter, "ports/*") {
			name := strings.TrimSpace(text(port, "link_layer") + " " + text(port, "rate"))
			add(filepath.Base(adapter)+":"+filepath.Base(port), name, adapter, port, infiniBandPort, efaPort)
		}
	}
	for _, adapter := range glob(sys, "class/cxi/cxi*") {
		add(filepath.Base(adapter), "Slingshot", adapter, adapter, slingshotPort)
	}
	return counters
}
