package trace

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/dmbpf/dmbpf/internal/testenv"
)

// wantRows runs a query in DuckDB, from the recording's folder.
func wantRows(t *testing.T, dir, query string, want ...string) {
	t.Helper()
	duckdb := exec.Command(filepath.Join(testenv.Conda(t, "duckdb"), "bin", "duckdb"), "-csv", "-noheader", "-c", query)
	duckdb.Dir = dir
	output, err := duckdb.CombinedOutput()
	if got := strings.TrimSpace(string(output)); err != nil || got != strings.Join(want, "\n") {
		t.Errorf("%s\ngave %v:\n%s\nwant %q", query, err, got, want)
	}
}

// example is a send that meets a non-blocking receive, and one whose size and peer are unknown.
func example() *Batch {
	sender, receiver := NewProcessID(41, 900), NewProcessID(42, 900)
	events := []Event{
		{Process: receiver, Op: 2, Role: PostReceive, Flags: Async, End: 2e6, Duration: 1e6, Posted: 1e6, Peer: Any, Tag: Any},
		{Process: sender, Op: 1, Role: Send, End: 5e6, Duration: 2e6, Posted: 3e6, Peer: 1, Bytes: 64, Match: 1},
		{Process: receiver, Op: 3, Role: Call, End: 7e6, Duration: 3e6, Posted: 4e6, Peer: None, Tag: None},
		{Process: receiver, Op: 2, Within: 3, Role: Receive, Flags: Part, End: 7e6, Duration: 3e6, Posted: 1e6, Bytes: 64, Match: 1},
		{Process: sender, Op: 1, Role: Send, End: 9e6, Duration: 1e6, Posted: 8e6, Peer: Unknown, Bytes: Unknown},
	}
	for i := range events {
		events[i].Comm, events[i].Device, events[i].PeerDevice = 1<<63|5, None, None
	}
	return &Batch{
		Until: 1e7, Events: events,
		Ops:       []Op{{ID: 1, API: "mpi", Name: "MPI_Send"}, {ID: 2, API: "mpi", Name: "MPI_Irecv"}, {ID: 3, API: "mpi", Name: "MPI_Wait"}},
		Comms:     []Comm{{ID: 1<<63 | 5, API: "mpi", Size: 2, Members: []int32{0, 1}}},
		Processes: []Process{{ID: sender, Name: "solver"}, {ID: receiver, Name: "solver", Rank: 1}},
	}
}

func TestDocumentedQueries(t *testing.T) {
	page, err := os.ReadFile("../docs/recording.md")
	check(t, err)
	queries := regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	want := [][]string{
		{"0,MPI_Send,2,64,0.003", "1,MPI_Irecv,1,64,0.001", "1,MPI_Wait,1,0,0.003"},
		{"0,1,1,64", "0,NULL,1,NULL"},
		{"0,1,64,4000000"},
	}
	if len(queries) != len(want) {
		t.Fatalf("the page has %d queries", len(queries))
	}
	dir := record(t, example())
	for i, query := range queries {
		wantRows(t, dir, query[1], want[i]...)
	}
}

func TestDuckDBReadsEveryTable(t *testing.T) {
	batch := example()
	batch.Processes[0].Name = "cut\xc3"
	dir := record(t, batch)
	wantRows(t, dir, "SELECT pid, name FROM 'processes/*.parquet'", "41,\"cut\uFFFD\"", "42,solver")
	wantRows(t, dir, "SELECT DISTINCT members[2] FROM 'events/*.parquet' JOIN 'comms/*.parquet' USING (comm_id)", "1")
	// Spark finds a column by this path, and DuckDB by its position.
	wantRows(t, dir, "SELECT path_in_schema FROM parquet_metadata('comms/*.parquet') WHERE path_in_schema LIKE '%element'", `"members, list, element"`)
	wantRows(t, dir, "SELECT count(*) FROM 'traffic/*.parquet'", "0")
	wantRows(t, dir, "SELECT count(*) FROM (DESCRIBE FROM read_parquet('*/*.parquet', union_by_name = true)) WHERE column_type LIKE 'U%'", "0")
}

// testdata/format1 holds example() as format 1 first stored it. It is never written again.
func TestFormat1StillOpens(t *testing.T) {
	_, got := readAll(t, "testdata/format1")
	sameTables(t, got, example())
}

func TestMissingTablesAndColumnsReadAsEmpty(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, manifestName), []byte(`{"format": 1, "novelty": true}`), 0o600))
	check(t, os.Mkdir(filepath.Join(dir, eventsTable), 0o700))
	write := func(role string) {
		wantRows(t, dir, "COPY (SELECT 7::BIGINT AS end_ns, 'x' AS novelty, '"+role+"' AS role) TO 'events/"+segment{}.name()+"'")
	}
	write("send")
	_, got := readAll(t, dir)
	sameTables(t, got, &Batch{Events: []Event{{End: 7, Role: Send}}})
	write("teleport")
	wantError(t, replay(dir), ErrNewer, "upgrade")
}
