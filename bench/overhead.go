package main

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

var (
	workloads = choice("workloads", allWorkloads)
	tools     = choice("tools", allTools)
)

// overheadSection times real jobs under each tool, with every CPU busy.
func overheadSection(dir string) error {
	slowdown := table{title: "Time traced over time untraced", columns: []string{"workload", "untraced, s"}}
	sizes := table{title: "Size of the trace", columns: []string{"workload"}}
	for _, t := range *tools {
		slowdown.columns = append(slowdown.columns, t.name)
		sizes.columns = append(sizes.columns, t.name)
	}
	accuracy := newAccuracyTables()

	for _, w := range *workloads {
		j, err := newJob(w, dir, len(rankCPUs()))
		if err != nil {
			return err
		}
		trials, err := j.alternate(*tools)
		if err != nil {
			return err
		}
		baseline := summarize(each(trials[untraced.name], func(t trial) float64 { return t.seconds })).Center
		ratios, written := []string{w.name, fmt.Sprintf("%.2f", baseline)}, []string{w.name}
		for _, t := range *tools {
			if failures := *repetitions - len(trials[t.name]); failures > 0 {
				ratios, written = append(ratios, fmt.Sprint("failed ", failures, " times")), append(written, "none")
				continue
			}
			measured := each(trials[t.name], func(t trial) float64 { return t.seconds / t.untraced })
			ratios = append(ratios, fmt.Sprintf("%s, median %.3f", ratioCell(measured), median(measured)))
			written = append(written, sizeCell(trials[t.name]))
			accuracy.add(w.name, t.name, trials[t.name], trials[exact.name])
		}
		slowdown.add(ratios...)
		sizes.add(written...)
	}
	slowdown.print()
	sizes.print()
	accuracy.print()
	return nil
}

func sizeCell(trials []trial) string {
	mean := summarize(each(trials, func(t trial) float64 { return float64(t.traceBytes) })).Center
	if mean == 0 {
		return "none"
	}
	return humanize.Bytes(uint64(mean))
}
