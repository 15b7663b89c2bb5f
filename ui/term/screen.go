package term

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/dmbpf/dmbpf/analyze"
)

// newPanes lists the tables of the live screen, in order. The first has the focus.
func newPanes() []pane {
	return []pane{
		ranksPane(),
		movementPane(),
		callsPane(),
		pairsPane(),
		hardwarePane(),
		flowsPane(),
		energyPane(),
	}
}

// A screen is the live view's bubbletea model.
type screen struct {
	canvas
	height  int
	options LiveOptions
	pulse   *analyze.Pulse
	panes   []pane
	focus   pane
	// zoomed gives the whole screen to the pane in focus.
	zoomed bool
}

func newScreen(color bool, options LiveOptions) *screen {
	panes := newPanes()
	return &screen{canvas: canvas{color: color}, options: options, panes: panes, focus: panes[0]}
}

func (s *screen) Init() tea.Cmd { return nil }

func (s *screen) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case tea.WindowSizeMsg:
		s.width, s.height = message.Width, message.Height
	case *analyze.Pulse:
		s.pulse = message
		for _, p := range s.panes {
			p.update(message)
		}
	case tea.KeyPressMsg:
		return s, s.press(message.String())
	}
	return s, nil
}

func (s *screen) press(key string) tea.Cmd {
	switch key {
	case "q", "Q", "ctrl+c":
		return tea.Quit
	case "ctrl+l":
		return tea.ClearScreen
	case "tab", "right":
		s.moveFocus(1)
	case "shift+tab", "left":
		s.moveFocus(-1)
	case "enter":
		s.zoomed = !s.zoomed
	case "esc":
		s.zoomed = false
	case "down", "j":
		s.focus.scroll(1)
	case "up", "k":
		s.focus.scroll(-1)
	case "pgdown", "space":
		s.focus.scrollPages(1)
	case "pgup":
		s.focus.scrollPages(-1)
	case "end", "G":
		s.focus.scroll(s.focus.length())
	case "home", "g":
		s.focus.scroll(-s.focus.length())
	default:
		s.focus.sortBy(key)
	}
	return nil
}

func (s *screen) filledPanes() []pane {
	return slices.DeleteFunc(slices.Clone(s.panes), func(p pane) bool { return p.length() == 0 })
}

func (s *screen) moveFocus(step int) {
	if panes := s.filledPanes(); len(panes) > 0 {
		s.focus = panes[(max(slices.Index(panes, s.focus), 0)+step+len(panes))%len(panes)]
	}
}

func (s *screen) View() tea.View {
	view := tea.NewView(s.draw())
	view.AltScreen = true
	return view
}

func (s *screen) draw() string {
	foot := s.foot()
	room := max(s.height-1-len(foot), 0)
	body := append(s.body(room), make([]string, room)...)[:room]
	lines := slices.Concat([]string{s.titleBar()}, body, foot)
	lines = lines[:min(len(lines), s.height)]
	for i, line := range lines {
		lines[i] = cut(line, s.width)
	}
	return strings.Join(lines, "\n")
}

func (s *screen) titleBar() string {
	figures := ""
	if s.pulse != nil {
		figures = fmt.Sprintf("  %s  %s  %s ", rankCount(s.pulse), callRate(s.pulse), clock(s.pulse.Report.Seconds))
	}
	room := max(s.width-ansi.StringWidth(figures), 0)
	title := cut(" dmbpf  "+Clean(s.options.Title), room)
	return s.paint(reversed, title+padding(title, room)+figures)
}

func clock(seconds float64) string {
	elapsed := int(seconds)
	return fmt.Sprintf("%d:%02d:%02d", elapsed/3600, elapsed/60%60, elapsed%60)
}

func (s *screen) body(room int) []string {
	var lines []string
	if s.pulse != nil {
		lines = findingLines(s.canvas, s.pulse.Report, room/4)
	}
	if len(lines) == 0 && (s.pulse == nil || len(s.pulse.Ops) == 0) {
		for line := range strings.SplitSeq(ansi.Wordwrap("\n"+waitingAdvice+"\n", s.width-2, ""), "\n") {
			lines = append(lines, " "+line)
		}
	}
	panes := s.filledPanes()
	if len(panes) == 0 {
		return lines
	}
	s.moveFocus(0)
	if s.zoomed {
		panes = []pane{s.focus}
	}
	return append(lines, arrange(s.canvas, room-len(lines), panes, s.focus)...)
}

// foot holds the losses, the last notes and the keys.
func (s *screen) foot() []string {
	var lines []string
	if s.pulse != nil && !s.pulse.Report.Exact {
		lines = append(lines, s.paint(warning, " ! "+missingLine(s.pulse.Report)))
	}
	for _, note := range s.options.Notes.last(s.height / 12) {
		lines = append(lines, s.paint(faint, " › ")+note)
	}
	return append(lines, s.keyLine([][2]string{{"q", "quit"}, {"tab", "pane"}, {"↑↓", "scroll"}, {"enter", "zoom"}, {"t", "time"}, {"c", "calls/s"}, {"b", "bytes/s"}, {"v", "bytes"}}))
}

// keyLine lists keys with what each does.
func (c canvas) keyLine(keys [][2]string) string {
	var parts []string
	for _, key := range keys {
		parts = append(parts, c.paint(heading, key[0])+" "+c.paint(faint, key[1]))
	}
	return " " + strings.Join(parts, gutter)
}
