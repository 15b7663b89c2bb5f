// Package sql_test asks the operators' questions of a made-up fleet, and holds the answers against the reports.
package sql_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/internal/synthetic"
	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/trace"
)

var onSpark = flag.Bool("spark", false, "ask Spark in place of DuckDB")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A tracer records the ranks of one host. Like a real one, it gives its processes IDs that other hosts use too.
type tracer struct {
	*trace.Writer
	first, ranks int
}

func (w tracer) Add(in *trace.Batch) error {
	own := func(id *trace.ProcessID) bool {
		place := id.PID() - 1000 - w.first
		*id = trace.NewProcessID(100+max(place, 0), 1)
		return 0 <= place && place < w.ranks
	}
	return w.Writer.Add(&trace.Batch{
		Until: in.Until, Ops: in.Ops,
		Processes: keep(in.Processes, func(p *trace.Process) bool { return own(&p.ID) }),
		Events:    keep(in.Events, func(e *trace.Event) bool { return own(&e.Process) }),
		Estimates: keep(in.Estimates, func(e *trace.Estimate) bool { return own(&e.Process) }),
		Gaps:      keep(in.Gaps, func(g *trace.Gap) bool { return own(&g.Process) }),
		Traffic:   keep(in.Traffic, func(t *trace.Traffic) bool { return own(&t.Process) }),
	})
}

func keep[Row any](rows []Row, wanted func(*Row) bool) (kept []Row) {
	for _, row := range rows {
		if wanted(&row) {
			kept = append(kept, row)
		}
	}
	return kept
}

type job struct {
	hosts []string
	ranks int // on each host
	play  func(trace.Sink) error
}

var jobs = map[string]job{
	"007":     {[]string{"a", "b", "c"}, 2, synthetic.Job{Ranks: 6, Events: 4000, SlowRank: 3, Delay: 2 * time.Millisecond}.Play},
	"8":       {[]string{"b", "c"}, 2, synthetic.Job{Ranks: 4, Events: 3000, GPU: true, SlowRank: 1, Delay: 9 * time.Millisecond}.Play},
	"healthy": {[]string{"a", "b"}, 4, synthetic.Job{Ranks: 8, Events: 3000, GPU: true}.Play},
	"sampled": {[]string{"d"}, 2, playAwkward},
}

// playAwkward leaves out the call that has not returned, whose time only the report has.
func playAwkward(out trace.Sink) error {
	batch := synthetic.Awkward("solver")
	batch.Standings = nil
	return out.Add(batch)
}

// record writes the job's partitions, and gives the report of its undivided history.
func (j job) record(t *testing.T, dir string) *analyze.Report {
	summary := analyze.NewSummary()
	check(t, j.play(summary))
	for i, host := range j.hosts {
		writer, err := trace.CreatePartition(dir, trace.Info{Host: host, Start: synthetic.Start}, time.Time{})
		check(t, err)
		check(t, errors.Join(j.play(tracer{writer, i * j.ranks, j.ranks}), writer.Close()))
	}
	return summary.Report()
}

// ask gives the rows of each question's answer, from one start of the engine.
func ask(t *testing.T, fleet string) map[string][][]string {
	var engine *exec.Cmd
	tables, script := "duckdb.sql", filepath.Join(t.TempDir(), "all.sql")
	if *onSpark {
		prefix := testenv.Conda(t, "spark")
		engine, tables = exec.Command(filepath.Join(prefix, "bin", "spark-sql"), "--silent", "--master", "local[2]",
			"--conf", "spark.ui.enabled=false", "--conf", "spark.sql.shuffle.partitions=2", "--define", "fleet="+fleet, "-f", script), "spark.sql"
		engine.Dir, engine.Env = t.TempDir(), append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1",
			"JAVA_HOME="+filepath.Join(prefix, "lib", "jvm"), "PATH="+filepath.Join(prefix, "bin")+":"+os.Getenv("PATH"))
	} else {
		engine = exec.Command(filepath.Join(testenv.Conda(t, "duckdb"), "bin", "duckdb"), "-bail", "-list", "-separator", "\t", "-noheader", "-f", script)
		engine.Dir = fleet
	}
	questions, err := filepath.Glob("questions/*.sql")
	check(t, err)
	var all []byte
	for _, path := range slices.Concat([]string{tables, "views.sql"}, questions) {
		text, err := os.ReadFile(path)
		check(t, err)
		all = fmt.Appendf(all, "SELECT '#%s';\n%s", strings.TrimSuffix(filepath.Base(path), ".sql"), text)
	}
	check(t, os.WriteFile(script, all, 0o600))
	var notes strings.Builder
	engine.Stderr = &notes
	printed, err := engine.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &notes)
	}
	answers := map[string][][]string{}
	for _, answer := range strings.Split(string(printed), "#")[1:] {
		lines := strings.Split(strings.TrimSpace(answer), "\n")
		for _, line := range lines[1:] {
			answers[lines[0]] = append(answers[lines[0]], strings.Split(line, "\t"))
		}
	}
	return answers
}

