// Package jobs says which job a process belongs to, and describes jobs for a list.
package jobs

import (
	"cmp"
	"fmt"
	"os/user"
	"regexp"
	"strconv"
	"strings"

	"github.com/dmbpf/dmbpf/analyze"
)

// A Kind is what groups a job's processes.
type Kind string

// The kinds, of which the first that applies counts.
const (
	Slurm     Kind = "slurm"
	Pod       Kind = "pod"
	Container Kind = "container"
	Launcher  Kind = "launcher"
)

// A Key identifies a job. Each user's processes in a cgroup are a job of their own.
type Key struct {
	Kind Kind   `json:"kind"`
	ID   string `json:"id"`
	UID  uint32 `json:"uid"`
}

// LauncherID is the ID of the job that a process started.
func LauncherID(pid int) string { return "pid-" + strconv.Itoa(pid) }

// FullName tells the job from another user's of the same ID.
func (k Key) FullName() string { return fmt.Sprintf("%s@%d", k.ID, k.UID) }

var slurmStep = regexp.MustCompile(`^(\d+)\.\w+$`)

// shortestPrefix is how much of a container's or a pod's ID names it.
const shortestPrefix = 6

// IsNamed reports whether a user means this job by name.
func (k Key) IsNamed(name string) bool {
	id, uid, hasUID := strings.Cut(strings.TrimSpace(name), "@")
	switch {
	case hasUID && uid != strconv.FormatUint(uint64(k.UID), 10):
		return false
	case k.Kind == Slurm:
		return strings.EqualFold(slurmStep.ReplaceAllString(id, "$1"), k.ID)
	case k.Kind == Launcher || id == k.ID:
		return id == k.ID
	}
	id = strings.ToLower(id)
	return len(id) >= shortestPrefix && (strings.HasPrefix(k.ID, id) || strings.HasPrefix(id, k.ID))
}

// A Status is one line in a list of jobs.
type Status struct {
	Key
	// User is empty where the uid has no name.
	User string `json:"user"`
	// Program is the name of its latest rank, or else of its first process.
	Program string  `json:"program"`
	Running bool    `json:"running"`
	Seconds float64 `json:"seconds"`
	// Processes and Ranks count those that are running, and Probed those whose probes are in place.
	Processes int `json:"processes"`
	Ranks     int `json:"ranks"`
	Probed    int `json:"probed"`
	// Total is since the job was first seen, and PerSecond of late.
	Total     Amounts `json:"total"`
	PerSecond Amounts `json:"per_second"`
	// Certainty is that of Calls and Bytes.
	Certainty analyze.Certainty `json:"-"`
	Exact     bool              `json:"exact"`
	// HistorySeconds is how far back the flight recorder reaches.
	HistorySeconds float64 `json:"history_seconds"`
}

// Amounts say how busy a job is.
type Amounts struct {
	Calls float64 `json:"calls"`
	// Bytes are those of MPI, CUDA and NCCL transfers.
	Bytes       float64 `json:"bytes"`
	SocketBytes float64 `json:"socket_bytes"`
}

// Owner is the user's name, or else the uid.
func (s Status) Owner() string { return cmp.Or(s.User, strconv.FormatUint(uint64(s.UID), 10)) }

// State is "running" or "ended".
func (s Status) State() string {
	if s.Running {
		return "running"
	}
	return "ended"
}

// WithUsers fills in the names of the jobs' users. It may wait for a directory server.
func WithUsers(list []Status) []Status {
	names := map[uint32]string{}
	for i, job := range list {
		if _, known := names[job.UID]; !known {
			names[job.UID] = ""
			if account, err := user.LookupId(job.Owner()); err == nil {
				names[job.UID] = account.Username
			}
		}
		list[i].User = names[job.UID]
	}
	return list
}
