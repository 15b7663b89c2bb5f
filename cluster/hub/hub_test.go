package hub

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/detail"
	"github.com/dmbpf/dmbpf/internal/synthetic"
	"github.com/dmbpf/dmbpf/trace"
)

var (
	key    = Key("a key that only these tests have")
	solver = synthetic.Job{Ranks: 4, Events: 12_000, SlowRank: 2, Delay: 8 * time.Millisecond}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func freeAddress(t *testing.T) Address {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	address, err := ParseAddress(listener.Addr().String())
	must(t, err)
	return address
}

// A running hub shows a summary and an index.
type running struct {
	*Hub
	summary *analyze.Summary
	index   *detail.Index
	// wait returns once the hub has ended by itself, and stop ends it.
	wait, stop func()
}

func run(t *testing.T, address Address, options Options) *running {
	options.Notify = t.Errorf
	h, err := Open(t.Context(), address, key, options)
	must(t, err)
	r := &running{Hub: h, summary: analyze.NewSummary(), index: detail.New(h.Start.UnixNano(), "", detail.Limits{})}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	done := make(chan error)
	go func() { done <- h.Run(ctx, r.summary.FindApart(), r.summary, r.index) }()
	r.wait = sync.OnceFunc(func() {
		must(t, <-done)
		must(t, h.Close())
	})
	r.stop = func() { cancel(); r.wait() }
	t.Cleanup(r.stop)
	return r
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting for ", what)
		}
	}
}

// dial starts senders whose history begins now.
func dial(t *testing.T, address Address, nodes []synthetic.Node, recordings ...string) (senders []*Sender, sinks []trace.Sink) {
	began := time.Now()
	for i, node := range nodes {
		options := SenderOptions{Info: node.Info(i), Now: func() int64 { return node.Time(synthetic.Start + int64(time.Since(began))) }, Notify: t.Logf}
		if options.Info.WallStart = began.Add(node.Ahead); len(recordings) > 0 {
			options.Recording = recordings[i]
		}
		s, err := Dial(address, key, options)
		must(t, err)
		senders, sinks = append(senders, s), append(sinks, s)
	}
	return senders, sinks
}

func closeAll(senders []*Sender) {
	for _, s := range senders {
		s.Close()
	}
}

func checkTotals(t *testing.T, got *analyze.Report) {
	t.Helper()
	whole := analyze.NewSummary()
	must(t, solver.Play(whole))
	want := whole.Report()
	sameCalls := slices.EqualFunc(got.Calls, want.Calls, func(a, b analyze.Call) bool {
		return a.Function == b.Function && a.Count == b.Count && a.Bytes == b.Bytes && a.Seconds == b.Seconds
	})
	if !slices.Equal(got.Pairs, want.Pairs) || !sameCalls || !got.Exact || got.Collectives[0].Name != want.Collectives[0].Name {
		t.Errorf("the hub has %+v and %+v\nthe job made %+v and %+v", got.Total, got.Pairs, want.Total, want.Pairs)
	}
}

func TestTheHubCountsWhatTheNodesSaw(t *testing.T) {
	t.Parallel()
	address, nodes := freeAddress(t), []synthetic.Node{{}, {Uptime: time.Hour, Ahead: 50 * time.Millisecond}}
	h := run(t, address, Options{Store: t.TempDir(), Nodes: len(nodes)})
	senders, sinks := dial(t, address, nodes)
	must(t, solver.Play(synthetic.Split(solver.Ranks, nodes, sinks)))
	closeAll(senders)
	h.wait()
	r := h.summary.Report()
	checkTotals(t, r)
	// A loaded machine widens the uncertainty, and may leave no wait that exceeds it.
	var doubt float64
	for _, n := range r.Nodes {
		miss := n.Clock.OffsetSeconds - map[string]float64{"node001": 0.05}[n.Name]
		if doubt += *n.Clock.MaxUncertaintySeconds; max(miss, -miss) > *n.Clock.MaxUncertaintySeconds || !n.Finished {
			t.Errorf("%+v", n)
		}
	}
	if doubt < 0.005 && len(r.Findings) == 0 || len(r.Findings) > 0 && *r.Findings[0].Rank != int32(solver.SlowRank) {
		t.Errorf("with clocks known to %g s, the findings are %+v", doubt, r.Findings)
	}
	must(t, h.index.Figures(t.Context(), analyze.Selection{}, func(f *detail.Figures, _ bool) error {
		if f.Total.Count != r.Total.Count || f.Total.Bytes != r.Total.Bytes {
			t.Errorf("the web views have %+v, and the report %+v", f.Total, r.Total)
		}
		return nil
	}))
}

