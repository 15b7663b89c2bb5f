package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/dmbpf/dmbpf/probes/follow"
)

// descendantsNamed lists the processes under p that run a program.
func (p *process) descendantsNamed(name string) (found []procfs.ProcStat) {
	p.t.Helper()
	descendants, err := follow.Descendants([]int{p.pid()})
	must(p.t, err)
	for _, stat := range descendants {
		if stat.Comm == name {
			found = append(found, stat)
		}
	}
	return found
}

// breakpoints counts the bytes in which a process's MPI code differs from its file.
func breakpoints(t *testing.T, pid int) (count int) {
	t.Helper()
	proc, err := procfs.NewProc(pid)
	must(t, err)
	mappings, err := proc.ProcMaps()
	must(t, err)
	for _, m := range mappings {
		if !m.Perms.Execute || !strings.Contains(m.Pathname, "/libmpi") {
			continue
		}
		size := m.EndAddr - m.StartAddr
		original, running := readAt(t, m.Pathname, m.Offset, size), readAt(t, fmt.Sprintf("/proc/%d/mem", pid), int64(m.StartAddr), size)
		for i := range original {
			if original[i] != running[i] {
				count++
			}
		}
	}
	return count
}

func readAt(t *testing.T, path string, offset int64, size uintptr) []byte {
	t.Helper()
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	data := make([]byte, size)
	_, err = file.ReadAt(data, offset)
	must(t, err)
	return data
}
