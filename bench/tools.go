package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A tool is one way to run a job.
type tool struct {
	name string
	run  func(*job) (result, error)
	// peer marks another project's tool. That it fails on a job is a result, not an error.
	peer bool
	// flags are those of dmbpf.
	flags []string
}

func (t tool) String() string { return t.name }

var (
	untraced = tool{name: "untraced", run: func(j *job) (result, error) {
		r, _, err := j.time(j.launch()...)
		return r, err
	}}
	exact = underDmbpf("exact", "--exact")

	allTools = []tool{
		underDmbpf("default"),
		underDmbpf("budget1", "--budget", "1%"),
		exact,
		{name: "eztrace", run: underEZTrace, peer: true},
		{name: "bpftrace", run: underBpftrace, peer: true},
	}
)

func underDmbpf(name string, flags ...string) tool {
	return tool{name: name, flags: flags, run: func(j *job) (result, error) {
		launch := j.launch()
		if j.ranks > 0 {
			launch = j.launch("env", "LD_PRELOAD="+j.counter())
		}
		r, printed, err := j.time(slices.Concat([]string{*dmbpf, "run", "-o", j.traceDir()}, flags, []string{"--"}, launch)...)
		if err != nil {
			return r, err
		}
		r.counted = countedCalls(printed)
		if r.traceBytes, err = folderBytes(j.traceDir()); err != nil {
			return r, err
		}
		if r.report, err = readReport(j.traceDir()); err == nil && len(r.report.Calls) == 0 {
			err = fmt.Errorf("dmbpf saw no call of %s", j)
		}
		return r, err
	}}
}

func underEZTrace(j *job) (result, error) {
	if err := os.Mkdir(j.traceDir(), 0o755); err != nil {
		return result{}, err
	}
	r, _, err := j.time(j.launch("eztrace", "-t", "openmpi", "-o", j.traceDir())...)
	if err != nil {
		return r, err
	}
	if r.traceBytes, err = folderBytes(j.traceDir()); err == nil && r.traceBytes == 0 {
		err = fmt.Errorf("EZTrace wrote no trace of %s", j)
	}
	return r, err
}

// bpftraceCalls are the calls that the workloads make often. bpftrace takes long to detach each probe.
var bpftraceCalls = []string{
	"Send", "Isend", "Recv", "Irecv", "Sendrecv", "Iprobe", "Wait", "Waitall", "Waitany", "Test", "Testany",
	"Barrier", "Bcast", "Reduce", "Allreduce", "Alltoall",
}

// underBpftrace only counts and times calls in the kernel, so it writes no trace and learns no sizes.
func underBpftrace(j *job) (result, error) {
	var script strings.Builder
	for _, call := range bpftraceCalls {
		fmt.Fprintf(&script, `uprobe:%[1]s:PMPI_%[2]s { @began[tid] = nsecs; }
uretprobe:%[1]s:PMPI_%[2]s { @ns["%[2]s"] = stats(nsecs - @began[tid]); }
`, j.library(), call)
	}
	// bpftrace splits its command at spaces, so the arguments travel in a file.
	arguments := filepath.Join(j.dir, "arguments")
	if err := os.WriteFile(arguments, []byte(strings.Join(j.launch(), "\x00")), 0o644); err != nil {
		return result{}, err
	}
	r, printed, err := j.time("bpftrace", "-e", script.String(), "-c", "/usr/bin/xargs -0 -a arguments env")
	if err == nil && !bytes.Contains(printed, []byte("@ns[")) {
		err = fmt.Errorf("bpftrace saw no call of %s:\n%s", j, printed)
	}
	return r, err
}
