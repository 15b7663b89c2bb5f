// Package term draws a summary on a terminal, or as plain text.
package term

import (
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	xterm "golang.org/x/term"
)

// Clean makes text from a traced job safe to show on one line. Every name and
// note passes through it.
func Clean(text string) string {
	if !strings.ContainsFunc(text, isUnsafe) {
		return text
	}
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case isUnsafe(r):
			return unicode.ReplacementChar
		}
		return r
	}, ansi.Strip(strings.ToValidUTF8(text, string(unicode.ReplacementChar))))
}

// isUnsafe covers controls, marks that reorder text, and bytes that are not UTF-8.
func isUnsafe(r rune) bool { return !unicode.IsGraphic(r) || r == unicode.ReplacementChar }

var (
	bold     = ansi.Style{}.Bold()
	faint    = ansi.Style{}.Faint()
	heading  = ansi.Style{}.Bold().ForegroundColor(ansi.Cyan)
	graph    = ansi.Style{}.ForegroundColor(ansi.Cyan)
	warning  = ansi.Style{}.ForegroundColor(ansi.Yellow)
	reversed = ansi.Style{}.Bold().Reverse(true)
)

// A canvas is what is known of the output.
type canvas struct {
	width int
	color bool
}

// pipedWidth leaves room for every column, and still bounds a very long name.
const pipedWidth = 200

func canvasOf(out io.Writer) canvas {
	file, ok := terminal(out)
	if !ok {
		return canvas{width: pipedWidth}
	}
	width, _, err := xterm.GetSize(int(file.Fd()))
	if err != nil || width == 0 {
		width = pipedWidth
	}
	return canvas{width: width, color: os.Getenv("NO_COLOR") == ""}
}

// terminal gives the file behind out, if that is a terminal that takes control sequences.
func terminal(out io.Writer) (*os.File, bool) {
	file, ok := out.(*os.File)
	return file, ok && xterm.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func (c canvas) paint(style ansi.Style, text string) string {
	if !c.color || len(style) == 0 || text == "" {
		return text
	}
	return style.Styled(text)
}

// cut shortens text that is too wide.
func cut(text string, width int) string { return ansi.Truncate(text, width, "…") }

// padding is the blank that makes text as wide as width.
func padding(text string, width int) string {
	return strings.Repeat(" ", max(width-ansi.StringWidth(text), 0))
}
