package term

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/dmbpf/dmbpf/analyze"
)

// A pane is one table of the live screen.
type pane interface {
	update(pulse *analyze.Pulse)
	// length counts its rows.
	length() int
	// sortBy takes a column's key. The key in force restores the report's order.
	sortBy(key string)
	scroll(rows int)
	scrollPages(pages int)
	// draw gives paneFrame lines and then height rows.
	draw(c canvas, height int, focused bool) []string
}

// paneFrame counts the lines above a pane's rows: its title and those of its columns.
const paneFrame = 2

type tablePane[Row any] struct {
	title   string
	columns []column[Row]
	rowsOf  func(*analyze.Pulse) []Row
	sortKey string

	rows, sorted   []Row
	offset, height int
}

func newPane[Row any](title, sortKey string, rowsOf func(*analyze.Pulse) []Row, columns ...column[Row]) pane {
	return &tablePane[Row]{title: title, columns: columns, rowsOf: rowsOf, sortKey: sortKey}
}

func (p *tablePane[Row]) update(pulse *analyze.Pulse) {
	p.rows = p.rowsOf(pulse)
	p.sort()
}

func (p *tablePane[Row]) length() int { return len(p.rows) }

// columnOf finds the column that a key sorts by, or gives -1.
func (p *tablePane[Row]) columnOf(key string) int {
	return slices.IndexFunc(p.columns, func(c column[Row]) bool { return key != "" && c.sortKey == key })
}

func (p *tablePane[Row]) sortBy(key string) {
	if p.columnOf(key) < 0 {
		return
	}
	if key == p.sortKey {
		key = ""
	}
	p.sortKey, p.offset = key, 0
	p.sort()
}

func (p *tablePane[Row]) sort() {
	p.sorted = p.rows
	if i := p.columnOf(p.sortKey); i >= 0 {
		p.sorted = greatestFirst(p.rows, p.columns[i].value)
	}
}

func (p *tablePane[Row]) scroll(rows int) {
	p.offset = max(min(p.offset+rows, len(p.rows)-p.height), 0)
}

func (p *tablePane[Row]) scrollPages(pages int) { p.scroll(pages * p.height) }

func (p *tablePane[Row]) draw(c canvas, height int, focused bool) []string {
	p.height = height
	p.scroll(0)
	shown := p.sorted[p.offset:min(p.offset+height, len(p.sorted))]
	columns := slices.Clone(p.columns)
	if i := p.columnOf(p.sortKey); i >= 0 {
		columns[i].title, columns[i].optional = "▾"+columns[i].title, 0
	}
	lines := []string{p.rule(c, len(shown), focused)}
	for _, line := range drawTable(canvas{c.width - 2, c.color}, columns, shown) {
		lines = append(lines, " "+line)
	}
	return append(lines, make([]string, height-len(shown))...)
}

// rule is the line that holds the title and the place in the rows.
func (p *tablePane[Row]) rule(c canvas, shown int, focused bool) string {
	dash, style, titleStyle := "─", faint, bold
	if focused {
		dash, style, titleStyle = "━", graph, heading
	}
	place := ""
	if shown < len(p.rows) {
		place = fmt.Sprintf(" %d–%d of %d ", p.offset+1, p.offset+shown, len(p.rows))
	}
	title := " " + p.title + " "
	fill := strings.Repeat(dash, max(c.width-2-ansi.StringWidth(title+place), 0))
	return c.paint(style, dash) + c.paint(titleStyle, title) + c.paint(style, fill+place+dash)
}
