package e2e

import (
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
)

func TestDocumentedQueriesAgreeWithTheReport(t *testing.T) {
	duckdb := filepath.Join(testenv.Conda(t, "duckdb"), "bin", "duckdb")
	queries := regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(readFile(t, "../docs/recording.md"), -1)
	dir := ringJob(t, testenv.OpenMPI4).run(t)

	// Each answer is filed under its header line.
	answers := map[string][]string{}
	for _, query := range queries {
		printed := start(t, filepath.Join(dir, recordingName), duckdb, "-list", "-separator", " ", "-nullvalue", "0", "-c", query[1])
		lines := strings.Split(strings.TrimSpace(printed.succeeds().stdout()), "\n")
		if len(lines) < 2 {
			t.Errorf("no rows from %s", query[1])
		}
		answers[lines[0]] = lines[1:]
	}
	want := readReport(t, dir)

	calls := map[rankOp]reportCall{}
	for _, line := range answers["rank op calls bytes seconds"] {
		var key rankOp
		var call reportCall
		_, err := fmt.Sscan(line, &key.rank, &key.op, &call.Count, &call.Bytes, &call.Seconds)
		must(t, err)
		calls[key] = call
	}
	if len(calls) != len(want.Calls) {
		t.Errorf("DuckDB has %d rows of calls and the report %d", len(calls), len(want.Calls))
	}
	for _, call := range want.Calls {
		if call.Rank == nil {
			t.Fatalf("%+v has no rank", call)
		}
		got := calls[rankOp{*call.Rank, call.Op}]
		if got.Count != call.Count || got.Bytes != call.Bytes || math.Abs(got.Seconds-call.Seconds) > 1e-9 {
			t.Errorf("DuckDB has %+v and the report %+v", got, call)
		}
	}

	volumes := map[route]volume{}
	for _, line := range answers["sender receiver messages bytes"] {
		var r route
		var v volume
		_, err := fmt.Sscan(line, &r.from, &r.to, &v.messages, &v.bytes)
		must(t, err)
		volumes[r] = v
	}
	if !maps.Equal(volumes, want.mpiVolumes()) {
		t.Errorf("DuckDB has the pairs %v and the report %v", volumes, want.mpiVolumes())
	}
}
