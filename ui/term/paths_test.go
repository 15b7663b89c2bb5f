package term

import (
	"strings"
	"testing"

	"github.com/dmbpf/dmbpf/analyze"
)

func TestTreeShowsTheLongestPathsAndMarksAttributedFigures(t *testing.T) {
	node := func(parent int, name, api string, count, attributed int64) analyze.PathNode {
		return analyze.PathNode{
			Parent: parent, Frame: analyze.Frame{Name: name, API: api}, Attributed: attributed,
			Tally: analyze.Tally{Count: count, Seconds: float64(count), Accuracy: analyze.Accuracy{Exact: true}},
		}
	}
	tree := analyze.CallTree{
		node(-1, "main", "", 9, 1), node(0, "halo", "", 6, 1), node(1, "MPI_Send", "mpi", 5, 1), node(1, "MPI_Wait", "mpi", 1, 0),
		node(0, "MPI_Init", "mpi", 3, 0),
	}
	tree[2].CalledAt = &analyze.CallSite{Source: "/src/halo.c", Line: 12}
	p := &page{canvas: canvas{width: 80}, rowLimit: 2}
	printTree(p, "Paths", tree)
	const want = `
Paths (~ from sampled stacks)
  FUNCTION    CALLED AT  CALLS  BYTES     TIME
  main                      ~9   ~0 B  ~9.00 s
  ├ halo                    ~6   ~0 B  ~6.00 s
  │ MPI_Send  halo.c:12     ~5   ~0 B  ~5.00 s
  └ MPI_Init                 3    0 B   3.00 s
  … and 1 more`
	if got := strings.Join(p.lines, "\n"); got != want {
		t.Errorf("got:%s\nwant:%s", got, want)
	}
}
