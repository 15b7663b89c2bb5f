package main

import (
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

func TestCompareArguments(t *testing.T) {
	a, b := recordNode(t, 0), recordNode(t, 1)
	for _, test := range []struct {
		args []string
		// want is in the output or the error.
		want   string
		status int
	}{
		{[]string{a, a, "--fail-on-change"}, "No change", 0},
		{[]string{a, b}, "MPI_Ssend", 0},
		{[]string{a, a, "vs", b, b, "--fail-on-change"}, "Candidate: " + b + ", " + b, changedStatus},
		{[]string{a, b, "--json", "--tolerance", "10 %"}, `"verdict": "changed"`, 0},
		{[]string{a, b, "--op", "MPI_Bsend"}, "no call of " + b, 0},
		{nil, "on each side", 1},
		{[]string{a}, "on each side", 1},
		{[]string{a, b, "vs"}, "on each side", 1},
		{[]string{"vs", a, b}, "on each side", 1},
		{[]string{a, b, "--tolerance", "0.1"}, "could mean", 1},
		{[]string{a, "missing"}, "missing", 1},
	} {
		var out strings.Builder
		app := &cli.App{Commands: []*cli.Command{compareCommand()}, Writer: &out, ErrWriter: &out, ExitErrHandler: func(*cli.Context, error) {}}
		status := 0
		if err := app.Run(flagsFirst(app, append([]string{"dmbpf", "compare"}, test.args...))); err != nil {
			out.WriteString(err.Error())
			if status = 1; err.Error() == "" {
				status = changedStatus
			}
		}
		if status != test.status || !strings.Contains(out.String(), test.want) {
			t.Errorf("%q: status %d and\n%s", test.args, status, out.String())
		}
	}
}
