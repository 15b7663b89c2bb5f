package export

import (
	"io"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

// A Source is the selected part of a history. A format reads it once, in one of the two ways.
type Source struct {
	// Name and Selection say what is exported, in the user's words.
	Name, Selection string
	Info            trace.Info
	Summary         func() (*analyze.Summary, error)
	Excerpts        func(take func(*analyze.Excerpt) error) error
}

func (s Source) report() (*analyze.Report, error) {
	summary, err := s.Summary()
	if err != nil {
		return nil, err
	}
	return summary.Report(), nil
}

// A Format is one kind of export.
type Format struct {
	Name string
	// Suffixes are those of its files.
	Suffixes []string
	// Binary formats are not for a terminal.
	Binary bool
	Write  func(io.Writer, Source) error
}

// Formats lists them all.
var Formats = []Format{
	{"perfetto", []string{".pftrace", ".perfetto-trace", ".perfetto"}, true, writePerfetto},
	{"pprof", []string{".pprof", ".prof"}, true, writePprof},
	{"hatchet", nil, false, writeHatchet},
	{"csv", []string{".csv"}, false, writeEvents},
	{"html", []string{".html", ".htm"}, false, writeHTML},
}
