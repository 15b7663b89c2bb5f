package term

import (
	"fmt"
	"io"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/dmbpf/dmbpf/trace"
)

// progressInterval also keeps the bar from flashing up for a small recording.
const progressInterval = 200 * time.Millisecond

// A Progress is a sink that draws how many of some events have passed. It draws only on a terminal.
type Progress struct {
	out io.Writer
	canvas
	done, total int64
	due         time.Time
	drawn       bool
}

// NewProgress expects total events.
func NewProgress(out io.Writer, total int64) *Progress {
	if _, ok := terminal(out); !ok {
		out = io.Discard
	}
	return &Progress{out: out, canvas: canvasOf(out), total: total, due: time.Now().Add(progressInterval)}
}

// Add counts a batch.
func (p *Progress) Add(batch *trace.Batch) error {
	p.done += int64(len(batch.Events))
	if now := time.Now(); now.After(p.due) {
		const barWidth = 30
		share := min(float64(p.done)/float64(max(p.total, 1)), 1)
		line := fmt.Sprintf("%s %3.0f%% of %s events", p.paint(graph, bar(share, barWidth)), 100*share, compact(float64(p.total)))
		fmt.Fprint(p.out, "\r", cut(line, p.width-1), ansi.EraseLineRight)
		p.due, p.drawn = now.Add(progressInterval), true
	}
	return nil
}

// Clear removes the bar.
func (p *Progress) Clear() {
	if p.drawn {
		fmt.Fprint(p.out, "\r", ansi.EraseLineRight)
	}
}
