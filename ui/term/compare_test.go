package term

import (
	"strings"
	"testing"

	"github.com/dmbpf/dmbpf/analyze/compare"
)

func TestComparedPathsFormATree(t *testing.T) {
	c := &compare.Comparison{Changed: true}
	for _, row := range [][2]string{{"left", compare.Bytes}, {"ri\x1b[2Jght", compare.Bytes}, {"left", compare.Count}} {
		c.Rows = append(c.Rows, compare.Row{
			Subject:  compare.Subject{Scope: compare.OfPath, Path: []string{"main", row[0], "MPI_Send"}, Measure: row[1]},
			Baseline: compare.Side{Mean: 10, Exact: true}, Candidate: compare.Side{Mean: 20}, Change: new(1.0), Verdict: compare.Changed,
		})
	}
	var out strings.Builder
	const want = `Changed call paths
  FUNCTION      MEASURE  BASELINE  CANDIDATE    CHANGE
  main
  ├ left
  │ ├ MPI_Send  bytes        10 B      ~20 B  ~+100.0%
  │ └ MPI_Send  count          10        ~20  ~+100.0%
  └ right
    MPI_Send    bytes        10 B      ~20 B  ~+100.0%
`
	if err := PrintComparison(&out, c, false); err != nil || !strings.HasSuffix(out.String(), want) {
		t.Errorf("got %v and\n%s", err, out.String())
	}
}
