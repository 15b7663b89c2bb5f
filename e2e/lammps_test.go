package e2e

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
)

func TestLAMMPSAgreesWithOpenMPIsMonitoring(t *testing.T) {
	for _, ranks := range []int{2, 4} {
		t.Run(fmt.Sprint(ranks, " ranks"), func(t *testing.T) {
			dir := t.TempDir()
			job := testenv.OpenMPI4.Launch(t, ranks,
				"--mca", "pml_monitoring_enable", "2", "--mca", "pml_monitoring_enable_output", "3",
				"--mca", "pml_monitoring_filename", "monitoring",
				testenv.Program(t, "lmp"), "-in", testenv.File(t, "/usr/share/lammps/examples/melt/in.melt"))
			runTraced(t, dir, job, "--exact").succeeds()

			got, want := readReport(t, dir), monitoredVolumes(t, dir, ranks)
			if len(want) < ranks || !maps.Equal(got.mpiVolumes(), want) {
				t.Errorf("pairs:\n got %v\nwant %v", got.mpiVolumes(), want)
			}
			if !got.Exact {
				t.Errorf("the report is not exact, and lost %d events", got.LostEvents)
			}
			truthJob{}.checkMatches(t, readHistory(t, dir))
		})
	}
}

// monitoredVolumes reads the E lines, which count the application's own messages.
func monitoredVolumes(t *testing.T, dir string, ranks int) map[route]volume {
	t.Helper()
	volumes := map[route]volume{}
	for rank := range ranks {
		for line := range strings.Lines(readFile(t, filepath.Join(dir, fmt.Sprintf("monitoring.%d.prof", rank)))) {
			if !strings.HasPrefix(line, "E\t") {
				continue
			}
			var r route
			var v volume
			_, err := fmt.Sscanf(line, "E %d %d %d bytes %d msgs", &r.from, &r.to, &v.bytes, &v.messages)
			must(t, err)
			volumes[r] = v
		}
	}
	return volumes
}
