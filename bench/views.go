package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dmbpf/dmbpf/internal/synthetic"
)

// viewsSection times the web views in Chromium, on a large recording and on a live job.
func viewsSection(dir string) error {
	job, recording := synthetic.Job{Ranks: 1024, Events: int64(100e6 * *scale)}, filepath.Join(dir, "large")
	if err := job.Record(recording); err != nil {
		return err
	}
	samples := map[string][]float64{}
	if err := drivePage(samples, "bench_recorded", "RECORDING="+recording); err != nil {
		return err
	}
	program := filepath.Join(dir, "on_demand")
	if _, err := output("", "mpicc.openmpi", "-o", program, "bench/testdata/on_demand.c"); err != nil {
		return err
	}
	launch := []string{"mpiexec.openmpi", "--allow-run-as-root", "--mca", "pml", "ob1", "--mca", "btl", "self", "-n", "1", program}
	if err := drivePage(samples, "bench_live", "JOB="+strings.Join(launch, "\n")); err != nil {
		return err
	}

	t := table{
		title:   fmt.Sprintf("The web views on %d ranks and %.3g million events", job.Ranks, float64(job.Events)/1e6),
		columns: []string{"step", "times", "median, ms", "95th percentile, ms"},
	}
	for _, row := range [][2]string{
		{"open", "from starting `dmbpf view` to the first picture"},
		{"zoom", "zoom or pan, to a picture"}, {"zoom final", "… to its finest detail"},
		{"brush", "brush, to figures"}, {"brush final", "… to those of the exact range"},
		{"findings", "from starting to the findings, during those steps"},
		{"live", "from a live job's call to the screen"},
	} {
		times := slices.Sorted(slices.Values(samples[row[0]]))
		t.add(row[1], fmt.Sprint(len(times)), fmt.Sprintf("%.0f", times[len(times)/2]), fmt.Sprintf("%.0f", times[len(times)*95/100]))
	}
	t.print()
	fmt.Printf("\nThe server's peak memory was %.0f MB.\n", samples["memory"][0]/1e6)
	return nil
}

// drivePage runs a script of the page's, and adds what it measured to samples.
func drivePage(samples map[string][]float64, script, setting string) error {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		return err
	}
	command := exec.Command("npm", "--prefix", "ui/web/page", "--silent", "run", "drive")
	command.Env, command.Stderr = append(os.Environ(), "SCRIPT="+script, "CHROMIUM="+chromium, "DMBPF="+*dmbpf, setting), os.Stderr
	measured, err := command.Output()
	if err != nil {
		return fmt.Errorf("%s: %w", script, err)
	}
	return json.Unmarshal(measured, &samples)
}
