package cuda

import (
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/trace"
)

const (
	// refreshPeriod is how long what /proc said is relied on.
	refreshPeriod = int64(250 * time.Millisecond)
	// Reading the mappings holds up the job's own calls to mmap, so a pause this many times as long follows.
	pauseFactor = 100
)

// mappings holds what /proc said of a process's memory, last and the time before.
// A call is decoded a little after it was made, when a buffer may be gone already.
type mappings struct {
	latest, earlier spans
	read, next      int64
}

func (m *mappings) refresh(pid int) {
	began := probes.Now()
	if current := readMappings(pid); len(current) > 0 {
		m.latest, m.earlier = current, m.latest
	}
	m.read = probes.Now()
	m.next = m.read + min(pauseFactor*(m.read-began), refreshPeriod)
}

// at finds the mapping that held an address during a call.
func (m *mappings) at(pid int, address uint64, called int64) (span, bool) {
	s, ok := m.latest.at(address)
	if called > m.read+refreshPeriod || !ok && called > m.read && probes.Now() > m.next {
		m.refresh(pid)
		s, ok = m.latest.at(address)
	}
	if !ok {
		return m.earlier.at(address)
	}
	return s, true
}

// readMappings infers from a process's mappings what was allocated before tracing began.
// Host memory that was registered then looks pageable.
func readMappings(pid int) (found spans) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return nil
	}
	all, _ := proc.ProcMaps()
	for i, m := range all {
		s := span{start: uint64(m.StartAddr), end: uint64(m.EndAddr), location: location{pageable, trace.Unknown, true}}
		switch {
		case strings.HasPrefix(m.Pathname, "/dev/nvidia-uvm"):
			s.place = managed
		case m.Perms.Shared && (strings.HasPrefix(m.Pathname, "/dev/zero") || m.Pathname == "/dev/nvidiactl"):
			s.place = pinned
		case !m.Perms.Read && m.Inode == 0 && (i == 0 || !isArena(all[i-1], m)):
			s.place = onDevice
		}
		found = append(found, s)
	}
	return found
}

// isArena recognises a heap of glibc with the reserve that it may soon grow into.
func isArena(used, reserve *procfs.ProcMap) bool {
	const size = 64 << 20
	return used.Perms.Write && used.Inode == 0 && used.EndAddr == reserve.StartAddr &&
		reserve.EndAddr%size == 0 && reserve.EndAddr-reserve.StartAddr < size
}
