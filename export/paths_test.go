package export

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/internal/synthetic"
)

func TestGoToolPprofReadsTheProfile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "job.pprof")
	check(t, os.WriteFile(path, written(t, writePprof, awkward("halo\x1b[2J").source(analyze.Selection{})), 0o600))
	for flags, phrases := range map[string][]string{
		"-top -unit=ns":                         {"Not exact", "Type: time", "of 2700ns total", "2180ns 80.74% MPI_Send", "2700ns 100% main"},
		"-traces -lines -sample_index=bytes":    {"accuracy: estimated 392B MPI_Send halo main job.c:9"},
		"-top -sample_index=calls -nodecount=0": {"of 50 total"},
	} {
		printed, err := exec.Command("go", append(append([]string{"tool", "pprof"}, strings.Fields(flags)...), path)...).CombinedOutput()
		for _, phrase := range phrases {
			if err != nil || !strings.Contains(strings.Join(strings.Fields(string(printed)), " "), phrase) {
				t.Errorf("pprof %s gave %v and no %q:\n%s", flags, err, phrase, printed)
			}
		}
	}
}

// inclusive checks what Hatchet assumes of a literal tree, and gives a metric's sum over it.
func inclusive(t *testing.T, nodes []*literal, metric string) (sum float64) {
	t.Helper()
	for _, node := range nodes {
		own, _ := node.Metrics[metric].(float64)
		total := own + inclusive(t, node.Children, metric)
		if node.Frame["name"] == "" || node.Frame["type"] != "function" || node.Metrics[metric+" (inc)"] != total {
			t.Errorf("%v has %v, and %s adds up to %v", node.Frame, node.Metrics, metric, total)
		}
		sum += total
	}
	return sum
}

func TestHatchetTreeAddsUpToTheReport(t *testing.T) {
	for estimated, play := range []player{synthetic.Job{Ranks: 4, Events: 1000, GPU: true}.Play, awkward("halo")} {
		source := play.source(analyze.Selection{})
		var roots []*literal
		check(t, json.Unmarshal(written(t, writeHatchet, source), &roots))
		report, err := source.report()
		check(t, err)
		if calls, bytes := inclusive(t, roots, "calls"), inclusive(t, roots, "bytes"); int64(calls) != report.Total.Count || int64(bytes) != report.Total.Bytes {
			t.Errorf("the tree has %v calls and %v bytes, the report %+v", calls, bytes, report.Total)
		}
		if roots[0].Metrics["estimated"] != float64(estimated) {
			t.Errorf("the root of tree %d has %v", estimated, roots[0].Metrics)
		}
	}
}
