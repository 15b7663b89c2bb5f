package findings

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/dmbpf/dmbpf/trace"
)

// A function is what the rules need to know about a traced function.
type function struct {
	name string
	// communicates is set where other processes take part. Time in any other function is the rank's own.
	communicates bool
	nccl         bool
	// blocks is set for an MPI function that can wait for another rank, and is no poll.
	blocks bool
	// async is set for a copy that is meant to return at once.
	async bool
	habit habit
}

// A habit says for whom or what a function waits.
type habit uint8

const (
	unremarkable habit = iota
	forEveryone
	forRoot
	rootForEveryone
	polls
	probes
	completes
	// forCommunicator functions are collective, but move none of the program's data.
	forCommunicator
	finalizes
	forDevice
	forStream
)

var habits = [...]*regexp.Regexp{
	forEveryone:     regexp.MustCompile(`(?i)^MPI_I?(barrier|all|reduce_scatter)`),
	forRoot:         regexp.MustCompile(`(?i)^MPI_I?(bcast|scatter)`),
	rootForEveryone: regexp.MustCompile(`(?i)^MPI_I?(reduce|gather)`),
	polls:           regexp.MustCompile(`^MPI_(Test|Im?probe|Win_test)`),
	probes:          regexp.MustCompile(`^MPI_(Probe|Mprobe)`),
	completes:       regexp.MustCompile(`^MPI_Wait`),
	forCommunicator: regexp.MustCompile(`^MPI_(Comm_(dup|split|create$)|Cart_|Graph_|Dist_graph_|Win_(fence|create|allocate))`),
	finalizes:       regexp.MustCompile(`^MPI_Finalize`),
	forDevice:       regexp.MustCompile(`^(cudaDevice|cuCtx)Synchronize`),
	forStream:       regexp.MustCompile(`^cu(da)?(Stream|Event)Synchronize`),
}

// waitsForNoRank matches the functions that only begin an operation, and those that wait for a file system.
var waitsForNoRank = regexp.MustCompile(`^MPI_(I[^n]|Ineighbor|Init|Start|File_|.*_init)`)

func describe(op trace.Op) function {
	f := function{name: op.Name, nccl: op.API == "nccl", communicates: op.API == "nccl" || op.API == "mpi"}
	f.async = strings.Contains(op.Name, "Async") || strings.Contains(op.Name, "Graph")
	for h, pattern := range habits {
		if pattern != nil && pattern.MatchString(op.Name) {
			f.habit = habit(h)
			break
		}
	}
	f.blocks = op.API == "mpi" && f.habit != polls && !waitsForNoRank.MatchString(op.Name)
	return f
}

// Polls reports whether a function is called until it succeeds, so that its count depends on timing.
func Polls(name string) bool { return habits[polls].MatchString(name) }

// A place is a call site and the function that is called there.
type place struct {
	site trace.SiteID
	op   trace.OpID
}

func (p place) compare(other place) int {
	return cmp.Or(cmp.Compare(p.op, other.op), cmp.Compare(p.site, other.site))
}

// callOf gives the function that the thread was in.
func callOf(e *trace.Event) trace.OpID {
	if e.Flags.Has(trace.Part) && e.Within != 0 {
		return e.Within
	}
	return e.Op
}