func TestDetailIsFetchedAndASilentNodeTurnsStale(t *testing.T) {
	t.Parallel()
	address, nodes, dirs := freeAddress(t), make([]synthetic.Node, 2), []string{t.TempDir(), t.TempDir()}
	h := run(t, address, Options{Store: t.TempDir()})
	senders, sinks := dial(t, address, nodes, dirs...)
	defer closeAll(senders)
	var writers []*trace.Writer
	for i, dir := range dirs {
		writer, err := trace.Create(dir, senders[i].Info)
		must(t, err)
		writers, sinks[i] = append(writers, writer), analyze.Sinks{writer, sinks[i]}
	}
	must(t, solver.Play(synthetic.Split(solver.Ranks, nodes, sinks)))
	for _, writer := range writers {
		must(t, writer.Close())
	}
	eventually(t, "both nodes to be stale", func() bool { return len(h.index.Stale()) == 2 })
	if h.summary.Report().Exact {
		t.Error("the report is exact without the stale nodes' last events")
	}

	from := int64(h.summary.Report().Nodes[0].FromSeconds*1e9) + int64(300*time.Millisecond)
	view := detail.Viewport{From: from, To: from + int64(30*time.Millisecond), Columns: 1000, Lanes: 10}
	remote := detail.Remote{Index: h.index, Fetch: h.Fetch}
	var timeline *detail.Timeline
	eventually(t, "single calls", func() bool {
		must(t, remote.Timeline(t.Context(), view, func(answer *detail.Timeline, _ bool) error { timeline = answer; return nil }))
		return timeline.Grain == 0
	})
	// The view holds at least two steps, each of 14 calls a rank.
	if len(timeline.Spans) < 2*14*solver.Ranks || len(timeline.Arrows) == 0 {
		t.Errorf("the timeline has %d calls and %d arrows", len(timeline.Spans), len(timeline.Arrows))
	}
}

func TestWhatAFreshHubMissedIsCounted(t *testing.T) {
	t.Parallel()
	address, nodes, store := freeAddress(t), make([]synthetic.Node, 1), t.TempDir()
	first := run(t, address, Options{Store: store})
	senders, _ := dial(t, address, nodes)
	var all eventList
	must(t, solver.Play(analyze.Sinks{senders[0], &all}))
	eventually(t, "the first packets", func() bool { return first.summary.Report().Total.Count > 0 })
	first.stop()

	second := run(t, address, Options{Store: store, Fresh: true, Nodes: 1})
	eventually(t, "the hub to ask for the catalog", func() bool {
		senders[0].mutex.Lock()
		defer senders[0].mutex.Unlock()
		return senders[0].packer.wantsWhole
	})
	closeAll(senders)
	second.wait()
	r := second.summary.Report()
	if r.Exact || r.LostEvents == 0 || r.LostEvents >= int64(len(all)) || len(r.Pairs) == 0 {
		t.Errorf("of %d events, %d are counted as lost, and the pairs are %+v", len(all), r.LostEvents, r.Pairs)
	}
}

func TestOnlyTheKeyOpensTheHub(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	run(t, address, Options{Store: t.TempDir()})
	if conn, err := address.connect(Key("another key that is long enough")); err == nil {
		conn.Close()
		t.Error("another key connects")
	}
	if _, err := Open(t.Context(), address, key, Options{Store: t.TempDir()}); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("a second hub on the port got %v", err)
	}
}

func TestKeyFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "key")
	must(t, MakeKey(path))
	made, err := ReadKey(path, os.Getuid())
	must(t, err)
	must(t, MakeKey(path))
	if again, _ := ReadKey(path, os.Getuid()); !slices.Equal(made, again) {
		t.Error("the key was replaced")
	}
	if _, err := ReadKey(path, os.Getuid()+1); err == nil {
		t.Error("another user's key is read")
	}
	must(t, os.Chmod(path, 0o644))
	if _, err := ReadKey(path, os.Getuid()); err == nil || !strings.Contains(err.Error(), "chmod 600") {
		t.Errorf("a key that all can read got %v", err)
	}
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"login1": "login1:7447", "[::1]:9/": "[::1]:9", "nats://site/run-7": "nats://site:4222/run-7", "tls://site:1": "tls://site:1/job",
		"": "not a hub's address", "login1:0": "not a hub's address", "http://site": "not a hub's address",
		"nats://site/a.>": "letters, digits", "nats://me:hunter2@site": "--hub-key",
	} {
		address, err := ParseAddress(text)
		if err == nil && address.String() != want || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%q gives %v, %v; want %s", text, address, err, want)
		}
	}
}
