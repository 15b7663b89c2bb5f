package export

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/internal/synthetic"
	"github.com/dmbpf/dmbpf/trace"
)

type player func(trace.Sink) error

func (player) Start() int64                                      { return synthetic.Start }
func (player) Nodes() []trace.Node                               { return nil }
func (play player) ReplayRange(_, _ int64, out trace.Sink) error { return play(out) }

func awkward(name string) player {
	batch := synthetic.Awkward(name)
	return func(out trace.Sink) error { return out.Add(batch) }
}

func (play player) source(selection analyze.Selection) Source {
	return Source{
		Name:    "job",
		Summary: func() (*analyze.Summary, error) { return analyze.Read(play, selection) },
		Excerpts: func(take func(*analyze.Excerpt) error) error {
			_, err := analyze.ReadExcerpts(play, selection, take)
			return err
		},
	}
}

type failer interface {
	Helper()
	Fatal(...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func written(t failer, write func(io.Writer, Source) error, source Source) []byte {
	t.Helper()
	var out bytes.Buffer
	check(t, write(&out, source))
	return out.Bytes()
}

func TestFileAppearsWholeOrNotAtAll(t *testing.T) {
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	for name, test := range map[string]struct {
		ctx            context.Context
		meanwhile      func(path string) error
		problem, holds string
	}{
		"whole":       {t.Context(), func(string) error { return nil }, "", "ours"},
		"failed":      {t.Context(), func(string) error { return errors.New("disk full") }, "was not written: disk full", ""},
		"interrupted": {interrupted, func(string) error { return nil }, "was not written", ""},
		"overtaken":   {t.Context(), func(path string) error { return os.WriteFile(path, []byte("theirs"), 0o600) }, "never overwrites", "theirs"},
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, "out")
		err := File(test.ctx, path, func(out io.Writer) error {
			_, err := io.WriteString(out, "ours")
			return errors.Join(err, test.meanwhile(path))
		})
		if (err == nil) != (test.problem == "") || err != nil && !strings.Contains(err.Error(), test.problem) {
			t.Errorf("%s: got %v, want %q", name, err, test.problem)
		}
		content, _ := os.ReadFile(path)
		if files, _ := os.ReadDir(dir); string(content) != test.holds || len(files) != min(len(content), 1) {
			t.Errorf("%s: the folder has %v, and the file %q", name, files, content)
		}
	}
}

func TestEveryFormatReportsAFullDiskAndTakesAnEmptyHistory(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	check(t, err)
	defer full.Close()
	empty := player(func(out trace.Sink) error { return out.Add(&trace.Batch{}) })
	for _, format := range Formats {
		if err := Stream(full, func(out io.Writer) error { return format.Write(out, awkward("a").source(analyze.Selection{})) }); err == nil {
			t.Errorf("%s reports no error", format.Name)
		}
		if len(written(t, format.Write, empty.source(analyze.Selection{}))) == 0 {
			t.Errorf("%s writes nothing", format.Name)
		}
	}
}
