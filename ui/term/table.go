package term

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// A column draws one field of each row. One that is blank in every row is left out.
type column[Row any] struct {
	title string
	// A column has text, or else a picture that takes up the spare width.
	text    func(Row) string
	picture func(row Row, width int) string
	// left aligns words; figures align right.
	left bool
	// name lets the text be cut short on a narrow canvas.
	name bool
	// optional columns make way on a narrow canvas, the highest first.
	optional int
	// minWidth and maxWidth bound a picture. For text, minWidth keeps a changing figure from moving its neighbours.
	minWidth, maxWidth int
	style              ansi.Style
	// sortKey is the key that sorts the live screen by value, greatest first.
	sortKey string
	value   func(Row) float64
}

// adapt makes a column of one part of a row.
func adapt[Row, Part any](c column[Part], part func(Row) Part) column[Row] {
	return column[Row]{
		title: c.title, left: c.left, name: c.name, optional: c.optional, minWidth: c.minWidth, maxWidth: c.maxWidth, style: c.style,
		sortKey: c.sortKey, text: compose(part, c.text), value: compose(part, c.value),
		picture: func(row Row, width int) string { return c.picture(part(row), width) },
	}
}

func compose[A, B, C any](first func(A) B, second func(B) C) func(A) C {
	if second == nil {
		return nil
	}
	return func(a A) C { return second(first(a)) }
}

const (
	gutter = "  "
	// A name is cut to comfortableName before any column makes way, and to shortestName after.
	comfortableName = 24
	shortestName    = 8
)

// A strip is a column with its cells, while the widths are settled.
type strip[Row any] struct {
	column[Row]
	cells []string
	width int
}

// drawTable gives a line of titles and a line for each row.
func drawTable[Row any](c canvas, columns []column[Row], rows []Row) []string {
	strips := fit(measure(columns, rows), c.width)
	lines := make([]string, len(rows)+1)
	for i := range lines {
		cells := make([]string, len(strips))
		for j, s := range strips {
			text, style := s.title, faint
			if i > 0 && s.text == nil {
				text, style = s.picture(rows[i-1], s.width), graph
			} else if i > 0 {
				text, style = s.cells[i-1], s.style
			}
			text = cut(text, s.width)
			if s.left || s.text == nil {
				cells[j] = c.paint(style, text) + padding(text, s.width)
			} else {
				cells[j] = padding(text, s.width) + c.paint(style, text)
			}
		}
		lines[i] = cut(strings.TrimRight(strings.Join(cells, gutter), " "), c.width)
	}
	return lines
}

func measure[Row any](columns []column[Row], rows []Row) []*strip[Row] {
	var strips []*strip[Row]
	for _, c := range columns {
		s := &strip[Row]{column: c}
		if c.text != nil {
			for _, row := range rows {
				cell := Clean(c.text(row))
				s.cells, s.width = append(s.cells, cell), max(s.width, ansi.StringWidth(cell))
			}
			if s.width == 0 {
				continue
			}
		}
		s.width = max(s.width, c.minWidth, ansi.StringWidth(c.title))
		strips = append(strips, s)
	}
	return strips
}

// fit shortens names and drops optional columns until the rest fit, then widens the pictures.
func fit[Row any](strips []*strip[Row], width int) []*strip[Row] {
	// spare is the width left over if no name were wider than limit.
	spare := func(limit int) int {
		left := width + len(gutter)
		for _, s := range strips {
			if s.name {
				left -= min(s.width, limit) + len(gutter)
			} else {
				left -= s.width + len(gutter)
			}
		}
		return left
	}
	for len(strips) > 0 && spare(comfortableName) < 0 {
		least := slices.MaxFunc(strips, func(a, b *strip[Row]) int { return a.optional - b.optional })
		if least.optional == 0 {
			break
		}
		strips = slices.DeleteFunc(strips, func(s *strip[Row]) bool { return s == least })
	}
	limit := width
	for limit > shortestName && spare(limit) < 0 {
		limit--
	}
	left := max(spare(limit), 0)
	for _, s := range slices.Backward(strips) {
		if s.name {
			s.width = min(s.width, limit)
		} else if s.text == nil {
			growth := max(min(left, s.maxWidth-s.width), 0)
			s.width, left = s.width+growth, left-growth
		}
	}
	return strips
}
