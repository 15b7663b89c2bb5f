package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"

	"github.com/dmbpf/dmbpf/trace"
)

// A pipelineRun is what the tracer had spent when its job ended.
type pipelineRun struct{ events, cpuSeconds, peakMB float64 }

// pipelineSection measures the tracer from the ring to the file, with every source and the live summary, on real events.
// It shares one CPU with the rank that makes them, since two virtual CPUs may be halves of one core.
func pipelineSection(dir string) error {
	j, err := newJob(pingpong, dir, 1)
	if err != nil {
		return err
	}
	var rates, shortPeaks, longPeaks []float64
	for range min(*repetitions, 3) {
		short, err := j.runPipeline(scaled(300_000))
		if err != nil {
			return err
		}
		long, err := j.runPipeline(10 * scaled(300_000))
		if err != nil {
			return err
		}
		// The difference leaves out the tracer's start.
		rates = append(rates, (long.events-short.events)/(long.cpuSeconds-short.cpuSeconds)/1e6)
		shortPeaks, longPeaks = append(shortPeaks, short.peakMB), append(longPeaks, long.peakMB)
	}
	t := table{
		title:   "The pipeline",
		columns: []string{"million events a second of the tracer's CPU time", "peak memory, MB", "in a run ten times longer"},
	}
	t.add(meanCell(rates), meanCell(shortPeaks), meanCell(longPeaks))
	t.print()
	return nil
}

var (
	threadTimes = regexp.MustCompile(`(?m)^(\d+) \d+ \d+$`)
	peakMemory  = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)
)

// traceRounds runs a ping-pong through a shell script, whose parent is the tracer.
func (j *job) traceRounds(rounds int64, script string, tracer ...string) (result, []byte, error) {
	j.command[1] = strconv.FormatInt(rounds, 10)
	return j.time(slices.Concat(tracer, []string{"-o", j.traceDir(), "--", "sh", "-c", script, "sh"}, j.launch())...)
}

func (j *job) runPipeline(rounds int) (run pipelineRun, err error) {
	defer os.RemoveAll(j.traceDir())
	_, printed, err := j.traceRounds(int64(rounds), `"$@" && cat /proc/$PPID/task/*/schedstat /proc/$PPID/status`,
		"taskset", "-c", rankCPUs()[0], *dmbpf, "run", "--exact")
	if err != nil {
		return run, err
	}
	for _, thread := range threadTimes.FindAllSubmatch(printed, -1) {
		nanoseconds, _ := strconv.ParseFloat(string(thread[1]), 64)
		run.cpuSeconds += nanoseconds / 1e9
	}
	peak := peakMemory.FindSubmatch(printed)
	if peak == nil || run.cpuSeconds == 0 {
		return run, fmt.Errorf("the tracer's figures are not in:\n%s", printed)
	}
	kilobytes, _ := strconv.ParseFloat(string(peak[1]), 64)
	recording, err := trace.Open(j.traceDir())
	if err != nil {
		return run, err
	}
	defer recording.Close()
	run.events, run.peakMB = float64(recording.Events), kilobytes/1e3
	return run, nil
}
