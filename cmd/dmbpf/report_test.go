package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

// recordNode records one rank of two, which sends 10, 20 and 30 bytes in its seconds 1, 2 and 3.
// The nodes share a pid and the IDs of different things; rank 1's has another clock and starts a second later.
func recordNode(t *testing.T, rank int32) string {
	t.Helper()
	const second = int64(time.Second)
	dir, start, process := filepath.Join(t.TempDir(), "node"), int64(500-400*rank)*second, trace.NewProcessID(100, 1)
	writer, err := trace.Create(dir, trace.Info{Host: fmt.Sprint("node", rank), Start: start, WallStart: time.Unix(1e9+int64(rank), 0)})
	if err != nil {
		t.Fatal(err)
	}
	batch := &trace.Batch{
		Until:     start + 4*second,
		Ops:       []trace.Op{{ID: 1, API: "mpi", Name: []string{"MPI_Send", "MPI_Ssend"}[rank]}},
		Sites:     []trace.Site{{ID: 1, File: "job", Offset: uint64(rank)}},
		Regions:   []trace.Region{{ID: 1, Name: fmt.Sprint("phase ", rank)}},
		Processes: []trace.Process{{ID: process, Name: "job", Rank: rank, World: 9, Start: start}},
	}
	for n := int64(1); n <= 3; n++ {
		batch.Events = append(batch.Events, trace.Event{
			End: start + n*second, Duration: 1000, Process: process, Op: 1, Site: 1, Region: 1,
			Role: trace.Send, Peer: 1 - rank, Bytes: 10 * n, Device: trace.None, PeerDevice: trace.None,
		})
	}
	if err := writer.Add(batch); err != nil {
		t.Fatal(err)
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	return dir
}

func runReport(args ...string) (out, notes string, err error) {
	var stdout, stderr strings.Builder
	app := &cli.App{Commands: []*cli.Command{reportCommand()}, Writer: &stdout, ErrWriter: &stderr}
	err = app.Run(flagsFirst(app, append([]string{"dmbpf", "report"}, args...)))
	return stdout.String(), stderr.String(), err
}

func TestReportSelects(t *testing.T) {
	a, b := recordNode(t, 0), recordNode(t, 1)
	for _, test := range []struct {
		args []string
		want string
	}{
		{[]string{a}, "4 s; MPI_Send 60 in 4 s"},
		{[]string{a + "/", "--from", "2", "--to", "3 s"}, "1 s; MPI_Send 20 in 1 s"},
		{[]string{b, a}, "5 s; MPI_Send 60 in 4 s; MPI_Ssend 60 in 4 s"},
		{[]string{a, b, "--from=3s"}, "2 s; MPI_Send 30 in 1 s; MPI_Ssend 50 in 2 s"},
		{[]string{a, "--rank", "1-3, 7", b}, "5 s; MPI_Ssend 60 in 4 s"},
		{[]string{a, b, "--op", "mpi_ssend"}, "5 s; MPI_Ssend 60 in 4 s"},
		{[]string{a, b, "--region", "phase 1"}, "5 s; MPI_Ssend 60 in 4 s"},
		{[]string{a, b, "--pair", "0:1"}, "5 s; MPI_Send 60 in 4 s"},
		{[]string{a, "--device", "0"}, "4 s"},
		{[]string{a, "--world", "2"}, "4 s"},
	} {
		out, _, err := runReport(append(test.args, "--json")...)
		var r analyze.Report
		if err != nil || json.Unmarshal([]byte(out), &r) != nil {
			t.Fatalf("%v: %v\n%s", test.args, err, out)
		}
		got := fmt.Sprint(r.Seconds, " s")
		for _, call := range r.Calls {
			for _, rank := range r.Ranks {
				if rank.Compare(call.Who) == 0 {
					got += fmt.Sprintf("; %s %d in %v s", call.Op, call.Bytes, rank.TracedSeconds)
				}
			}
		}
		if got != test.want || len(r.Pairs) != len(r.Calls) || len(r.Sites) != len(r.Calls) || !r.Exact {
			t.Errorf("%v: got %q, want %q\n%s", test.args, got, test.want, out)
		}
	}
}

func TestReportSaysWhenNothingMatches(t *testing.T) {
	out, notes, err := runReport(recordNode(t, 0), "--op", "MPI_Sned")
	if err != nil || !strings.Contains(out, "No call matches") || !strings.Contains(notes, `no function "MPI_Sned"`) {
		t.Errorf("%v\n%s\n%s", err, notes, out)
	}
}

func TestReportRefuses(t *testing.T) {
	a := recordNode(t, 0)
	for want, args := range map[string][]string{
		"needs a recording":       {"--json"},
		"not a recording":         {t.TempDir()},
		"both hold rank 0":        {a, a},
		"not a time":              {a, "--from", "-1"},
		"must be later":           {a, "--to", "0"},
		"not a number":            {a, "--rank", "0-9999999999"},
		"a range such as":         {a, "--rank", "3-1"},
		"a sender and a receiver": {a, "--pair", "1"},
		"needs an argument":       {a, "--op"},
		"--help` lists the flags": {a, "--jsno"},
	} {
		if out, _, err := runReport(args...); err == nil || !strings.Contains(err.Error(), want) || out != "" {
			t.Errorf("%v: got %v and %q, want an error with %q", args, err, out, want)
		}
	}
}
