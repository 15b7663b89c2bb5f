package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/dmbpf/dmbpf/trace"
)

// faults keeps one example of each kind, because one mistake in a tracer spoils thousands of rows.
type faults map[string][]string

func (f faults) add(kind, format string, args ...any) {
	f[kind] = append(f[kind], fmt.Sprintf(format, args...))
}

func (f faults) report(t *testing.T) {
	t.Helper()
	const most = 30
	kinds := slices.Sorted(maps.Keys(f))
	for i, kind := range kinds {
		if i == most {
			t.Errorf("and %d more kinds of fault", len(kinds)-most)
			break
		}
		t.Errorf("%s (%d times): %s", kind, len(f[kind]), slices.Min(f[kind]))
	}
}

func (job truthJob) checkReport(t *testing.T, want truth, got report) {
	t.Helper()
	found, unreported, allKnown := faults{}, maps.Clone(want.calls), true
	for _, call := range got.Calls {
		if call.API != "mpi" {
			continue
		}
		if call.Rank == nil {
			found.add("no rank", "pid %d calls %s", call.PID, call.Op)
			continue
		}
		key := rankOp{*call.Rank, call.Op}
		stated, isStated := want.calls[key]
		delete(unreported, key)
		reported := tally{call.Count, call.Errors, call.Bytes}
		unknown := call.UnknownBytes > 0 && job.mayBeUnknown(call.Op)
		allKnown = allKnown && !job.mayBeUnknown(call.Op)
		if unknown {
			stated.bytes = min(stated.bytes, reported.bytes)
		}
		switch {
		case !isStated && call.Bytes != 0:
			found.add(call.Op+" was not called", "rank %d has %+v", key.rank, reported)
		case isStated && reported != stated:
			found.add(call.Op+" in the report", "rank %d has %+v and %d unknown, want %+v", key.rank, reported, call.UnknownBytes, stated)
		case call.Exact == unknown:
			found.add(call.Op+" in the report", "rank %d has exact=%v with %d unknown", key.rank, call.Exact, call.UnknownBytes)
		}
	}
	for key, stated := range unreported {
		found.add(key.op+" is not in the report", "rank %d, want %+v", key.rank, stated)
	}
	found.report(t)

	if !job.mayBeUnknown("MPI_Send") && !maps.Equal(got.mpiVolumes(), want.volumes()) {
		t.Errorf("pairs:\n got %v\nwant %v", got.mpiVolumes(), want.volumes())
	}
	if got.LostEvents != 0 || allKnown && !got.Exact {
		t.Errorf("the report has exact=%v and %d lost events", got.Exact, got.LostEvents)
	}
}

// isMessage reports whether an event is one end of a message.
func isMessage(e trace.Event) bool {
	return (e.Role == trace.Send || e.Role == trace.Receive) && e.Peer != trace.None && !e.Flags.Has(trace.Failed)
}

func transferOf(e trace.Event) transfer {
	switch e.Role {
	case trace.Send, trace.Receive:
		return transfer{e.Role.String(), e.Peer, e.Tag, e.Bytes}
	case trace.Put, trace.Get:
		return transfer{e.Role.String(), e.Peer, 0, e.Bytes}
	case trace.Collective:
		return transfer{"other", max(e.Peer, 0), 0, e.Bytes}
	}
	return transfer{role: "other", bytes: e.Bytes}
}

// couldBe reports whether a recorded transfer agrees with a stated one wherever it is known.
func (got transfer) couldBe(stated transfer) bool {
	agrees := func(got, stated int64) bool { return got == stated || got == trace.Unknown }
	return got.role == stated.role && agrees(int64(got.peer), int64(stated.peer)) &&
		agrees(int64(got.tag), int64(stated.tag)) && agrees(got.bytes, stated.bytes)
}

// checkTransfers pairs each stated transfer with a row of the history.
func (job truthJob) checkTransfers(t *testing.T, want truth, h *history) {
	t.Helper()
	recorded := map[rankOp][]transfer{}
	for _, e := range h.events {
		if key := (rankOp{h.rank(e), h.op(e)}); h.ops[e.Op].API == "mpi" && (isMessage(e) || e.Bytes != 0) {
			recorded[key] = append(recorded[key], transferOf(e))
		}
	}
	found := faults{}
	for key := range want.calls {
		got := recorded[key]
		var missing []statedTransfer
		for _, stated := range want.transfers[key] {
			if i := slices.Index(got, stated.transfer); i >= 0 {
				got = slices.Delete(got, i, i+1)
			} else {
				missing = append(missing, stated)
			}
		}
		if job.mayBeUnknown(key.op) {
			for _, row := range got {
				if !slices.ContainsFunc(missing, func(s statedTransfer) bool { return row.couldBe(s.transfer) }) {
					found.add(key.op+" has a wrong row", "rank %d has %+v", key.rank, row)
				}
			}
			continue
		}
		// A call such as MPI_Get_accumulate may be one row or two, and the report has checked their sum.
		if strings.Contains(key.op, "et_accumulate") || key.op == "MPI_Fetch_and_op" || key.op == "MPI_Compare_and_swap" {
			continue
		}
		for _, stated := range missing {
			found.add(key.op+" at "+stated.source, "rank %d lacks %+v, and has instead %+v", key.rank, stated.transfer, got[:min(len(got), 3)])
		}
		if len(got) > len(missing) {
			found.add(key.op+" has too many rows", "rank %d has %+v", key.rank, got[:min(len(got), 3)])
		}
	}
	found.report(t)
}

func checkCallers(t *testing.T, want truth, h *history) {
	t.Helper()
	got := map[rankOp]map[string]int{}
	for _, e := range h.events {
		if !e.Flags.Has(trace.Part) {
			// __func__ has neither the scope nor the parameters.
			function, _, _ := strings.Cut(h.sites[e.Site].Function, "(")
			count(got, rankOp{h.rank(e), h.op(e)}, function[strings.LastIndex(function, ":")+1:])
		}
	}
	found := faults{}
	for key, callers := range want.callers {
		if !maps.Equal(got[key], callers) {
			found.add("call sites", "%+v has %v, want %v", key, got[key], callers)
		}
	}
	found.report(t)
}
