package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/dmbpf/dmbpf/internal/sandbox"
	"github.com/dmbpf/dmbpf/internal/units"
	"github.com/dmbpf/dmbpf/node/jobs"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/probes/follow"
)

// A nodeLoad is something that happens on a node whose service runs.
type nodeLoad struct {
	name string
	run  func(*nodeService) error
}

func (l nodeLoad) String() string { return l.name }

var (
	nodeLoads  = choice("node-loads", []nodeLoad{{"processes", (*nodeService).shortProcesses}, {"ranks", (*nodeService).manyRanks}})
	nodeRounds = flag.Int("node-rounds", 3, "how often 10,000 processes come and go")
)

// A nodeService is `dmbpf node`, confined to a cgroup of the benchmark's.
type nodeService struct {
	dir    string
	cgroup sandbox.Cgroup
	pid    int
	table  table
}

func nodeSection(dir string) (err error) {
	n := &nodeService{dir: dir, table: table{
		title:   "What the node's service costs",
		columns: []string{"during", "seconds", "CPU, % of one core", "resident memory after", "descriptors", "BPF map memory"},
	}}
	if n.cgroup, err = sandbox.New(follow.Cgroup{}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.cgroup.Remove()) }()
	service := exec.Command(*dmbpf, "node", "--cgroup", string(n.cgroup), "--socket", "socket", "--ready-file", "ready")
	service.Dir, service.Stderr = dir, os.Stderr
	if err := service.Start(); err != nil {
		return err
	}
	defer interrupt(service)
	n.pid = service.Process.Pid
	if err := await("the service", func() bool { _, err := os.Stat(filepath.Join(dir, "ready")); return err == nil }); err != nil {
		return err
	}
	time.Sleep(time.Second)
	defer n.table.print()
	err = n.measure("idle", n.rest(*repetitions))
	for _, load := range *nodeLoads {
		if err == nil {
			err = load.run(n)
		}
	}
	return err
}

func await(what string, condition func() bool) error {
	for deadline := time.Now().Add(5 * time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		if condition() {
			return nil
		}
	}
	return fmt.Errorf("gave up waiting for %s", what)
}

func (*nodeService) rest(seconds int) func() error {
	return func() error {
		time.Sleep(time.Duration(seconds) * time.Second)
		return nil
	}
}

// measure adds a row for the time that some work takes.
func (n *nodeService) measure(name string, work func() error) error {
	before, beforeErr := probes.CPUTime(n.pid)
	began := time.Now()
	if err := work(); err != nil {
		return err
	}
	elapsed := time.Since(began)
	after, afterErr := probes.CPUTime(n.pid)
	proc, procErr := procfs.NewProc(n.pid)
	status, statusErr := proc.NewStatus()
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", n.pid))
	var mapBytes float64
	for _, path := range descriptors {
		info, _ := os.ReadFile(path) // It may have been closed.
		if words := strings.Fields(string(info)); slices.Contains(words, "map_type:") {
			bytes, _ := strconv.ParseFloat(words[slices.Index(words, "memlock:")+1], 64)
			mapBytes += bytes
		}
	}
	n.table.add(name, fmt.Sprintf("%.1f", elapsed.Seconds()), fmt.Sprintf("%.2f", 100*float64(after-before)/float64(elapsed)),
		units.Size(float64(status.VmRSS)), strconv.Itoa(len(descriptors)), units.Size(mapBytes))
	return errors.Join(beforeErr, afterErr, procErr, statusErr, err)
}

// shortProcesses runs them in a container's cgroup, so that each enters a job's history.
func (n *nodeService) shortProcesses() error {
	container, err := n.cgroup.Below("docker/" + strings.Repeat("c", 64))
	for round := 1; err == nil && round <= *nodeRounds; round++ {
		err = n.measure(fmt.Sprintf("10,000 short processes, round %d", round), func() error {
			_, err := output("", container.Enter("sh", "-c", "seq 10000 | xargs -n 1 true")...)
			return err
		})
	}
	if err != nil {
		return err
	}
	const forgetting = 16
	return n.measure("the rest after them", n.rest(forgetting))
}

// ranksID makes up the ID of the ranks' container.
const ranksID = "d"

// job is that of the ranks, or zero while there is none.
func (n *nodeService) job() jobs.Status {
	var list []jobs.Status
	printed, _ := output(n.dir, *dmbpf, "jobs", "--json", "--socket", "socket") // The caller gives up on an empty list.
	_ = json.Unmarshal(printed, &list)
	if len(list) == 0 || !strings.HasPrefix(list[0].ID, ranksID) {
		return jobs.Status{}
	}
	return list[0]
}

// manyRanks starts each rank as a world of its own, since those of one world spin until the last has started.
func (n *nodeService) manyRanks() error {
	const ranks, rounds, bytes = 256, 5, 1024
	program := filepath.Join(n.dir, "paced")
	if _, err := output("", "mpicc.openmpi", "-O2", "-o", program, "e2e/testdata/paced.c"); err != nil {
		return err
	}
	container, err := n.cgroup.Below("docker/" + strings.Repeat(ranksID, 64))
	if err != nil {
		return err
	}
	args := container.Enter("env", "OMPI_MCA_ess_singleton_isolated=1", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self", "OMPI_MCA_osc=sm", "sh", "-c",
		fmt.Sprintf(`for _ in $(seq %d); do "$0" %d %d & sleep 0.05; done; wait`, ranks, rounds, bytes), program)
	launcher := exec.Command(args[0], args[1:]...)
	launcher.Dir, launcher.Stderr = n.dir, os.Stderr
	if err := launcher.Start(); err != nil {
		return err
	}
	defer interrupt(launcher)
	err = n.measure("256 ranks start, and every byte that they send is counted", func() error {
		return errors.Join(
			await("the probes", func() bool { return n.job().Probed == ranks }),
			os.WriteFile(filepath.Join(n.dir, "go"), nil, 0o644),
			await("the messages", func() bool { job := n.job(); return job.Ranks == ranks && job.Total.Bytes == ranks*rounds*bytes }))
	})
	if err != nil {
		return err
	}
	if err := n.measure("256 ranks sleep", n.rest(*repetitions)); err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(filepath.Join(n.dir, "stop"), nil, 0o644), launcher.Wait()); err != nil {
		return err
	}
	const closingFiles = 12
	return n.measure("the rest after them", n.rest(closingFiles))
}
