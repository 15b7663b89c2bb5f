package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/probes/calls"
	"github.com/dmbpf/dmbpf/probes/elffile"
	"github.com/dmbpf/dmbpf/trace"
)

var flagNames = []struct {
	flag trace.Flags
	name string
}{
	{trace.Part, "part"}, {trace.Failed, "failed"}, {trace.Unfinished, "unfinished"}, {trace.Async, "async"},
	{trace.Inferred, "inferred"}, {trace.Pinned, "pinned"}, {trace.Pageable, "pageable"},
}

// describe writes an event as the programs in testdata/gpu do. It leaves out what does not apply, and the default stream.
func (h *history) describe(e trace.Event, defaultStream uint64) string {
	number := func(n int64) string { return strings.Replace(strconv.FormatInt(n, 10), "-1", "?", 1) }
	words := []string{h.op(e)}
	add := func(applies bool, word string) {
		if applies {
			words = append(words, word)
		}
	}
	add(e.Role != trace.Call || e.Bytes != 0, e.Role.String()+" "+number(e.Bytes))
	add(e.Device != trace.None, "gpu="+number(int64(e.Device)))
	add(e.PeerDevice != trace.None, "from="+number(int64(e.PeerDevice)))
	add(e.Device != trace.None && e.Role != trace.Complete && e.Stream != defaultStream, fmt.Sprint("stream=", e.Stream))
	add(e.Peer != trace.None, "peer="+number(int64(e.Peer)))
	add(e.Within != 0, "within="+h.ops[e.Within].Name)
	for _, f := range flagNames {
		add(e.Flags.Has(f.flag), f.name)
	}
	return strings.Join(words, " ")
}

var versionSuffix = regexp.MustCompile(`_v\d`)

// checkEvents compares a process's events with those that it printed after the
// line "--", if any. Completions count only after the line "completions follow".
func (h *history) checkEvents(t *testing.T, printed string, defaultStream uint64, of func(trace.Event) bool) {
	t.Helper()
	if _, traced, late := strings.Cut(printed, "--\n"); late {
		printed = traced
	}
	events := slices.DeleteFunc(slices.Clone(h.events), func(e trace.Event) bool { return !of(e) })
	completions, previous := false, ""
	skipCompletions := func() {
		for !completions && len(events) > 0 && events[0].Role == trace.Complete {
			events = events[1:]
		}
	}
	for line := range strings.Lines(versionSuffix.ReplaceAllString(printed, "")) {
		skipCompletions()
		want := strings.TrimSpace(line)
		if want == "completions follow" {
			completions = true
			continue
		}
		if len(events) == 0 {
			t.Fatalf("no event for %q", want)
		}
		got := h.describe(events[0], defaultStream)
		if got != want {
			t.Errorf("after %q\n got: %s\nwant: %s", previous, got, want)
		}
		if strings.Fields(got)[0] != strings.Fields(want)[0] {
			t.FailNow()
		}
		events, previous = events[1:], want
	}
	if skipCompletions(); len(events) > 0 {
		t.Errorf("%d more events, from %s on", len(events), h.describe(events[0], defaultStream))
	}
}

func everyEvent(trace.Event) bool { return true }

// checkEveryRowIsCalled fails for each function that would be probed in a real library, and that none of the programs calls.
func checkEveryRowIsCalled(t *testing.T, api calls.API, library string, programs ...string) {
	t.Helper()
	handle, err := os.Open(library)
	must(t, err)
	defer handle.Close()
	file, err := elffile.Parse(handle, library)
	must(t, err)
	exported, called := testenv.Functions(t, library, true), map[uint64]bool{}
	for _, program := range programs {
		for name := range testenv.Functions(t, program, false) {
			called[exported[name]] = true
		}
	}
	functions := api.Inspect(file).Functions
	for _, function := range functions {
		if !called[function.Address] {
			t.Errorf("no test calls %s", file.FunctionName(function.Address))
		}
		delete(called, function.Address)
	}
	for name, address := range exported {
		if called[address] {
			t.Errorf("%s would not be probed in %s", name, library)
		}
	}
	t.Logf("%d functions of %s", len(functions), filepath.Base(library))
}

// holdUntilRecorded keeps a job alive until the recording has its event of op, so that its mappings could be read.
func holdUntilRecorded(tracer *process, dir, op string) {
	tracer.t.Helper()
	tracer.await(op+" in the recording", func() bool {
		return strings.Contains(dmbpf(tracer.t, dir, "report", "--json", recordingName).finished().stdout(), `"`+op+`"`)
	})
	must(tracer.t, os.WriteFile(filepath.Join(dir, "decoded"), nil, 0o644))
}

func (p *process) finished() *process {
	p.wait()
	return p
}
