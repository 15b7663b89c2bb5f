package term

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/node/jobs"
)

// A Node is where [LiveJobs] gets its figures.
type Node struct {
	Jobs func() []jobs.Status
	// Watch returns a summary of a job that grows until ctx ends.
	Watch func(ctx context.Context, job jobs.Key) (*analyze.Summary, error)
}

// LiveJobs shows a node's jobs until ctx ends or the user quits. On a terminal that is a list
// from which each job opens as in [Live], and elsewhere a line when a job begins or ends.
func LiveJobs(ctx context.Context, node Node, out io.Writer, options LiveOptions) error {
	file, ok := terminal(out)
	if !ok || !InForeground(file) {
		return writeJobLines(ctx, node, out)
	}
	list := &jobList{canvas: canvasOf(out), options: options, list: node.Jobs}
	for ctx.Err() == nil {
		list.opened = false
		release := options.Notes.hold()
		program := newProgram(list, file)
		stop := context.AfterFunc(ctx, program.Quit)
		_, err := program.Run()
		stop()
		if release(); err != nil {
			return fmt.Errorf("live screen: %w", err)
		} else if !list.opened {
			return nil
		}
		if err := showJob(ctx, node, list.chosen, out, options); err != nil {
			options.Notes.Printf("%v", err)
		}
	}
	return nil
}

func showJob(ctx context.Context, node Node, job jobs.Key, out io.Writer, options LiveOptions) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	summary, err := node.Watch(ctx, job)
	if err != nil {
		return err
	}
	options.Title = fmt.Sprintf("job %s (q returns to the list)", job.ID)
	return Live(ctx, summary, out, options)
}

func writeJobLines(ctx context.Context, node Node, out io.Writer) error {
	told := map[jobs.Key]bool{}
	for ticks := time.Tick(pulseInterval); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-ticks:
		}
		running := map[jobs.Key]bool{}
		for _, job := range node.Jobs() {
			was, known := told[job.Key]
			if running[job.Key] = job.Running; known && was == job.Running {
				continue
			}
			line := fmt.Sprintf("[dmbpf] %s job %s of %s (%s): %s", job.Kind, job.ID, job.Owner(), job.Program, job.State())
			if !job.Running {
				line += fmt.Sprintf(" after %s, %s calls, %s moved", clock(job.Seconds),
					mark(job.Certainty, job.Total.Calls, whole), mark(job.Certainty, job.Total.Bytes, size))
			}
			if _, err := fmt.Fprintln(out, Clean(line)); err != nil {
				return err
			}
		}
		told = running
	}
	return nil
}

// A jobList is the bubbletea model of a node's first screen.
type jobList struct {
	canvas
	height  int
	options LiveOptions
	list    func() []jobs.Status
	jobs    []jobs.Status
	// The cursor stays on the chosen job when others come and go.
	chosen jobs.Key
	opened bool
}

func (l *jobList) Init() tea.Cmd { return func() tea.Msg { return l.list() } }

func (l *jobList) cursor() int {
	return max(slices.IndexFunc(l.jobs, func(j jobs.Status) bool { return j.Key == l.chosen }), 0)
}

func (l *jobList) move(rows int) {
	if len(l.jobs) > 0 {
		l.chosen = l.jobs[min(max(l.cursor()+rows, 0), len(l.jobs)-1)].Key
	}
}

func (l *jobList) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case tea.WindowSizeMsg:
		l.width, l.height = message.Width, message.Height
	case []jobs.Status:
		l.jobs = message
		l.move(0)
		return l, tea.Tick(pulseInterval, func(time.Time) tea.Msg { return l.list() })
	case tea.KeyPressMsg:
		switch key := message.String(); key {
		case "q", "Q", "ctrl+c":
			return l, tea.Quit
		case "enter":
			if l.opened = len(l.jobs) > 0; l.opened {
				return l, tea.Quit
			}
		default:
			l.move(map[string]int{"down": 1, "j": 1, "up": -1, "k": -1, "pgdown": l.height / 2, "pgup": -l.height / 2, "end": len(l.jobs), "home": -len(l.jobs)}[key])
		}
	}
	return l, nil
}

func (l *jobList) View() tea.View {
	title := fmt.Sprintf(" dmbpf  %s  %s", Clean(l.options.Title), plural(int64(len(l.jobs)), "job", "jobs"))
	var foot []string
	for _, note := range l.options.Notes.last(l.height / 12) {
		foot = append(foot, l.paint(faint, " › ")+note)
	}
	foot = append(foot, l.keyLine([][2]string{{"q", "stop tracing"}, {"↑↓", "choose"}, {"enter", "open"}}))
	room := max(l.height-1-len(foot), 0)
	lines := slices.Concat([]string{l.paint(reversed, title+padding(title, l.width))}, append(l.rows(room), make([]string, room)...)[:room], foot)
	for i, line := range lines {
		lines[i] = cut(line, l.width)
	}
	view := tea.NewView(strings.Join(lines, "\n"))
	view.AltScreen = true
	return view
}

func (l *jobList) rows(room int) []string {
	if len(l.jobs) == 0 {
		return []string{"", " No job yet. One appears when a scheduler starts it, or a process loads MPI, CUDA or NCCL."}
	}
	first := max(l.cursor()-max(room-2, 0), 0)
	lines := drawTable(canvas{l.width - 2, l.color}, jobColumns, l.jobs[first:])
	for i, line := range lines {
		if lines[i] = "  " + line; i-1 == l.cursor()-first {
			lines[i] = l.paint(heading, "▸ "+ansi.Strip(line))
		}
	}
	return lines
}