// sums adds up figures by key.
type sums map[string][]float64

func (s sums) add(key string, figures ...float64) {
	if s[key] == nil {
		s[key] = make([]float64, len(figures))
	}
	for i, figure := range figures {
		s[key][i] += figure
	}
}

// equal holds the sums against those of an answer, given the places of its keys and figures.
func (s sums) equal(t *testing.T, rows [][]string, keys []int, figures ...int) {
	t.Helper()
	got := sums{}
	for _, row := range rows {
		var key []string
		var values []float64
		for _, i := range keys {
			key = append(key, row[i])
		}
		for _, i := range figures {
			value, err := strconv.ParseFloat(strings.NewReplacer("true", "1", "false", "0", "NULL", "-1").Replace(row[i]), 64)
			check(t, err)
			values = append(values, value)
		}
		got.add(strings.Join(key, " "), values...)
	}
	near := func(a, b float64) bool { return math.Abs(a-b) < 1e-10 }
	if len(s) == 0 || !maps.EqualFunc(got, s, func(a, b []float64) bool { return slices.EqualFunc(a, b, near) }) {
		t.Errorf("the answer is\n%v\nand should be\n%v", got, s)
	}
}

func TestQuestionsGiveTheReportsTotals(t *testing.T) {
	fleet := t.TempDir()
	totals, functions, movement, pairs, sockets := sums{}, sums{}, sums{}, sums{}, sums{}
	for name, j := range jobs {
		r := j.record(t, filepath.Join(fleet, "job="+name))
		low, high, exact := r.Total.Count, r.Total.Count, 1.0
		if !r.Total.Exact {
			low, high, exact = r.Total.CountLow, *r.Total.CountHigh, 0
		}
		totals.add(name, float64(r.Total.Count), float64(r.Total.Bytes), r.Total.Seconds, float64(low), float64(high), exact)
		for _, op := range r.Ops {
			functions.add(name+" "+op.Op, float64(op.Count), float64(op.Bytes), op.Seconds)
		}
		for _, m := range r.Movement {
			movement.add(m.API+" "+m.Role, float64(m.Count), float64(m.Bytes))
		}
		for _, p := range r.Pairs {
			pairs.add(j.hosts[int(p.From)/j.ranks]+" "+j.hosts[int(p.To)/j.ranks], float64(p.Messages), float64(p.Bytes))
		}
		for _, f := range r.Flows {
			sockets.add(name, float64(f.SentBytes), float64(f.ReceivedBytes), float64(f.Retransmits))
		}
	}
	answers := ask(t, fleet)
	totals.equal(t, answers["jobs"], []int{0}, 2, 3, 4, 5, 6, 7)
	functions.equal(t, answers["functions"], []int{0, 2}, 3, 4, 5)
	movement.equal(t, answers["hosts"], []int{1, 2}, 4, 5)
	pairs.equal(t, answers["pairs"], []int{0, 1}, 3, 4)
	sockets.equal(t, answers["sockets"], []int{1}, 2, 3, 4)
	// Host b has the slow rank of two jobs of its three.
	sums{"a": {2, 0}, "b": {3, 2}, "c": {2, 0}}.equal(t, answers["late"], []int{0}, 1, 2)
}
