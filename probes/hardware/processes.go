package hardware

import (
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/probes/hardware/meters"
	"github.com/dmbpf/dmbpf/trace"
)

// surveyPeriod is the time between looks at a process's placement, memory and list of threads.
const surveyPeriod = int64(500 * time.Millisecond)

// processSampler samples the traced processes.
type processSampler struct {
	proc     procfs.FS
	procPath string
	board    *meters.Board
	list     func() []trace.Process
	watched  map[trace.ProcessID]*process
}

type process struct {
	id                           trace.ProcessID
	cpu, runQueue                *meters.Counter
	lastCPU, allowedCPUs, memory *meters.Meter
	threads                      map[string]*thread
	// waited is the time that all threads seen so far have spent ready to run.
	waited   uint64
	surveyed int64
	isListed bool
}

type thread struct {
	schedstat numberFile
	waited    uint64
}

func newProcessSampler(proc procfs.FS, procPath string, board *meters.Board, list func() []trace.Process) *processSampler {
	return &processSampler{proc: proc, procPath: procPath, board: board, list: list, watched: map[trace.ProcessID]*process{}}
}

func (s *processSampler) sample() {
	now := probes.Now()
	for _, traced := range s.list() {
		p := s.watched[traced.ID]
		if p == nil {
			p = s.watch(traced)
		}
		p.isListed = true
		if now/surveyPeriod != p.surveyed/surveyPeriod && s.survey(p) {
			p.surveyed = now
		}
		p.sampleTimes()
	}
	for id, p := range s.watched {
		if !p.isListed {
			p.close()
			delete(s.watched, id)
		}
		p.isListed = false
	}
}

func (s *processSampler) close() {
	for _, p := range s.watched {
		p.close()
	}
}

func (s *processSampler) watch(traced trace.Process) *process {
	entry := func(name, unit string) trace.Meter { return trace.Meter{Name: name, Unit: unit, Process: traced.ID} }
	p := &process{
		id:          traced.ID,
		cpu:         s.board.Counter(entry("cpu", "seconds"), 1e-9),
		runQueue:    s.board.Counter(entry("run_queue", "seconds"), 1e-9),
		lastCPU:     s.board.Meter(entry("last_cpu", "index")),
		allowedCPUs: s.board.Meter(entry("allowed_cpus", "count")),
		memory:      s.board.Meter(entry("memory", "bytes")),
		threads:     map[string]*thread{},
	}
	if traced.FromBirth {
		p.cpu.StartAt(traced.Start, 0)
		p.runQueue.StartAt(traced.Start, 0)
	}
	s.watched[traced.ID] = p
	return p
}

// survey returns false when the process is gone.
func (s *processSampler) survey(p *process) bool {
	pid := p.id.PID()
	folder, err := s.proc.Proc(pid)
	if err != nil {
		return false
	}
	stat, err := folder.Stat()
	if err != nil || trace.NewProcessID(pid, stat.Starttime) != p.id {
		return false
	}
	if stat.State != "Z" {
		p.lastCPU.Record(float64(stat.Processor), false)
		p.memory.Record(float64(stat.ResidentMemory()), false)
	}
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(pid, &allowed) == nil {
		p.allowedCPUs.Record(float64(allowed.Count()), false)
	}
	// Ended threads have been dropped, so the same count means the same threads.
	if stat.NumThreads != len(p.threads) {
		tasks := filepath.Join(s.procPath, strconv.Itoa(pid), "task")
		entries, _ := os.ReadDir(tasks) // A process that has just ended has no threads.
		for _, entry := range entries {
			if tid := entry.Name(); p.threads[tid] == nil {
				p.threads[tid] = &thread{schedstat: numberFile{path: filepath.Join(tasks, tid, "schedstat"), field: 1}}
			}
		}
	}
	return true
}

func (p *process) sampleTimes() {
	spent, err := probes.CPUTime(p.id.PID())
	if p.surveyed == 0 || err != nil {
		return
	}
	p.cpu.Read(uint64(spent), false)

	someEnded := false
	for tid, t := range p.threads {
		waited, err := t.schedstat.read()
		if err != nil {
			t.schedstat.close()
			delete(p.threads, tid)
			someEnded = true
			continue
		}
		p.waited += waited - min(waited, t.waited)
		t.waited = waited
	}
	if len(p.threads) > 0 {
		p.runQueue.Read(p.waited, someEnded)
	}
}

func (p *process) close() {
	for _, t := range p.threads {
		t.schedstat.close()
	}
}
