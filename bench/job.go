package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dmbpf/dmbpf/analyze"
)

var cpus = flag.String("cpus", "0,1", "the CPUs that ranks and tools share, one for each rank")

// A job is a workload that is ready to run on Debian's Open MPI.
type job struct {
	workload
	dir     string
	command []string
	ranks   int
}

// A result is what one run measured.
type result struct {
	seconds    float64
	traceBytes int64
	// report is set for dmbpf.
	report *analyze.Report
	// counted holds the calls that a preloaded counter saw in the same run, by row of the report.
	counted map[string]int64
}

func rankCPUs() []string { return strings.Split(*cpus, ",") }

func newJob(w workload, parent string, ranks int) (*job, error) {
	dir, err := os.MkdirTemp(parent, w.name)
	if err != nil {
		return nil, err
	}
	j := &job{workload: w, dir: dir, ranks: ranks}
	installed, _ := filepath.Glob("/usr/lib/*-linux-gnu/libmpi.so.40")
	if _, err := output("", slices.Concat([]string{"cp"}, installed, []string{j.library()})...); err != nil {
		return nil, err
	}
	if _, err := output("", "cc", "-O2", "-shared", "-fPIC", "-o", j.counter(), "bench/testdata/count_calls.c"); err != nil {
		return nil, err
	}
	j.command, err = w.prepare(dir)
	return j, err
}

// library is the job's own copy, so that probes without a process filter reach no other job.
func (j *job) library() string { return filepath.Join(j.dir, "libmpi.so.40") }

func (j *job) counter() string { return filepath.Join(j.dir, "count_calls.so") }

// traceDir is where a tool writes its trace.
func (j *job) traceDir() string { return filepath.Join(j.dir, "trace") }

// launch returns the command line that starts each rank through the wrapper, on a CPU of its own.
func (j *job) launch(wrapper ...string) []string {
	if j.ranks == 0 { // It is no MPI job.
		return slices.Concat(wrapper, j.command)
	}
	args := []string{
		"/usr/bin/mpiexec.openmpi", "--allow-run-as-root", "--use-hwthread-cpus", "--bind-to", "none",
		"--mca", "pml", "ob1", "--mca", "btl", "self,vader",
	}
	for rank, cpu := range rankCPUs()[:j.ranks] {
		if rank > 0 {
			args = append(args, ":")
		}
		place := []string{"-n", "1", "taskset", "-c", cpu, "env", "LD_LIBRARY_PATH=" + j.dir, "OMP_NUM_THREADS=1"}
		args = slices.Concat(args, place, j.timer, wrapper, j.command)
	}
	return args
}

// time runs a command line that starts the job, and returns the seconds that the job reports.
func (j *job) time(args ...string) (r result, printed []byte, err error) {
	if printed, err = output(j.dir, append([]string{"taskset", "-c", *cpus}, args...)...); err != nil {
		return r, nil, err
	}
	match := j.clock.FindSubmatch(printed)
	if match == nil {
		return r, nil, fmt.Errorf("%s printed no time:\n%s", j, printed)
	}
	r.seconds, err = strconv.ParseFloat(string(match[1]), 64)
	return r, printed, err
}

// measure runs the job once under a tool.
func (j *job) measure(t tool) (result, error) {
	defer os.RemoveAll(j.traceDir())
	r, err := t.run(j)
	if err != nil {
		return r, err
	}
	log.Printf("%s, %s: %.3f s", j, t, r.seconds)
	return r, nil
}

func folderBytes(dir string) (total int64, err error) {
	err = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += info.Size()
		}
		return err
	})
	return total, err
}

func readReport(recording string) (*analyze.Report, error) {
	printed, err := output("", *dmbpf, "report", "--json", recording)
	if err != nil {
		return nil, err
	}
	var report analyze.Report
	return &report, json.Unmarshal(printed, &report)
}

// A trial is a traced run, and the mean of the untraced runs just before and after it.
type trial struct {
	result
	untraced float64
}

// alternate runs each tool in turn between untraced runs, so that a drift of the machine cancels.
func (j *job) alternate(tools []tool) (map[string][]trial, error) {
	before, err := j.measure(untraced)
	if err != nil {
		return nil, err
	}
	trials := map[string][]trial{untraced.name: {{result: before}}}
	for _, t := range slices.Repeat(tools, *repetitions) {
		traced, err := j.measure(t)
		if err != nil && t.peer {
			log.Printf("%s, %s: %v", j, t, err)
			continue
		}
		if err != nil {
			return nil, err
		}
		after, err := j.measure(untraced)
		if err != nil {
			return nil, err
		}
		trials[t.name] = append(trials[t.name], trial{traced, (before.seconds + after.seconds) / 2})
		trials[untraced.name] = append(trials[untraced.name], trial{result: after})
		before = after
	}
	return trials, nil
}

// each maps trials to one of their figures.
func each(trials []trial, figure func(trial) float64) []float64 {
	values := make([]float64, len(trials))
	for i, t := range trials {
		values[i] = figure(t)
	}
	return values
}
