package term

import (
	"io"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

// screenOf is the screen after a pulse for each batch.
func screenOf(width, height int, batches ...*trace.Batch) *screen {
	s := newScreen(false, LiveOptions{Title: "pid 4190 (mpirun)", Notes: NewNotes(io.Discard)})
	s.Update(tea.WindowSizeMsg{Width: width, Height: height})
	summary := analyze.NewSummary()
	monitor := analyze.NewMonitor(summary)
	for _, batch := range batches {
		_ = summary.Add(batch)
		s.Update(monitor.Pulse())
	}
	return s
}

func jobOf(ranks, seconds int) []*trace.Batch {
	batches := []*trace.Batch{jobCatalog(ranks)}
	for n := range seconds {
		batches = append(batches, jobSecond(ranks, n))
	}
	return batches
}

func TestScreen(t *testing.T) {
	troubled := screenOf(80, 24, append(jobOf(64, 3), troubles())...)
	troubled.options.Notes.Printf("pid %d maps no MPI library", 4190)
	for name, s := range map[string]*screen{
		"small": screenOf(80, 24, jobOf(4, 12)...), "wide": screenOf(180, 30, jobOf(8, 12)...),
		"troubled": troubled, "waiting": screenOf(80, 8),
	} {
		golden(t, "screen_"+name, s.draw()+"\n")
	}
}

func TestKeys(t *testing.T) {
	s := screenOf(80, 24, jobOf(64, 2)...)
	s.draw()
	for _, step := range []struct{ key, title, firstRow string }{
		{"up", "Ranks", "0 4200"},
		{"down", "Ranks", "1 4201"},
		{"t", "Ranks", "2 4202"},
		{"t", "Ranks", "0 4200"},
		{"enter", "1–20 of 64", "0 4200"},
		{"pgdown", "21–40 of 64", "20 4220"},
		{"end", "45–64 of 64", "44 4244"},
		{"left", "Pairs", "2 3 mpi"},
		{"left", "Calls", "MPI_Wait"},
		{"v", "Calls", "cuMemcpyHtoDAsync"},
	} {
		s.press(step.key)
		lines := strings.Split(s.draw(), "\n")
		if row := strings.Join(strings.Fields(lines[3]), " "); !strings.Contains(lines[1], step.title) || !strings.HasPrefix(row, step.firstRow) {
			t.Fatalf("after %s:\n%s", step.key, s.draw())
		}
	}
}
