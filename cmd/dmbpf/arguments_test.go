package main

import (
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

func TestFlagsFirst(t *testing.T) {
	flags := []cli.Flag{&cli.BoolFlag{Name: "json"}, &cli.StringFlag{Name: "output", Aliases: []string{"o"}}}
	app := &cli.App{Commands: []*cli.Command{{Name: "report", Flags: flags}, {Name: "run", Flags: flags}}}
	for typed, want := range map[string]string{
		"report a --json b":         "report --json -- a b",
		"report a -o x b":           "report -o x -- a b",
		"report a --output=x b":     "report --output=x -- a b",
		"report a -o --json":        "report -o --json -- a",
		"report a --json -- -o b":   "report --json -- a -o b",
		"report - --json":           "report --json -- -",
		"report a --help":           "report --help",
		"report a -o":               "report -o",
		"run -o x mpirun --json -o": "run -o x mpirun --json -o",
		"other a --json":            "other a --json",
	} {
		got := strings.Join(flagsFirst(app, strings.Fields("dmbpf "+typed))[1:], " ")
		if got != want {
			t.Errorf("%q became %q, want %q", typed, got, want)
		}
	}
}
