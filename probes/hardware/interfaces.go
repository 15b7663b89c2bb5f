package hardware

import (
	"maps"
	"path/filepath"

	"github.com/prometheus/procfs"

	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/probes/hardware/meters"
	"github.com/dmbpf/dmbpf/trace"
)

// interfaces samples the network interfaces of the tracer's namespace. A node can
// have hundreds of idle ones, so each gets its meters when it first moves a byte.
type interfaces struct {
	proc   procfs.FS
	board  *meters.Board
	node   *topology
	byName map[string]*netInterface
}

type netInterface struct {
	component trace.Component
	tx, rx    *meters.Counter
	hasMoved  bool
}

func newInterfaces(proc procfs.FS, board *meters.Board, node *topology) *interfaces {
	return &interfaces{proc: proc, board: board, node: node, byName: map[string]*netInterface{}}
}

func (s *interfaces) sample() {
	lines, err := s.proc.NetDev()
	if err != nil {
		return
	}
	maps.DeleteFunc(s.byName, func(name string, _ *netInterface) bool { return lines[name].Name == "" })
	for name, line := range lines {
		nic := s.byName[name]
		if nic == nil {
			nic = s.add(name)
		} else if !nic.hasMoved && nic.tx.Growth(line.TxBytes)+nic.rx.Growth(line.RxBytes) > 0 {
			nic.hasMoved = true
			s.node.place(nic.component)
		}
		if nic.hasMoved {
			nic.tx.Read(line.TxBytes, false)
			nic.rx.Read(line.RxBytes, false)
		} else {
			nic.tx.StartAt(probes.Now(), line.TxBytes)
			nic.rx.StartAt(probes.Now(), line.RxBytes)
		}
	}
}

func (s *interfaces) add(name string) *netInterface {
	address := pciAddress(filepath.Join(s.node.sys, "class/net", name))
	nic := &netInterface{
		component: trace.Component{ID: name, Kind: "nic", Name: name, Address: address},
		tx:        s.board.Counter(trace.Meter{Name: "net_tx", Unit: "bytes", Component: name}, 1),
		rx:        s.board.Counter(trace.Meter{Name: "net_rx", Unit: "bytes", Component: name}, 1),
	}
	if address != "" {
		s.node.place(nic.component)
	}
	s.byName[name] = nic
	return nic
}

func (s *interfaces) close() {}
