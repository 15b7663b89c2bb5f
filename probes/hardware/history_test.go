package hardware

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/trace"
)

// A history runs the source and keeps what it says. A series is named "component/meter", or "/meter" for a process.
type history struct {
	t    *testing.T
	stop func()

	mutex      sync.Mutex
	until      int64
	names      []string
	series     map[string][]trace.Sample
	components map[string]trace.Component
	links      []string
	notes      []string
}

func start(t *testing.T, root string, processes ...trace.Process) *history {
	t.Helper()
	h := &history{t: t, series: map[string][]trace.Sample{}, components: map[string]trace.Component{}}
	source, err := open(root, func() []trace.Process { return processes }, func(format string, args ...any) {
		h.mutex.Lock()
		defer h.mutex.Unlock()
		h.notes = append(h.notes, fmt.Sprintf(format, args...))
	})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- source.Run(ctx, h) }()
	h.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(h.stop)
	return h
}

func (h *history) Add(batch *trace.Batch) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, component := range batch.Components {
		h.components[component.ID] = component
	}
	for _, link := range batch.Links {
		h.links = append(h.links, link.From+" "+link.Kind+" "+link.To)
	}
	for _, meter := range batch.Meters {
		h.names = append(h.names, meter.Component+"/"+meter.Name)
		if _, known := h.components[meter.Component]; int(meter.ID) != len(h.names) || !known && meter.Component != "" {
			h.t.Errorf("meter %+v is out of order, or of an unknown component", meter)
		}
	}
	for _, sample := range batch.Samples {
		name := h.names[sample.Meter-1]
		if earlier := h.series[name]; sample.End < h.until || len(earlier) > 0 && earlier[len(earlier)-1].End != sample.Start {
			h.t.Errorf("%s: sample %+v is late, or does not start where the last ended", name, sample)
		}
		h.series[name] = append(h.series[name], sample)
	}
	h.until = batch.Until
	return nil
}

func (h *history) await(what string, isDone func() bool) {
	h.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		h.mutex.Lock()
		done := isDone()
		h.mutex.Unlock()
		if done {
			return
		}
		if time.Now().After(deadline) {
			h.t.Fatalf("still waiting for %s", what)
		}
	}
}

// awaitSamples returns once each series has a sample that was begun after the call.
func (h *history) awaitSamples(names ...string) {
	h.t.Helper()
	now := probes.Now()
	for _, name := range names {
		h.await(name, func() bool {
			return slices.ContainsFunc(h.series[name], func(s trace.Sample) bool { return s.Start > now })
		})
	}
}

func (h *history) notesWith(text string) []string {
	return slices.DeleteFunc(slices.Clone(h.notes), func(note string) bool { return !strings.Contains(note, text) })
}

func (h *history) total(name string) (sum float64, atLeast bool) {
	for _, sample := range h.series[name] {
		sum, atLeast = sum+sample.Value, atLeast || sample.AtLeast
	}
	return sum, atLeast
}

func (h *history) wantTotals(totals map[string]float64) {
	h.t.Helper()
	for name, want := range totals {
		if got, _ := h.total(name); len(h.series[name]) == 0 || got < want*(1-1e-12) || got > want*(1+1e-12) {
			h.t.Errorf("%s totals %v in %d samples, want %v", name, got, len(h.series[name]), want)
		}
	}
}

func (h *history) wantLevels(levels map[string]float64) {
	h.t.Helper()
	for name, want := range levels {
		if samples := h.series[name]; len(samples) == 0 || samples[len(samples)-1].Value != want {
			h.t.Errorf("%s is %v, want it to end at %v", name, samples, want)
		}
	}
}

func (h *history) wantLinks(links ...string) {
	h.t.Helper()
	for _, link := range links {
		if !slices.Contains(h.links, link) {
			h.t.Errorf("no link %q among %q", link, h.links)
		}
	}
}
