package cluster_test

import (
	"errors"
	"io/fs"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/cluster"
	"github.com/dmbpf/dmbpf/internal/synthetic"
	"github.com/dmbpf/dmbpf/trace"
)

type failer interface {
	Helper()
	Fatal(args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const slowRank = 3

var solver = synthetic.Job{Ranks: 8, Events: 20_000, SlowRank: slowRank, Delay: 5 * time.Millisecond}

// record writes a job as a recording of several nodes, and opens that.
func record(t failer, dir string, job synthetic.Job, nodes []synthetic.Node) *cluster.Job {
	var writers []*trace.Writer
	var sinks []trace.Sink
	for i, node := range nodes {
		writer, err := trace.CreatePartition(dir, node.Info(i), time.Time{})
		must(t, err)
		writers, sinks = append(writers, writer), append(sinks, writer)
	}
	must(t, job.Play(synthetic.Split(job.Ranks, nodes, sinks)))
	for _, writer := range writers {
		must(t, writer.Close())
	}
	joined, err := cluster.Open(dir)
	must(t, err)
	return joined
}

type events []trace.Event

func (all *events) Add(batch *trace.Batch) error {
	*all = append(*all, batch.Events...)
	return nil
}

func read(t failer, job *cluster.Job) (report *analyze.Report, all events) {
	summary, err := analyze.Read(job, analyze.Selection{}, &all)
	must(t, err)
	return summary.Report(), all
}

func namesStraggler(r *analyze.Report) bool {
	return len(r.Findings) > 0 && r.Findings[0].Kind == "straggler" && *r.Findings[0].Rank == slowRank
}

func TestJoinedNodesTellWhatOneNodeWould(t *testing.T) {
	whole := analyze.NewSummary()
	must(t, solver.Play(whole))
	want := whole.Report()
	for seed := range 8 {
		nodes := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) synthetic.Node {
			return synthetic.Node{
				Uptime: time.Duration(rapid.Int64Range(0, 1e15).Draw(t, "uptime")),
				Ahead:  time.Duration(rapid.IntRange(-2000, 2000).Draw(t, "ms")) * time.Millisecond,
				Drift:  float64(rapid.IntRange(-20, 20).Draw(t, "drift")) * 10e-6,
			}
		}), 2, 4).Example(seed)
		job := record(t, t.TempDir(), solver, nodes)
		got, all := read(t, job)
		must(t, job.Close())

		if !slices.EqualFunc(got.Pairs, want.Pairs, func(a, b analyze.Pair) bool {
			return a.Route == b.Route && a.Messages == b.Messages && a.Bytes == b.Bytes && a.Exact
		}) || !namesStraggler(got) {
			t.Errorf("%+v: the pairs differ, or the findings are %+v", nodes, got.Findings)
		}
		if !slices.IsSortedFunc(all, func(a, b trace.Event) int { return int(a.End - b.End) }) {
			t.Errorf("%+v: the history is out of order", nodes)
		}
		sends := map[uint64]trace.Event{}
		for _, e := range all {
			if e.Role == trace.Send {
				sends[e.Match] = e
			}
		}
		for _, e := range all {
			if send, ok := sends[e.Match]; e.Role == trace.Receive && (!ok || e.Match == 0 || e.Flags.Has(trace.Inferred) || e.End < send.Posted) {
				t.Fatalf("%+v: the receive %+v has the send %+v", nodes, e, send)
			}
		}
		for i, node := range got.Nodes {
			c, first := node.Clock, got.Nodes[0].Clock
			miss := math.Abs(c.OffsetSeconds - first.OffsetSeconds - (nodes[i].Ahead - nodes[0].Ahead).Seconds())
			if c.MaxUncertaintySeconds == nil || miss > *c.MaxUncertaintySeconds || *c.UncertaintySeconds > 3e-3 {
				t.Errorf("%+v: node %d is off by %g s, and has the clock %+v, %v", nodes, i, miss, c, *c.UncertaintySeconds)
			}
		}
	}
}

func TestPlantedOffsetAndDriftAreFound(t *testing.T) {
	long := solver
	long.Events *= 10
	for _, attached := range []bool{false, true} {
		job := record(t, t.TempDir(), long, []synthetic.Node{
			{Attached: attached}, {Attached: attached, Ahead: 50 * time.Millisecond, Drift: 100e-6}, {Attached: attached},
		})
		defer job.Close()
		r, _ := read(t, job)
		c := r.Nodes[1].Clock
		if c.UncertaintySeconds == nil {
			t.Fatalf("attached %v: nothing is known of the clock", attached)
		}
		t.Logf("attached %v, %.1f s: %+v, uncertain by %g s", attached, r.Seconds, c, *c.UncertaintySeconds)
		// After an attach only waits at collectives are proven, and the straggler's neighbours wait for messages.
		isFound := namesStraggler(r) || attached && c.Estimated && r.Waits[0].Seconds > r.Seconds/2
		if math.Abs(c.OffsetSeconds-0.05) > 1e-4 || math.Abs(c.DriftPPM-100) > 10 || !isFound {
			t.Errorf("attached %v: the clock is %+v, and the findings are %+v", attached, c, r.Findings)
		}
	}
}

