package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

func runExport(args ...string) (out, notes string, err error) {
	var stdout, stderr strings.Builder
	app := &cli.App{Commands: []*cli.Command{exportCommand()}, Writer: &stdout, ErrWriter: &stderr}
	err = app.Run(flagsFirst(app, append([]string{"dmbpf", "export"}, args...)))
	return stdout.String(), stderr.String(), err
}

func TestExportJoinsAndSelects(t *testing.T) {
	a, b := recordNode(t, 0), recordNode(t, 1)
	out, notes, err := runExport(a, b, "--format", " CSV", "--from", "3s", "--rank", "1", "--op", "MPI_Ssend,MPI_Sned")
	lines := strings.Split(strings.TrimSpace(out), "\n")
	if err != nil || len(lines) != 3 || !strings.Contains(notes, `no function "MPI_Sned"`) ||
		!strings.HasPrefix(lines[1], "seen,2999999000,3000000000,node1,1,1,100,job,mpi,MPI_Ssend,1,") || !strings.Contains(lines[1], "phase 1") {
		t.Errorf("%v\n%s\n%s", err, notes, out)
	}
}

func TestExportTakesTheFormatFromTheSuffix(t *testing.T) {
	a, path := recordNode(t, 0), filepath.Join(t.TempDir(), "job.HTML")
	_, _, err := runExport(a, "-o", path, "--rank", "0,2", "--world", "1")
	if page, _ := os.ReadFile(path); err != nil || !strings.Contains(string(page), "<code>--rank 0,2 --world 1</code>") {
		t.Errorf("%v\n%s", err, page)
	}
}

func TestExportRefuses(t *testing.T) {
	a, dir := recordNode(t, 0), t.TempDir()
	for want, args := range map[string][]string{
		"needs a recording": {"--format", "csv"},
		"not a recording":   {dir, "-o", dir + "/job.csv"},
		"needs --format":    {a, "-o", dir + "/job"},
		"none of perfetto":  {a, "--format", "otf2"},
		"none of events":    {a, "--table", "pears"},
		"is for CSV":        {a, "--table", "pairs", "-o", dir + "/job.html"},
		"never overwrites":  {a, "--format", "csv", "-o", a + "/manifest.json"},
		"a writable folder": {a, "-o", dir + "/missing/job.csv"},
		"not a time":        {a, "-o", dir + "/job.csv", "--from", "soon"},
	} {
		if out, _, err := runExport(args...); err == nil || !strings.Contains(err.Error(), want) || out != "" {
			t.Errorf("%v: got %v and %q, want an error with %q", args, err, out, want)
		}
	}
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		t.Errorf("%v was left behind", files)
	}
}
