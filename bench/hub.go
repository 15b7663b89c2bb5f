package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/detail"
	"github.com/dmbpf/dmbpf/cluster/hub"
	"github.com/dmbpf/dmbpf/internal/synthetic"
	"github.com/dmbpf/dmbpf/trace"
)

var (
	hubNodes = flag.Int("hub-nodes", 512, "simulated nodes of 8 ranks that the hub follows")
	hubTime  = flag.Duration("hub-time", 20*time.Second, "for how long")
	hubStep  = flag.Duration("hub-step", 250*time.Millisecond, "about how long a step of 20 events a rank takes")
)

// hubSection measures how far a hub is behind simulated nodes. They use the real sender, each over a TLS
// connection of its own on loopback, and share this process and its cores with the hub and its views.
func hubSection(dir string) error {
	const ranksPerNode, eventsPerStep, slowRank = 8, 20, 5
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	address, err := hub.ParseAddress(listener.Addr().String())
	if err := errors.Join(err, listener.Close()); err != nil {
		return err
	}
	key := hub.Key(rand.Text())
	h, err := hub.Open(context.Background(), address, key, hub.Options{Store: dir, Nodes: *hubNodes, Notify: log.Printf})
	if err != nil {
		return err
	}
	defer h.Close()
	summary, watch := analyze.NewSummary(), &lagWatch{}
	var following errgroup.Group
	following.Go(func() error {
		return h.Run(context.Background(), summary.FindApart(), summary, detail.New(h.Start.UnixNano(), "", detail.Limits{}), watch)
	})

	// The job begins once all have had the time to connect.
	began := time.Now().Add(time.Second + time.Duration(*hubNodes)*4*time.Millisecond)
	now := func() int64 { return synthetic.Start + int64(time.Since(began)) }
	nodes, senders, sinks := make([]synthetic.Node, *hubNodes), make([]*hub.Sender, *hubNodes), make([]trace.Sink, *hubNodes)
	for i := range nodes {
		options := hub.SenderOptions{Info: nodes[i].Info(i), Now: now, Notify: log.Printf}
		options.Info.WallStart = began
		if senders[i], err = hub.Dial(address, key, options); err != nil {
			return err
		}
		sinks[i] = senders[i]
	}
	ranks, whole := ranksPerNode**hubNodes, &pacer{now: now}
	job := synthetic.Job{Ranks: ranks, Events: int64(ranks*eventsPerStep) * int64(*hubTime / *hubStep), SlowRank: slowRank, Delay: *hubStep}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go redraw(ctx, summary)
	if err := job.Play(analyze.Sinks{whole, synthetic.Split(ranks, nodes, sinks)}); err != nil {
		return err
	}
	var closing sync.WaitGroup
	for _, s := range senders {
		closing.Go(s.Close)
	}
	closing.Wait()
	if err := following.Wait(); err != nil {
		return err
	}
	if got := summary.Report().Total.Count; got != whole.calls || len(watch.lags) == 0 {
		return fmt.Errorf("the hub counted %d calls of %d", got, whole.calls)
	}

	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		return err
	}
	slices.Sort(watch.lags)
	t := table{title: "dmbpf hub: how far the hindmost node's totals are behind", columns: []string{
		"nodes", "ranks", "events a second", "median s", "worst s", "sums a second", "cores, with the nodes", "peak MB",
	}}
	seconds := time.Since(began).Seconds()
	t.add(strconv.Itoa(*hubNodes), strconv.Itoa(ranks), fmt.Sprintf("%.0f", float64(job.Events)/hubTime.Seconds()),
		fmt.Sprintf("%.2f", watch.lags[len(watch.lags)/2].Seconds()), fmt.Sprintf("%.2f", slices.Max(watch.lags).Seconds()),
		fmt.Sprintf("%.0f", float64(watch.sums)/seconds), fmt.Sprintf("%.2f", float64(usage.Utime.Nano()+usage.Stime.Nano())/1e9/seconds),
		strconv.FormatInt(usage.Maxrss<<10/1e6, 10))
	t.print()
	return nil
}

// redraw loads the summary as a live screen does.
func redraw(ctx context.Context, summary *analyze.Summary) {
	for monitor := analyze.NewMonitor(summary); ctx.Err() == nil; time.Sleep(time.Second) {
		monitor.Pulse()
	}
}

// A pacer holds each batch back until its time has come, and counts the calls.
type pacer struct {
	now   func() int64
	calls int64
}

func (p *pacer) Add(batch *trace.Batch) error {
	time.Sleep(time.Duration(batch.Until - p.now()))
	for i := range batch.Events {
		if !batch.Events[i].Flags.Has(trace.Part) {
			p.calls++
		}
	}
	return nil
}

// A lagWatch is a view that notes how old the hindmost node's figures are, until the first node finishes.
type lagWatch struct {
	lags []time.Duration
	sums int
}

func (*lagWatch) Add(*trace.Batch) error                 { return nil }
func (w *lagWatch) AddSums(_, _ int64, sums []trace.Sum) { w.sums += len(sums) }

func (w *lagWatch) SetNodes(nodes []trace.Node) {
	if !slices.ContainsFunc(nodes, func(n trace.Node) bool { return n.Finished }) {
		hindmost := slices.MinFunc(nodes, func(a, b trace.Node) int { return int(a.End - b.End) })
		w.lags = append(w.lags, time.Since(time.Unix(0, hindmost.End)))
	}
}