func TestHardwareStaysWithItsNode(t *testing.T) {
	training := synthetic.Job{Ranks: 4, Events: 20_000, GPU: true}
	job := record(t, t.TempDir(), training, make([]synthetic.Node, 2))
	defer job.Close()
	r, _ := read(t, job)
	peaks := 0
	for _, meter := range r.Hardware {
		if meter.Peak == nil {
			continue
		}
		for _, call := range meter.Peak.Calls {
			node := r.Nodes[slices.IndexFunc(r.Nodes, func(n analyze.Node) bool { return slices.Contains(n.Ranks, *call.Rank) })]
			if peaks++; !strings.HasPrefix(meter.Component, node.Name+":") {
				t.Errorf("rank %d of %s lies under a peak of %s", *call.Rank, node.Name, meter.Component)
			}
		}
	}
	if peaks == 0 {
		t.Error("no peak has a call under it")
	}
}

func TestARangeHasTheMatchesOfTheWhole(t *testing.T) {
	job := record(t, t.TempDir(), solver, make([]synthetic.Node, 2))
	defer job.Close()
	_, all := read(t, job)
	from, to := all[len(all)/3].End, all[len(all)/2].End
	var part events
	must(t, job.ReplayRange(from, to, &part))
	if want := slices.DeleteFunc(all, func(e trace.Event) bool { return e.End < from || e.Start() > to }); !reflect.DeepEqual(part, want) {
		t.Errorf("the range has %d events, and %d of the whole overlap it", len(part), len(want))
	}
}

func TestTracersShareAFolderButNotWithAnEarlierRun(t *testing.T) {
	const tracers = 8
	dir, launched := filepath.Join(t.TempDir(), "new", "run"), time.Now()
	info := trace.Info{Host: "../a b", WallStart: launched}
	var group sync.WaitGroup
	for range tracers {
		group.Go(func() {
			writer, err := trace.CreatePartition(dir, info, launched)
			if err == nil {
				err = writer.Close()
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if found, _ := filepath.Glob(dir + "/host=..%2Fa%20b/tracer=[0-7]/manifest.json"); len(found) != tracers {
		t.Errorf("the partitions are %v", found)
	}
	if _, err := trace.CreatePartition(dir, info, launched.Add(time.Second)); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a second run got %v", err)
	}
	single := filepath.Join(dir, "host=..%2Fa%20b", "tracer=0")
	if _, err := trace.CreatePartition(single, info, launched); !errors.Is(err, fs.ErrExist) {
		t.Errorf("sharing a single node's recording got %v", err)
	}
}

// lateSender is rank 1 keeping rank 0 waiting on another node. With replies, the clocks are bounded both ways.
func lateSender(t *testing.T, dir string, replies bool) {
	const ms, steps = int64(time.Millisecond), 50
	for rank := range int32(2) {
		writer, err := trace.CreatePartition(dir, synthetic.Node{}.Info(int(rank)), time.Time{})
		must(t, err)
		id := trace.NewProcessID(100, 1)
		batch := trace.Batch{
			Ops:       []trace.Op{{ID: 1, API: "mpi", Name: "MPI_Send"}, {ID: 2, API: "mpi", Name: "MPI_Recv"}},
			Processes: []trace.Process{{ID: id, Rank: rank, World: 1, Start: synthetic.Start, FromBirth: true}},
		}
		call := func(role trace.Role, start, end int64) {
			batch.Until = end
			batch.Events = append(batch.Events, trace.Event{
				End: end, Duration: end - start, Posted: start, Process: id, Thread: 100, Comm: 1, Peer: 1 - rank,
				Op: trace.OpID(role), Role: role, Device: trace.None, PeerDevice: trace.None,
			})
		}
		for step := range int64(steps) {
			at := synthetic.Start + step*20*ms
			if rank == 0 {
				call(trace.Receive, at+ms, at+18*ms+20_000)
			} else {
				call(trace.Send, at+18*ms, at+18*ms+1000)
			}
			if replies {
				call([]trace.Role{trace.Send, trace.Receive}[rank], at+19*ms, at+19*ms+20_000)
			}
		}
		must(t, errors.Join(writer.Add(&batch), writer.Close()))
	}
}

func TestNoFindingRestsOnClocksThatNothingBounds(t *testing.T) {
	for _, replies := range []bool{true, false} {
		dir := t.TempDir()
		lateSender(t, dir, replies)
		job, err := cluster.Open(dir)
		must(t, err)
		defer job.Close()
		r, _ := read(t, job)
		if (r.Nodes[1].Clock.UncertaintySeconds != nil) != replies || (len(r.Findings) > 0) != replies || (len(r.Waits) > 0) != replies {
			t.Errorf("replies %v: the clock is %+v, and the findings are %+v", replies, r.Nodes[1].Clock, r.Findings)
		}
	}
}
