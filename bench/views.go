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

// viewsSection times the web views in Chromium: on a large recording, on one with deep call paths, and on a live job.
func viewsSection(dir string) error {
	events := int64(100e6 * *scale)
	large, deep := synthetic.Job{Ranks: 1024, Events: events}, synthetic.Job{Ranks: 32, Events: min(events, 10e6), Stacks: 1000}
	if err := timeRecorded(large, filepath.Join(dir, "large"), 4); err != nil {
		return err
	}
	if err := timeRecorded(deep, filepath.Join(dir, "deep"), 1); err != nil {
		return err
	}
	program := filepath.Join(dir, "on_demand")
	if _, err := output("", "mpicc.openmpi", "-o", program, "bench/testdata/on_demand.c"); err != nil {
		return err
	}
	launch := []string{"mpiexec.openmpi", "--allow-run-as-root", "--mca", "pml", "ob1", "--mca", "btl", "self", "-n", "1", program}
	samples, err := drivePage("bench_live", "JOB="+strings.Join(launch, "\n"))
	if err != nil {
		return err
	}
	printTimes("The web views on a live job", samples, [][2]string{{"live", "from a call to the screen"}})
	return nil
}

// timeRecorded zooms from the whole of a job's recording down to single steps, a number of times, and then tries the other views.
func timeRecorded(job synthetic.Job, recording string, dives int) error {
	if err := job.Record(recording); err != nil {
		return err
	}
	samples, err := drivePage("bench_recorded", "RECORDING="+recording, fmt.Sprint("DIVES=", dives))
	if err != nil {
		return err
	}
	printTimes(fmt.Sprintf("The web views on %d ranks, %.3g million events and %d call stacks", job.Ranks, float64(job.Events)/1e6, job.Stacks), samples, [][2]string{
		{"open", "from starting `dmbpf view` to the first picture"},
		{"zoom", "zoom or pan, to a picture"}, {"zoom final", "… to its finest detail"},
		{"brush", "brush, to figures"}, {"brush final", "… to those of the exact range"},
		{"findings", "from starting to the findings, during those steps"},
		{"steps", "zoom or pan in logical time, to the steps"}, {"steps refused", "… to the refusal of too wide a window"},
		{"paths", "a new selection, to the Sankey diagram"}, {"paths final", "… to that of the exact range"},
		{"paths again final", "opening a module or changing the measure, to the exact diagram"},
	})
	fmt.Printf("\nThe server's peak memory was %.0f MB.\n", samples["memory"][0]/1e6)
	return nil
}

// printTimes has a row for each name and description that has samples.
func printTimes(title string, samples map[string][]float64, rows [][2]string) {
	t := table{title: title, columns: []string{"step", "times", "median, ms", "95th percentile, ms"}}
	for _, row := range rows {
		if times := slices.Sorted(slices.Values(samples[row[0]])); len(times) > 0 {
			t.add(row[1], fmt.Sprint(len(times)), fmt.Sprintf("%.0f", times[len(times)/2]), fmt.Sprintf("%.0f", times[len(times)*95/100]))
		}
	}
	t.print()
}

// drivePage runs a script of the page's, and gives what it measured.
func drivePage(script string, settings ...string) (samples map[string][]float64, err error) {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		return nil, err
	}
	command := exec.Command("npm", "--prefix", "ui/web/page", "--silent", "run", "drive")
	command.Env, command.Stderr = slices.Concat(os.Environ(), []string{"SCRIPT=" + script, "CHROMIUM=" + chromium, "DMBPF=" + *dmbpf}, settings), os.Stderr
	measured, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", script, err)
	}
	err = json.Unmarshal(measured, &samples)
	return samples, err
}
