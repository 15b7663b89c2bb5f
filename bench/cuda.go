package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

const cudaCalls = 200_000

// cudaSection compares what dmbpf and a bpftrace script add to a call into NVIDIA's own driver library.
func cudaSection(dir string) error {
	j, driver, err := newCUDAJob(dir)
	if err != nil {
		return err
	}
	script := fmt.Sprintf(`uprobe:%[1]s:cuMemcpyHtoDAsync_v2 { @began[tid] = nsecs; @bytes = sum(arg2); }
uretprobe:%[1]s:cuMemcpyHtoDAsync_v2 { @ns = stats(nsecs - @began[tid]); }`, driver)
	peer := tool{name: "bpftrace", run: func(j *job) (result, error) {
		r, printed, err := j.time("bpftrace", "-e", script, "-c", j.command[0]+" "+j.command[1])
		if err == nil && !bytes.Contains(printed, fmt.Append(nil, "count ", cudaCalls)) {
			err = fmt.Errorf("bpftrace did not see every call:\n%s", printed)
		}
		return r, err
	}}
	trials, err := j.alternate([]tool{peer, exact})
	if err != nil {
		return err
	}
	added := func(t trial) float64 { return (t.seconds - t.untraced) * 1e6 / cudaCalls }
	theirs, ours := each(trials[peer.name], added), each(trials[exact.name], added)
	ratios, recorded, lost := slices.Clone(ours), int64(0), int64(0)
	for run, trial := range trials[exact.name] {
		ratios[run] /= theirs[run]
		recorded, lost = recorded+trial.report.Total.Count, lost+trial.report.LostEvents
	}
	t := table{
		title:   "What a traced call into libcuda costs",
		columns: []string{"bpftrace entry and return, µs", "dmbpf --exact, µs", "ratio", "calls recorded", "events lost"},
	}
	t.add(meanCell(theirs), meanCell(ours), ratioCell(ratios), fmt.Sprintf("%d of %d", recorded, cudaCalls**repetitions), fmt.Sprint(lost))
	t.print()
	return nil
}

// newCUDAJob builds the program on a copy of the library, so that bpftrace's probes reach no other process.
func newCUDAJob(dir string) (j *job, driver string, err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, "", err
	}
	prefix, program := filepath.Join(cache, "dmbpf", "cuda13"), filepath.Join(dir, "cuda_calls")
	driver = filepath.Join(dir, "libcuda.so.1")
	if _, err = output("", "cp", filepath.Join(prefix, "cuda-compat", "libcuda.so.1"), driver); err != nil {
		return nil, "", err
	}
	_, err = output("", "gcc", "-O2", "-I", filepath.Join(prefix, "targets", "x86_64-linux", "include"),
		"-o", program, "bench/testdata/cuda_calls.c", driver, "-Wl,-rpath,"+dir)
	w := workload{name: "cuda", clock: regexp.MustCompile(`seconds (\S+)`)}
	return &job{workload: w, dir: dir, command: []string{program, fmt.Sprint(cudaCalls)}}, driver, err
}
