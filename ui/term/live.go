package term

import (
	"context"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/analyze"
)

// LiveOptions adjust [Live].
type LiveOptions struct {
	// Title says what is traced.
	Title string
	// Plain asks for lines even on a terminal, as when the job owns it.
	Plain bool
	// Notes, if set, show at the foot of the screen.
	Notes *Notes
}

// Live shows a growing summary until ctx ends or the user quits; either way it
// returns nil. On a terminal that is a screen like top's, and elsewhere a line a second.
func Live(ctx context.Context, summary *analyze.Summary, out io.Writer, options LiveOptions) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	file, ok := terminal(out)
	if options.Plain || !ok || !InForeground(file) {
		return writeLines(ctx, summary, out)
	}
	if options.Notes == nil {
		options.Notes = NewNotes(io.Discard)
	}
	defer options.Notes.hold()()
	program := newProgram(newScreen(canvasOf(out).color, options), file)
	go func() {
		defer program.Quit()
		for pulse := range pulses(ctx, summary) {
			program.Send(pulse)
		}
	}()
	if _, err := program.Run(); err != nil {
		return fmt.Errorf("live screen: %w", err)
	}
	return nil
}

// newProgram leaves the signals to the caller, who ends its context on one.
func newProgram(model tea.Model, terminal *os.File) *tea.Program {
	return tea.NewProgram(model, tea.WithOutput(terminal), tea.WithoutSignalHandler(), tea.WithColorProfile(colorprofile.ANSI), tea.WithFPS(20))
}

// InForeground is false in a background job, which the kernel would stop for taking over the terminal.
func InForeground(terminal *os.File) bool {
	group, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}

const (
	firstInterval = 200 * time.Millisecond
	pulseInterval = time.Second
	// rowInterval is some 300 times what a row costs, and so slows the pulse on a job of very many rows.
	rowInterval = 150 * time.Microsecond
	// longestInterval keeps the screen alive whatever a pulse costs.
	longestInterval = 5 * time.Second
)

// pulses yields a pulse as soon as there is a call, and otherwise one a second, until ctx ends.
func pulses(ctx context.Context, summary *analyze.Summary) iter.Seq[*analyze.Pulse] {
	return func(yield func(*analyze.Pulse) bool) {
		monitor := analyze.NewMonitor(summary)
		began, wait := summary.Began(), firstInterval
		for {
			select {
			case <-ctx.Done():
				return
			case <-began:
				began = nil
			case <-time.After(wait):
			}
			pulse := monitor.Pulse()
			rows := len(pulse.Report.Calls) + len(pulse.Report.Pairs) + len(pulse.Report.Flows)
			wait = min(max(pulseInterval, time.Duration(rows)*rowInterval), longestInterval)
			if !yield(pulse) {
				return
			}
		}
	}
}

// quietNotice is how long a trace may see nothing before it says so.
const quietNotice = 3 * time.Second

const waitingAdvice = "No MPI, CUDA or NCCL call yet. `dmbpf doctor --pid PID` shows what can be traced."

func writeLines(ctx context.Context, summary *analyze.Summary, out io.Writer) error {
	start, advised := time.Now(), false
	var told news
	for pulse := range pulses(ctx, summary) {
		lines := told.lines(pulse.Report)
		switch {
		case len(pulse.Ops)+len(pulse.Flows) > 0:
			lines = append([]string{pulseLine(pulse)}, lines...)
		case len(pulse.Report.Findings) == 0 && !advised && time.Since(start) >= quietNotice:
			lines, advised = []string{waitingAdvice}, true
		}
		for _, line := range lines {
			if _, err := fmt.Fprintln(out, "[dmbpf]", line); err != nil {
				return err
			}
		}
	}
	return nil
}

func pulseLine(p *analyze.Pulse) string {
	parts := []string{fmt.Sprintf("%.1f s", p.Report.Seconds), rankCount(p), callRate(p)}
	for _, m := range p.Movement {
		if m.Count > 0 {
			parts = append(parts, kindName(m.Row)+" "+mark(m.Row.OfBytes(), m.Bytes, size)+"/s")
		}
	}
	parts = append(parts, socketParts(p)...)
	parts = append(parts, hardwareParts(p)...)
	if missing := missingLine(p.Report); missing != "" {
		parts = append(parts, missing)
	}
	return Clean(strings.Join(parts, " | "))
}

func callRate(p *analyze.Pulse) string {
	return mark(p.Calls.Row.OfCount(), p.Calls.Count, compact) + " calls/s"
}

func rankCount(p *analyze.Pulse) string {
	// Processes without a rank come last.
	if n := len(p.Ranks); n > 0 && p.Ranks[n-1].Row.Rank != nil {
		return plural(int64(n), "rank", "ranks")
	}
	return plural(int64(len(p.Ranks)), "process", "processes")
}
