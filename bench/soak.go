package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/dmbpf/dmbpf/analyze"
)

var soakTime = flag.Duration("soak", time.Minute, "how long each trace of the soak section lasts")

var residentMemory = regexp.MustCompile(`VmRSS:\s+(\d+) kB`)

// soakSection traces a rank that does nothing but call MPI, for long, and checks that every call is accounted for.
func soakSection(dir string) error {
	t := table{
		title:   "A long trace",
		columns: []string{"tool", "seconds", "peak memory in each quarter, MB", "calls made", "calls reported", "lost events"},
	}
	for _, tool := range *tools {
		if tool.peer {
			continue
		}
		j, err := newJob(pingpong, dir, 1)
		if err != nil {
			return err
		}
		trialRounds := int64(1_000_000)
		if tool.name != exact.name {
			trialRounds *= 100 // It has to outlast the change to sampling.
		}
		trial, _, err := j.soak(tool, trialRounds)
		if err != nil {
			return err
		}
		rounds := int64(float64(trialRounds) * soakTime.Seconds() / trial.seconds)
		r, megabytes, err := j.soak(tool, rounds)
		if err != nil {
			return err
		}
		var peaks []int
		for quarter := range slices.Chunk(megabytes, len(megabytes)/4+1) {
			peaks = append(peaks, slices.Max(quarter))
		}
		sends, truth := callRows(r.report)["MPI_Send on rank 0"], analyze.Tally{Count: rounds, Bytes: 8 * rounds}
		reported := fmt.Sprintf("%d, bounds: %s", sends.Count, boundsCell(sends, boundsHold(sends, truth)))
		t.add(tool.name, fmt.Sprintf("%.0f", r.seconds), fmt.Sprint(peaks), fmt.Sprint(rounds, " of MPI_Send"), reported, fmt.Sprint(r.report.LostEvents))
	}
	t.print()
	return nil
}

func (j *job) soak(t tool, rounds int64) (r result, megabytes []int, err error) {
	defer os.RemoveAll(j.traceDir())
	r, printed, err := j.traceRounds(rounds, `while sleep 1; do grep VmRSS /proc/$PPID/status; done & "$@"; kill $!`, append([]string{*dmbpf, "run"}, t.flags...)...)
	if err != nil {
		return r, nil, err
	}
	for _, line := range residentMemory.FindAllSubmatch(printed, -1) {
		kilobytes, _ := strconv.Atoi(string(line[1]))
		megabytes = append(megabytes, kilobytes/1000)
	}
	r.report, err = readReport(j.traceDir())
	return r, megabytes, err
}
