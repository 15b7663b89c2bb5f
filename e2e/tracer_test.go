package e2e

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/trace"
)

// recordingName is the recording that runTraced and attachTo write in their folder.
const recordingName = "job.dmbpf"

// dmbpf starts the binary in a folder.
func dmbpf(t *testing.T, dir string, args ...string) *process {
	t.Helper()
	return start(t, dir, append([]string{binary}, args...)...)
}

// runTraced starts a job under `dmbpf run`.
func runTraced(t *testing.T, dir string, job []string, flags ...string) *process {
	t.Helper()
	testenv.Root(t)
	return dmbpf(t, dir, slices.Concat([]string{"run", "-o", recordingName}, flags, []string{"--"}, job)...)
}

// attachTo starts `dmbpf attach`, and returns once the probes are in place.
func attachTo(t *testing.T, dir string, job *process, flags ...string) *process {
	t.Helper()
	testenv.Root(t)
	ready := filepath.Join(t.TempDir(), "ready")
	args := []string{"attach", "--pid", strconv.Itoa(job.pid()), "-o", recordingName, "--ready-file", ready}
	tracer := dmbpf(t, dir, append(args, flags...)...)
	tracer.awaitFile(ready)
	return tracer
}

// A report is the output of `report --json`. It is declared apart from analyze.Report, so that a renamed field fails.
type report struct {
	Exact      bool         `json:"exact"`
	LostEvents int64        `json:"lost_events"`
	Calls      []reportCall `json:"calls"`
	Pairs      []reportPair `json:"pairs"`
}

type reportCall struct {
	API          string  `json:"api"`
	Rank         *int32  `json:"rank"`
	PID          int     `json:"pid"`
	Op           string  `json:"op"`
	Count        int64   `json:"count"`
	Errors       int64   `json:"errors"`
	Bytes        int64   `json:"bytes"`
	Seconds      float64 `json:"seconds"`
	Exact        bool    `json:"exact"`
	Estimated    bool    `json:"estimated"`
	CountLow     int64   `json:"count_low"`
	UnknownBytes int64   `json:"unknown_bytes_calls"`
}

type reportPair struct {
	API      string `json:"api"`
	From     int32  `json:"from"`
	To       int32  `json:"to"`
	Messages int64  `json:"messages"`
	Bytes    int64  `json:"bytes"`
	Exact    bool   `json:"exact"`
}

// readReport reports on the recording in a folder.
func readReport(t *testing.T, dir string) (r report) {
	t.Helper()
	must(t, json.Unmarshal([]byte(dmbpf(t, dir, "report", "--json", recordingName).succeeds().stdout()), &r))
	return r
}

// total adds up the rows of one op.
func (r report) total(op string) (sum reportCall) {
	for _, call := range r.Calls {
		if call.Op == op {
			sum.Count += call.Count
			sum.Errors += call.Errors
			sum.Bytes += call.Bytes
			sum.Seconds += call.Seconds
			sum.UnknownBytes += call.UnknownBytes
		}
	}
	return sum
}

// A route is the sender and the receiver of messages, as world ranks.
type route struct{ from, to int32 }

type volume struct{ messages, bytes int64 }

func (r report) mpiVolumes() map[route]volume {
	volumes := map[route]volume{}
	for _, pair := range r.Pairs {
		if pair.API == "mpi" {
			volumes[route{pair.From, pair.To}] = volume{pair.Messages, pair.Bytes}
		}
	}
	return volumes
}

// A history is a whole recording in memory.
type history struct {
	ops       map[trace.OpID]trace.Op
	sites     map[trace.SiteID]trace.Site
	comms     map[trace.CommID]trace.Comm
	processes map[trace.ProcessID]trace.Process
	events    []trace.Event
}

// readHistory loads the recording in a folder.
func readHistory(t *testing.T, dir string) *history {
	t.Helper()
	recording, err := trace.Open(filepath.Join(dir, recordingName))
	must(t, err)
	defer recording.Close()
	h := &history{
		ops: map[trace.OpID]trace.Op{}, sites: map[trace.SiteID]trace.Site{},
		comms: map[trace.CommID]trace.Comm{}, processes: map[trace.ProcessID]trace.Process{},
	}
	must(t, recording.Replay(h))
	return h
}

func (h *history) Add(batch *trace.Batch) error {
	for _, op := range batch.Ops {
		h.ops[op.ID] = op
	}
	for _, site := range batch.Sites {
		h.sites[site.ID] = site
	}
	for _, comm := range batch.Comms {
		comm.Members = slices.Clone(comm.Members)
		h.comms[comm.ID] = comm
	}
	for _, p := range batch.Processes {
		h.processes[p.ID] = p
	}
	h.events = append(h.events, batch.Events...)
	return nil
}

func (h *history) rank(e trace.Event) int32 { return h.processes[e.Process].Rank }
func (h *history) op(e trace.Event) string  { return h.ops[e.Op].Name }
