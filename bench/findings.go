package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/internal/synthetic"
)

var (
	faultTests = flag.String("faults", "TestFindings|TestCompareLAMMPS", "the end-to-end tests that the findings section repeats, as for go test -run")
	faultRuns  = flag.Int("fault-runs", 20, "how often it repeats each")
)

// findingsSection counts how often each planted fault is the top finding, and each healthy run has none.
func findingsSection(string) error {
	command := exec.Command("go", "test", "-json", "-timeout", "0", "-count", strconv.Itoa(*faultRuns), "-run", *faultTests, "./e2e")
	command.Stderr = os.Stderr
	printed, failure := command.Output()
	outcomes, names := map[string]map[string]int{}, []string{}
	for decoder := json.NewDecoder(bytes.NewReader(printed)); decoder.More(); {
		var line struct{ Action, Test, Output string }
		if err := decoder.Decode(&line); err != nil {
			return err
		}
		if line.Test != "" && outcomes[line.Test] == nil {
			outcomes[line.Test], names = map[string]int{}, append(names, line.Test)
		}
		if line.Test != "" {
			outcomes[line.Test][line.Action]++
		}
		if strings.HasPrefix(line.Output, "    ") {
			log.Print(line.Output)
		}
	}
	if len(names) == 0 {
		return fmt.Errorf("no test ran (%w):\n%s", failure, printed)
	}
	t := table{title: "Planted faults, and healthy runs of the same programs", columns: []string{"case", "right", "wrong", "skipped"}}
	for i, name := range names {
		if o := outcomes[name]; i+1 == len(names) || !strings.HasPrefix(names[i+1], name+"/") {
			t.add(strings.TrimPrefix(name, "Test"), strconv.Itoa(o["pass"]), strconv.Itoa(o["fail"]), strconv.Itoa(o["skip"]))
		}
	}
	t.print()
	return nil
}

// reportSection measures `dmbpf report` on made-up recordings of a solver with a slow rank.
func reportSection(dir string) error {
	const ranks, slowRank = 64, 5
	t := table{title: "dmbpf report", columns: []string{"events", "seconds", "ns an event", "peak MB"}}
	for _, millions := range []int{25, 50, 100} {
		job := synthetic.Job{Ranks: ranks, Events: int64(scaled(millions * 1e6)), SlowRank: slowRank, Delay: 2 * time.Millisecond}
		recording := filepath.Join(dir, strconv.Itoa(millions))
		if err := job.Record(recording); err != nil {
			return err
		}
		command, began := exec.Command(*dmbpf, "report", "--json", recording), time.Now()
		command.Stderr = os.Stderr
		printed, err := command.Output()
		if err != nil {
			return err
		}
		elapsed := time.Since(began)
		var report analyze.Report
		if err := json.Unmarshal(printed, &report); err != nil {
			return err
		}
		if len(report.Findings) == 0 || report.Findings[0].Rank == nil || *report.Findings[0].Rank != slowRank {
			return fmt.Errorf("the report does not name rank %d: %+v", slowRank, report.Findings)
		}
		peak := command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10
		t.add(strconv.FormatInt(job.Events, 10), fmt.Sprintf("%.1f", elapsed.Seconds()),
			strconv.FormatInt(elapsed.Nanoseconds()/job.Events, 10), strconv.FormatInt(peak/1e6, 10))
	}
	t.print()
	return nil
}
