package export

import (
	"bytes"
	"encoding/csv"
	"maps"
	"math"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/internal/synthetic"
	"github.com/dmbpf/dmbpf/trace"
)

func readCSV(t failer, data []byte) (rows []map[string]string) {
	t.Helper()
	lines, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
	check(t, err)
	for _, line := range lines[1:] {
		row := map[string]string{}
		for i, name := range lines[0] {
			row[name] = line[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func TestEventsAddUpToTheReportOfAnySelection(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from := rapid.Int64Range(0, 7000).Draw(t, "from")
		selection := analyze.Selection{
			From: from, To: from + rapid.Int64Range(1, 9000).Draw(t, "length"),
			Ranks:   rapid.SliceOfN(rapid.Int32Range(0, 2), 0, 2).Draw(t, "ranks"),
			Ops:     rapid.SliceOfN(rapid.SampledFrom([]string{"mpi_send", "MPI_Irecv", "cuMemAlloc"}), 0, 2).Draw(t, "ops"),
			Regions: rapid.SliceOfN(rapid.Just("halo"), 0, 1).Draw(t, "regions"),
			Pair:    rapid.Ptr(rapid.Just(analyze.RankPair{To: 1}), true).Draw(t, "pair"),
		}
		source := awkward("halo").source(selection)
		got, want := map[string][3]int64{}, map[string][3]int64{}
		for _, row := range readCSV(t, written(t, writeEvents, source)) {
			if key := row["rank"] + row["op"]; row["kind"] != "gap" {
				sums := got[key]
				for i, column := range []string{"calls", "bytes", "duration_ns"} {
					n, _ := strconv.ParseInt(row[column], 10, 64) // A spreadsheet's sum skips words too.
					sums[i] += n
				}
				got[key] = sums
			}
		}
		report, err := source.report()
		check(t, err)
		for _, call := range report.Calls {
			want[strconv.Itoa(int(*call.Rank))+call.Op] = [3]int64{call.Count, call.Bytes, int64(math.Round(call.Seconds * 1e9))}
		}
		if !maps.Equal(got, want) {
			t.Fatalf("the sheet has %v and the report %v", got, want)
		}
	})
}

func TestSheetsMarkWhatIsNotExact(t *testing.T) {
	batch := synthetic.Awkward("=1+1")
	batch.Losses = []trace.Loss{{Time: batch.Until, Cause: "ring buffer full", Count: 7}}
	source := player(func(out trace.Sink) error { return out.Add(batch) }).source(analyze.Selection{})
	for _, test := range []struct {
		table string
		row   int
		want  map[string]string
	}{
		{"events", 1, map[string]string{"kind": "seen", "start_ns": "200", "program": "'=1+1", "region": "'=1+1", "match": "0x1", "tag": ""}},
		{"events", 3, map[string]string{"peer": "any", "flags": "async"}},
		{"events", 11, map[string]string{"bytes": "unknown", "duration_ns": "unknown", "result": "unknown"}},
		{"events", 12, map[string]string{"kind": "estimated", "count": "40", "count_low": "30", "count_high": "55", "bytes": "320"}},
		{"events", 13, map[string]string{"kind": "gap", "op": "MPI_Send", "cause": "sampled", "end_ns": "8000"}},
		{"events", 15, map[string]string{"kind": "lost", "count": "7", "cause": "ring buffer full"}},
		{"pairs", 0, map[string]string{"to": "1", "messages": "43", "exact": "false", "estimated": "true", "count_low": "33", "count_high": ""}},
		{"ranks", 0, map[string]string{"rank": "0", "name": "'=1+1"}},
	} {
		format, err := Table(test.table)
		check(t, err)
		row := readCSV(t, written(t, format.Write, source))[test.row]
		for column, want := range test.want {
			if got, ok := row[column]; !ok || got != want {
				t.Errorf("row %d of %s has %s %q, want %q", test.row, test.table, column, got, want)
			}
		}
	}
}

func TestEveryTableIsWellFormed(t *testing.T) {
	source := player(synthetic.Job{Ranks: 4, Events: 3000, GPU: true}.Play).source(analyze.Selection{})
	for _, table := range reportTables() {
		data := written(t, table.writeRows, source)
		header, _, _ := strings.Cut(string(data), "\n")
		if rows := readCSV(t, data); len(rows) > 0 && len(rows[0]) != strings.Count(header, ",")+1 {
			t.Errorf("%s repeats a column: %s", table.name, header)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	for name, want := range map[string]string{
		"MPI_Send": "MPI_Send", "/opt/job": "/opt/job", "étape": "étape", "marker": "marker", "": "",
		"=SUM(A1)": "'=SUM(A1)", "+1": "'+1", "-1": "'-1", "@a": "'@a", "\t=1": "' =1", "＝1": "'＝1",
		"1e5": "'1e5", "007": "'007", "MARCH1": "'MARCH1", "True": "'True",
		"a\n=1": "a =1", "a;=1": `"a;'=1"`, `f<a, "b">`: `"f<a, ""b"">"`,
	} {
		if got := textCell(name); got != want {
			t.Errorf("%q became %q, want %q", name, got, want)
		}
	}
}
