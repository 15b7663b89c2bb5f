package hardware

import (
	"bytes"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/probes/hardware/meters"
	"github.com/dmbpf/dmbpf/trace"
)

// interfaces samples the network interfaces of the tracer's namespace. A node can
// have hundreds of idle ones, so each gets its meters when it first moves a byte.
type interfaces struct {
	// table is /proc/net/dev, which stays open, and text its last content.
	table  *os.File
	text   bytes.Buffer
	board  *meters.Board
	node   *topology
	byName map[string]*netInterface
}

type netInterface struct {
	component trace.Component
	tx, rx    *meters.Counter
	hasMoved  bool
	isListed  bool
}

func openInterfaces(procPath string, board *meters.Board, node *topology) (*interfaces, error) {
	table, err := os.Open(filepath.Join(procPath, "net/dev"))
	return &interfaces{table: table, board: board, node: node, byName: map[string]*netInterface{}}, err
}

func (s *interfaces) sample() {
	s.text.Reset()
	if _, err := s.text.ReadFrom(io.NewSectionReader(s.table, 0, math.MaxInt64)); err != nil {
		return
	}
	for line := range strings.Lines(s.text.String()) {
		// An interface's name is followed by eight counters of what it received and eight of what it sent, bytes first.
		name, counters, _ := strings.Cut(line, ":")
		if fields := strings.Fields(counters); len(fields) == 16 {
			received, _ := strconv.ParseUint(fields[0], 10, 64)
			sent, _ := strconv.ParseUint(fields[8], 10, 64)
			s.read(strings.TrimSpace(name), sent, received)
		}
	}
	for name, nic := range s.byName {
		if !nic.isListed {
			delete(s.byName, name)
		}
		nic.isListed = false
	}
}

func (s *interfaces) read(name string, sent, received uint64) {
	nic := s.byName[name]
	if nic == nil {
		nic = s.add(strings.Clone(name))
	} else if !nic.hasMoved && nic.tx.Growth(sent)+nic.rx.Growth(received) > 0 {
		nic.hasMoved = true
		s.node.place(nic.component)
	}
	nic.isListed = true
	if nic.hasMoved {
		nic.tx.Read(sent, false)
		nic.rx.Read(received, false)
	} else {
		nic.tx.StartAt(probes.Now(), sent)
		nic.rx.StartAt(probes.Now(), received)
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

func (s *interfaces) close() { s.table.Close() }
