package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
)

// A truthJob is a program that states what it does. Each rank builds its
// objects, makes the file waiting.RANK, waits for the file "go", and then
// communicates. It writes these lines to truth.RANK:
//
//	call OP FAILED CALLER             one call; CALLER is - where no call site is expected
//	ROLE OP PEER TAG BYTES SOURCE     one transfer: send, receive, put, get or other
//	gate                              what follows came after the wait
type truthJob struct {
	ranks   int
	command []string
	// unknowable lists the ops whose transfers may be marked unknown. They must still never be wrong.
	unknowable []string
	// unknowableLate adds to them after a late attach, when no send can be proved to be a receive's.
	unknowableLate []string
	// atGate, if set, runs while the ranks wait, before any attach.
	atGate func()
}

type rankOp struct {
	rank int32
	op   string
}

type tally struct{ count, errors, bytes int64 }

type transfer struct {
	role      string
	peer, tag int32
	bytes     int64
}

type statedTransfer struct {
	transfer
	source string
}

type truth struct {
	calls     map[rankOp]tally
	callers   map[rankOp]map[string]int
	transfers map[rankOp][]statedTransfer
}

// inBothModes checks the job under `run` and attached late.
func (job truthJob) inBothModes(t *testing.T) {
	t.Run("run", func(t *testing.T) { job.run(t) })
	t.Run("attach", func(t *testing.T) { job.attach(t, func(*process) {}) })
}

// run checks the job under `run`, and returns the folder that holds its recording.
func (job truthJob) run(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	// The ranks do not wait, which leaves a slow tracer no time to catch up.
	release(t, dir)
	tracer := runTraced(t, dir, job.command, "--exact").succeeds()
	job.check(t, dir, tracer, true)
	return dir
}

// attach checks the job attached late. It calls inspect with the tracer before it releases the ranks.
func (job truthJob) attach(t *testing.T, inspect func(tracer *process)) {
	t.Helper()
	dir := t.TempDir()
	job.unknowable = slices.Concat(job.unknowable, job.unknowableLate)
	launcher := job.startUpToGate(t, dir)
	if job.atGate != nil {
		job.atGate()
	}
	tracer := attachTo(t, dir, launcher, "--exact")
	inspect(tracer)
	release(t, dir)
	launcher.succeeds()
	job.check(t, dir, tracer.succeeds(), false)
}

func (job truthJob) startUpToGate(t *testing.T, dir string) *process {
	t.Helper()
	testenv.Root(t)
	launcher := start(t, dir, job.command...)
	for rank := range job.ranks {
		launcher.awaitFile(filepath.Join(dir, fmt.Sprint("waiting.", rank)))
	}
	return launcher
}

func release(t *testing.T, dir string) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(dir, "go"), nil, 0o644))
}

func (job truthJob) mayBeUnknown(op string) bool { return slices.Contains(job.unknowable, op) }

func (job truthJob) check(t *testing.T, dir string, tracer *process, fromStart bool) {
	t.Helper()
	want := readTruth(t, dir, job.ranks, fromStart)
	got := readReport(t, dir)
	if len(got.Calls) == 0 {
		tracer.fatalf("no call was recorded")
	}
	job.checkReport(t, want, got)
	h := readHistory(t, dir)
	job.checkTransfers(t, want, h)
	checkCallers(t, want, h)
	job.checkMatches(t, h)
	checkCommunicators(t, h)
	if t.Failed() {
		for line := range strings.Lines(tracer.stderr()) {
			if strings.HasPrefix(line, "dmbpf:") {
				t.Log(strings.TrimSpace(line))
			}
		}
	}
}

func readTruth(t *testing.T, dir string, ranks int, fromStart bool) truth {
	t.Helper()
	want := truth{map[rankOp]tally{}, map[rankOp]map[string]int{}, map[rankOp][]statedTransfer{}}
	for rank := range int32(ranks) {
		before, lines, _ := strings.Cut(readFile(t, filepath.Join(dir, fmt.Sprint("truth.", rank))), "gate\n")
		if lines == "" {
			t.Fatalf("rank %d stated nothing", rank)
		}
		if fromStart {
			lines = before + lines
		}
		for line := range strings.Lines(lines) {
			if err := want.add(rank, line); err != nil {
				t.Fatalf("truth of rank %d: %q: %v", rank, line, err)
			}
		}
	}
	return want
}

func (want truth) add(rank int32, line string) (err error) {
	key := rankOp{rank: rank}
	var added tally
	if call, ok := strings.CutPrefix(line, "call "); ok {
		var caller string
		_, err = fmt.Sscan(call, &key.op, &added.errors, &caller)
		added.count = 1
		if caller != "-" {
			count(want.callers, key, caller)
		}
	} else {
		var s statedTransfer
		_, err = fmt.Sscan(line, &s.role, &key.op, &s.peer, &s.tag, &s.bytes, &s.source)
		added.bytes = s.bytes
		if s.role != "other" || s.bytes > 0 {
			want.transfers[key] = append(want.transfers[key], s)
		}
	}
	sum := want.calls[key]
	want.calls[key] = tally{sum.count + added.count, sum.errors + added.errors, sum.bytes + added.bytes}
	return err
}

func (want truth) volumes() map[route]volume {
	volumes := map[route]volume{}
	for key, transfers := range want.transfers {
		for _, s := range transfers {
			if r := (route{key.rank, s.peer}); s.role == "send" {
				volumes[r] = volume{volumes[r].messages + 1, volumes[r].bytes + s.bytes}
			}
		}
	}
	return volumes
}

func count[K, V comparable](counts map[K]map[V]int, key K, value V) {
	if counts[key] == nil {
		counts[key] = map[V]int{}
	}
	counts[key][value]++
}
