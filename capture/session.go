// Package capture puts the sources and the correlator together into one trace.
package capture

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/correlate"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/probes/calls"
	"github.com/dmbpf/dmbpf/probes/cuda"
	"github.com/dmbpf/dmbpf/probes/follow"
	"github.com/dmbpf/dmbpf/probes/hardware"
	"github.com/dmbpf/dmbpf/probes/mpi"
	"github.com/dmbpf/dmbpf/probes/nccl"
	"github.com/dmbpf/dmbpf/probes/net"
	"github.com/dmbpf/dmbpf/probes/region"
	"github.com/dmbpf/dmbpf/trace"
)

// Kinds names what can be traced.
var Kinds = []string{"mpi", "cuda", "nccl", "net", "hardware"}

// Options say what to trace.
type Options struct {
	// Only lists some of [Kinds]; empty means all.
	Only []string
	// Budget is the share of each thread's time that probes may take, or 0 for no limit.
	Budget float64
	// Regions names functions whose calls label the events inside them.
	Regions []region.Spec
	Notify  probes.Notify
	// Sampled, if set, picks the processes that get hardware samples.
	Sampled func(trace.ProcessID) bool
	// Unmatched leaves the matching of messages to those who read the history.
	Unmatched bool
}

func (o Options) wants(kind string) bool { return len(o.Only) == 0 || slices.Contains(o.Only, kind) }

func (o Options) apis() []calls.API {
	gpu := &cuda.API{GraphsOnly: !o.wants("cuda")}
	apis := slices.DeleteFunc([]calls.API{&mpi.API{}, gpu, &nccl.API{CUDA: gpu}}, func(api calls.API) bool { return !o.wants(api.Name()) })
	if gpu.GraphsOnly && o.wants("nccl") {
		apis = append(apis, gpu)
	}
	return apis
}

// A Session is one trace. Give it processes with Attach or Launch, Run it, and Close it.
type Session struct {
	options  Options
	follower *follow.Follower
	// tracer is nil where no API is wanted.
	tracer  *calls.Tracer
	regions *region.API
	sources map[string]probes.Source
}

// Open loads the sources into the kernel.
func Open(options Options) (_ *Session, err error) {
	if err := Preflight(); err != nil {
		return nil, err
	}
	s := &Session{options: options, regions: region.New(options.Regions)}
	if s.follower, err = follow.Open(options.Notify); err != nil {
		return nil, err
	}
	s.sources = map[string]probes.Source{"processes": s.follower}
	if apis := options.apis(); len(apis) > 0 {
		if s.tracer, err = calls.Open(append(apis, s.regions), options.Budget, s.follower.Shared(), s.follower, options.Notify); err != nil {
			s.follower.Close()
			return nil, err
		}
		if err := s.follower.Watch(s.tracer, options.Budget); err != nil {
			s.Close()
			return nil, err
		}
		s.sources["calls"] = s.tracer
	}
	s.openOptional("net", func() (probes.Source, error) { return net.Open(s.follower.Shared()) })
	s.openOptional("hardware", func() (probes.Source, error) { return hardware.Open(s.sampledProcesses, options.Notify) })
	return s, nil
}

func (s *Session) sampledProcesses() []trace.Process {
	return slices.DeleteFunc(s.follower.Processes(), func(p trace.Process) bool { return s.options.Sampled != nil && !s.options.Sampled(p.ID) })
}

// Follower is for following a whole node.
func (s *Session) Follower() *follow.Follower { return s.follower }

// openOptional goes on without a source that this node does not offer.
func (s *Session) openOptional(kind string, open func() (probes.Source, error)) {
	if !s.options.wants(kind) {
		return
	}
	source, err := open()
	if err != nil {
		s.options.Notify("going on without %s: %v", kind, err)
		return
	}
	s.sources[kind] = source
}

// Attach traces running processes and their descendants.
func (s *Session) Attach(pids []int) error { return s.follower.Attach(pids) }

// Launch starts a command, and traces it and its descendants from their first instruction.
func (s *Session) Launch(command *exec.Cmd) error {
	if err := s.follower.FollowChildren(); err != nil {
		return err
	}
	return errors.Join(command.Start(), s.follower.IgnoreNewChildren())
}

// Finished is closed once every traced process has exited.
func (s *Session) Finished() <-chan struct{} { return s.follower.Finished() }

// MissingLibraries names the kinds of library that were looked for, if none has been found.
func (s *Session) MissingLibraries() string {
	if s.tracer == nil || s.tracer.FoundLibrary() {
		return ""
	}
	var names []string
	for _, api := range s.options.apis() {
		if s.options.wants(api.Name()) {
			names = append(names, strings.ToUpper(api.Name()))
		}
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " or " + names[last]
	}
	return names[0]
}

// Run hands the history to out until ctx ends.
func (s *Session) Run(ctx context.Context, out trace.Sink) error {
	raisePriority()
	defer s.regions.NoteUnfound(s.options.Notify)
	correlator := correlate.New(out)
	if s.options.Unmatched {
		correlator = correlate.NewUnmatched(out)
	}
	inputs := map[string]trace.Sink{}
	for name := range s.sources {
		inputs[name] = correlator.Input(name)
	}
	group, ctx := errgroup.WithContext(ctx)
	for name, source := range s.sources {
		group.Go(func() error { return source.Run(ctx, inputs[name]) })
	}
	return errors.Join(group.Wait(), correlator.Close())
}

// raisePriority lets the tracer keep up, and shed probes in time, while ranks spin on every core.
// It takes no more time for that. Without the right to, it runs as it is.
func raisePriority() {
	const niceness = -15
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		_ = unix.Setpriority(unix.PRIO_PROCESS, id, niceness)
		// While any thread is in a system call, Go's runtime polls every 20 µs. Slack cuts an idle tracer's CPU time in half.
		_ = os.WriteFile("/proc/"+thread.Name()+"/timerslack_ns", []byte("1000000"), 0)
	}
}

// Close removes what is left of the probes.
func (s *Session) Close() {
	if s.tracer != nil {
		s.tracer.Close()
	}
	s.follower.Close()
}
