package export

import (
	_ "embed"
	"html/template"
	"io"
	"strconv"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/internal/units"
	"github.com/dmbpf/dmbpf/ui/term"
)

// pageRows keeps the page of any job small enough to mail.
const pageRows = 64

var (
	//go:embed page.html
	pageText string
	//go:embed page.css
	pageStyle template.CSS
)

type page struct {
	Source
	*term.Sheet
	Style  template.CSS
	Exact  bool
	Tiles  []tile
	Bars   []barChart
	Matrix *matrix
}

type tile struct{ Figure, Label string }

func writeHTML(out io.Writer, source Source) error {
	report, err := source.report()
	if err != nil {
		return err
	}
	layout, err := template.New("page").Funcs(template.FuncMap{"clean": term.Clean}).Parse(pageText)
	if err != nil {
		return err
	}
	return layout.Execute(out, page{
		Source: source, Sheet: term.NewSheet(report, source.Selection != "", pageRows), Style: pageStyle, Exact: report.Exact,
		Tiles: tilesOf(report), Bars: []barChart{functionBars(report), rankBars(report)}, Matrix: matrixOf(report),
	})
}

func tilesOf(r *analyze.Report) []tile {
	count, bytes, time := term.Figures(r.Total)
	return []tile{
		{units.Duration(r.Seconds), "traced"}, {strconv.Itoa(r.Processes), "processes"},
		{count, "calls"}, {bytes, "moved, a message at both its ends"}, {time, "in calls, over all threads"},
	}
}
