package follow

import (
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/dmbpf/dmbpf/trace"
)

// A launcher tells each process its rank, and most also name the job, through the environment.
type launcher struct {
	rank, size string
	job        []string
}

// launchers lists the innermost first: torchrun runs under mpirun or srun, and mpirun under Slurm.
var launchers = []launcher{
	{"RANK", "WORLD_SIZE", []string{"MASTER_ADDR", "MASTER_PORT"}},
	{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", []string{"PMIX_NAMESPACE"}},
	{"PMIX_RANK", "SLURM_STEP_NUM_TASKS", []string{"PMIX_NAMESPACE"}},
	{"PMI_RANK", "PMI_SIZE", []string{"SLURM_JOB_ID", "SLURM_STEP_ID"}},
	{"PALS_RANKID", "", []string{"PALS_APID"}},
	{"FLUX_TASK_RANK", "FLUX_JOB_SIZE", []string{"FLUX_JOB_ID"}},
	{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", []string{"SLURM_JOB_ID", "SLURM_STEP_ID"}},
}

// WorldSize returns the number of ranks that a process's innermost launcher states, or 0.
func WorldSize(pid int) int32 {
	environment := environmentOf(pid)
	for _, l := range launchers {
		if environment[l.rank] != "" {
			size, _ := strconv.ParseUint(environment[l.size], 10, 31)
			return int32(size)
		}
	}
	return 0
}

const maxWrappers = 16

// placeInJob reads a process's rank and job from its environment. They are labels and grant nothing.
// It returns false where the environment cannot be read any more.
func placeInJob(pid int) (rank int32, world uint64, ok bool) {
	environment := environmentOf(pid)
	for _, l := range launchers {
		number, err := strconv.ParseUint(environment[l.rank], 10, 31)
		if err != nil {
			continue
		}
		if world = l.jobNamedIn(environment); world == 0 {
			world = l.processAbove(pid)
		}
		return int32(number), world, true
	}
	return trace.None, 0, len(environment) > 0
}

func environmentOf(pid int) map[string]string {
	environment := map[string]string{}
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return nil
	}
	entries, _ := proc.Environ()
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		environment[name] = value
	}
	return environment
}

func (l launcher) jobNamedIn(environment map[string]string) uint64 {
	hash := fnv.New64a()
	for _, name := range l.job {
		if environment[name] == "" {
			return 0
		}
		hash.Write([]byte(environment[name] + "\x00"))
	}
	return hash.Sum64()
}

// processAbove returns the identity of the nearest ancestor that has no rank, which is the launcher.
func (l launcher) processAbove(pid int) uint64 {
	stat, err := statOf(pid)
	for range maxWrappers {
		if err != nil {
			return 0
		}
		if stat, err = statOf(stat.PPID); err == nil && environmentOf(stat.PID)[l.rank] == "" {
			break
		}
	}
	if port := controlPort(stat); port != "" {
		return launcher{job: []string{"port"}}.jobNamedIn(map[string]string{"port": port})
	}
	return uint64(IDOf(stat))
}

// controlPort is where MPICH's proxy on a node reaches mpiexec, which is the same on all nodes. It is empty for any other process.
func controlPort(stat procfs.ProcStat) string {
	proc, err := procfs.NewProc(stat.PID)
	if err != nil || stat.Comm != "hydra_pmi_proxy" {
		return ""
	}
	arguments, _ := proc.CmdLine()
	after := func(flag string) string {
		if at := slices.Index(arguments, flag); at >= 0 && at+1 < len(arguments) {
			return arguments[at+1]
		}
		return ""
	}
	if after("--control-port") == "" {
		return ""
	}
	return after("--control-port") + " " + after("--pgid") // A spawned job has another pgid.
}
