package analyze_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

func describeTree(tree analyze.CallTree) (lines []string) {
	for i, node := range tree {
		var names []string
		for _, step := range tree.PathTo(i) {
			if names = append(names, step.Label()); step.CalledAt != nil {
				names = append(names, fmt.Sprint("@", step.CalledAt.Line))
			}
		}
		lines = append(lines, fmt.Sprintf("%s: %d B, %d attributed", strings.Join(names, " "), node.Bytes, node.Attributed))
	}
	return lines
}

func TestTreeOfEachGrain(t *testing.T) {
	from := func(path trace.PathID, site trace.SiteID, bytes int64) trace.Event {
		e := send(1000, bytes)
		e.Path, e.Site, e.Duration = path, site, bytes
		return e
	}
	batch := twoRanks(from(3, 3, 8), from(4, 3, 4), from(5, 3, 2), from(0, 0, 1))
	batch.Sites = []trace.Site{
		{ID: 1, File: "/bin/app", Function: "main", Line: 1}, {ID: 2, File: "/bin/app", Function: "main", Line: 2},
		{ID: 3, File: "/lib/halo.so", Function: "swap", Line: 3},
	}
	batch.Paths = []trace.Path{
		{ID: 1, Site: 1}, {ID: 2, Site: 2}, {ID: 3, Caller: 1, Site: 3}, {ID: 4, Caller: 2, Site: 3, Observed: true}, {ID: 5, Site: 3, Cut: true},
	}
	summary := analyze.NewSummary()
	_ = summary.Add(batch)
	for grain, want := range map[analyze.Grain]string{
		analyze.BySite: `main: 12 B, 1 attributed
main swap @1: 8 B, 1 attributed
main swap @1 MPI_Send @3: 8 B, 1 attributed
main swap @2: 4 B, 0 attributed
main swap @2 MPI_Send @3: 4 B, 0 attributed
(unknown): 3 B, 0 attributed
(unknown) swap: 2 B, 0 attributed
(unknown) swap MPI_Send @3: 2 B, 0 attributed
(unknown) MPI_Send: 1 B, 0 attributed`,
		analyze.ByFunction: "main: 12 B, 1 attributed\nmain swap: 12 B, 1 attributed\nmain swap MPI_Send: 12 B, 1 attributed\n(unknown): 3 B",
		analyze.ByModule:   "app: 12 B, 1 attributed\napp halo.so: 12 B, 1 attributed\napp halo.so MPI_Send: 12 B, 1 attributed\n(unknown): 3 B",
	} {
		if got := strings.Join(describeTree(summary.CallTree(grain)), "\n"); !strings.HasPrefix(got, want) {
			t.Errorf("grain %d:\n%s\nwant:\n%s", grain, got, want)
		}
	}
}

// Even callers that form a loop, as in a damaged recording, leave a tree that adds up.
func TestTreeAddsUpToTheTotal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		batch := drawHistory(t)
		batch.Sites = nil
		for id := range trace.SiteID(4) {
			batch.Sites = append(batch.Sites, trace.Site{ID: id + 1, File: pick(t, "/a", "/b"), Offset: uint64(id), Function: pick(t, "", "f", "g")})
		}
		for id := range trace.PathID(6) {
			batch.Paths = append(batch.Paths, trace.Path{
				ID: id + 1, Caller: pick[trace.PathID](t, 0, 1, 2, 3, 9), Site: pick[trace.SiteID](t, 1, 2, 3, 4), Cut: pick(t, false, true),
			})
		}
		for i := range batch.Events {
			batch.Events[i].Path = pick[trace.PathID](t, 0, 1, 3, 4, 5, 6, 9)
		}
		summary := analyze.NewSummaryOf(drawSelection(t))
		_ = summary.Add(batch)
		total, tree := summary.Report().Total, summary.CallTree(pick(t, analyze.BySite, analyze.ByFunction, analyze.ByModule))
		under := map[int][2]int64{}
		for i, node := range slices.Backward(tree) {
			if figures := [2]int64{node.Count, node.Bytes}; node.Parent >= i || !node.IsCall() && under[i] != figures {
				t.Fatalf("node %d is %+v, above %v", i, node, under[i])
			}
			under[node.Parent] = [2]int64{under[node.Parent][0] + node.Count, under[node.Parent][1] + node.Bytes}
		}
		if under[-1] != [2]int64{total.Count, total.Bytes} {
			t.Fatalf("the roots have %v of %+v", under[-1], total)
		}
	})
}
