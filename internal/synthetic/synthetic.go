// Package synthetic makes up the history of a job of any size, for benchmarks and tests.
package synthetic

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/dmbpf/dmbpf/trace"
)

// Start is when every history begins.
const Start = int64(time.Hour)

// A Job is a loop of steps that all ranks take together. The same Job always gives the same history.
type Job struct {
	Ranks int
	// Events is a least number: the last step is finished.
	Events int64
	// GPU makes it a training job on a node of up to eight GPUs. Otherwise it is a stencil solver on MPI.
	GPU bool
	// Delay is added to the computing of SlowRank in each step.
	SlowRank int
	Delay    time.Duration
	Seed     uint64
	// Stacks is how many deep call stacks the steps take in turn. With none, calls have only their sites.
	Stacks int
}

// Record writes the history as a recording.
func (j Job) Record(dir string) error {
	writer, err := trace.Create(dir, trace.Info{Host: "synthetic", Mode: "run", Start: Start, WallStart: time.Unix(0, 0).UTC()})
	if err != nil {
		return err
	}
	return errors.Join(j.Play(writer), writer.Close())
}

// Play hands out the history, a step in each batch.
func (j Job) Play(out trace.Sink) error {
	p := &player{Job: j, random: rand.New(rand.NewPCG(j.Seed, 1)), clocks: make([]int64, j.Ranks), now: Start, sampled: Start}
	p.describeJob()
	p.describeNode()
	p.describePaths()
	step := p.solverStep
	if j.GPU {
		step = p.trainingStep
	}
	for events := int64(0); events < j.Events; p.step++ {
		for rank := range p.clocks {
			p.clocks[rank] = p.now
		}
		step()
		p.now = slices.Max(p.clocks) + 1
		p.sample()
		slices.SortFunc(p.batch.Events, func(a, b trace.Event) int { return cmp.Compare(a.End, b.End) })
		events, p.batch.Until = events+int64(len(p.batch.Events)), p.now
		if err := out.Add(&p.batch); err != nil {
			return err
		}
		p.batch.Reset()
	}
	for rank := range j.Ranks {
		p.batch.Processes = append(p.batch.Processes, p.process(rank, p.now))
	}
	return out.Add(&p.batch)
}

type player struct {
	Job
	random *rand.Rand
	batch  trace.Batch
	// clocks holds each rank's time within the step that began at now.
	clocks       []int64
	now, sampled int64
	step         int
	lastMatch    uint64
	region       trace.RegionID
	meters       []meter
	// paths is indexed by stack and then by op.
	paths [][len(functions)]trace.PathID
}

const firstPID = 1000

func processID(rank int) trace.ProcessID { return trace.NewProcessID(firstPID+rank, 1) }

func (p *player) process(rank int, end int64) trace.Process {
	name := "solver"
	if p.GPU {
		name = "train"
	}
	return trace.Process{ID: processID(rank), Name: name, Rank: int32(rank), World: 1, Start: Start, End: end, FromBirth: true}
}

func (p *player) describeJob() {
	var members []int32
	for rank := range p.Ranks {
		members = append(members, int32(rank))
		p.batch.Processes = append(p.batch.Processes, p.process(rank, 0))
	}
	p.batch.Comms = []trace.Comm{{ID: mpiComm, API: "mpi", Name: "MPI_COMM_WORLD", Size: int32(p.Ranks), Members: members}}
	for id := irecv; int(id) < len(functions); id++ {
		f := functions[id]
		p.batch.Ops = append(p.batch.Ops, trace.Op{ID: id, API: f.api, Name: f.name})
		p.batch.Sites = append(p.batch.Sites, trace.Site{ID: trace.SiteID(id), File: "/opt/job/bin/job", Offset: 0x1a40 * uint64(id), Function: f.caller})
	}
	if p.GPU {
		p.batch.Comms = append(p.batch.Comms, trace.Comm{ID: ncclComm, API: "nccl", Size: int32(p.Ranks), Members: members})
		p.batch.Regions = []trace.Region{{ID: load, Name: "load"}, {ID: forward, Name: "forward"}, {ID: backward, Name: "backward"}}
	}
}

// about spreads a duration by a fifth either way.
func (p *player) about(d time.Duration) int64 { return int64(d)*4/5 + p.random.Int64N(int64(d)*2/5+1) }

func (p *player) compute(rank int, d time.Duration) {
	p.clocks[rank] += p.about(d)
	if rank == p.SlowRank {
		p.clocks[rank] += int64(p.Delay)
	}
}

// call adds a call that begins at the rank's clock. The result is good until the next one.
func (p *player) call(rank int, op trace.OpID, role trace.Role, bytes, duration int64) *trace.Event {
	const betweenCalls = 200
	start := p.clocks[rank]
	p.clocks[rank] += duration + betweenCalls
	p.batch.Events = append(p.batch.Events, trace.Event{
		End: start + duration, Duration: duration, Posted: start, Bytes: bytes, Process: processID(rank), Thread: int32(firstPID + rank),
		Peer: trace.None, Tag: trace.None, Device: trace.None, PeerDevice: trace.None,
		Op: op, Site: trace.SiteID(op), Path: p.pathTo(op), Region: p.region, Role: role,
	})
	return &p.batch.Events[len(p.batch.Events)-1]
}

// matches reserves n match numbers and returns the first.
func (p *player) matches(n int) uint64 {
	p.lastMatch += uint64(n)
	return p.lastMatch - uint64(n) + 1
}
