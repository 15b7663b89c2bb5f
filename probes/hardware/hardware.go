// Package hardware samples the node: its traced processes, network ports, energy counters and GPUs.
package hardware

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/probes/hardware/meters"
	"github.com/dmbpf/dmbpf/probes/hardware/nvidia"
	"github.com/dmbpf/dmbpf/trace"
)

// lastReadingWait is how long a driver gets to answer once the trace has ended.
const lastReadingWait = 200 * time.Millisecond

// A sampler reads one kind of meter.
type sampler interface {
	sample()
	close()
}

type source struct {
	board *meters.Board
	// host samplers only ask the kernel. The others ask a device, which can take any time.
	host       []sampler
	background sync.WaitGroup
	stop       context.CancelFunc
}

// Open starts to sample. processes returns the traced processes that are alive,
// and is called from several goroutines.
func Open(processes func() []trace.Process, notify probes.Notify) (probes.Source, error) {
	return open("/", processes, notify)
}

// open finds proc and sys under root.
func open(root string, processes func() []trace.Process, notify probes.Notify) (probes.Source, error) {
	procPath, sys, board := filepath.Join(root, "proc"), filepath.Join(root, "sys"), &meters.Board{}
	proc, err := procfs.NewFS(procPath)
	if err != nil {
		return nil, err
	}
	node := newTopology(sys, board)
	interfaces, err := openInterfaces(procPath, board, node)
	if err != nil {
		return nil, err
	}
	s := &source{board: board, host: []sampler{
		newProcessSampler(proc, procPath, board, processes),
		interfaces,
		raplCounters(sys, board, notify),
	}}
	for _, sampler := range s.host {
		sampler.sample()
	}

	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.background.Go(func() {
		if ports := rdmaCounters(sys, board, node, notify); len(ports) > 0 {
			ports.sample()
			_ = sampleUntilDone(ctx, []sampler{ports}, func() error { return nil })
		}
	})
	s.background.Go(func() {
		nvidia.Sample(ctx, nvidia.Node{Board: board, Place: node.place, Processes: processes, Notify: notify})
	})
	return s, nil
}

func (s *source) Run(ctx context.Context, out trace.Sink) error {
	flush := func() error { return s.board.Flush(out) }
	err := sampleUntilDone(ctx, s.host, flush)
	s.stop()
	if err != nil {
		return err
	}
	stopped := make(chan struct{})
	go func() {
		s.background.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(lastReadingWait):
	}
	return flush()
}

// sampleUntilDone calls then after each round. It ends with one more reading, and closes the samplers.
func sampleUntilDone(ctx context.Context, samplers []sampler, then func() error) (err error) {
	paces := make([]meters.Pace, len(samplers))
	for err == nil && probes.SleepToNext(ctx, meters.Period) {
		for i, sampler := range samplers {
			paces[i].Do(meters.Period, sampler.sample)
		}
		err = then()
	}
	for _, sampler := range samplers {
		sampler.sample()
		sampler.close()
	}
	return err
}
