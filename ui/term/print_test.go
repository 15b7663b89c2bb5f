package term

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

func TestPrintedSummary(t *testing.T) {
	unknown := jobCatalog(1)
	unknown.Events = []trace.Event{{End: 2 * second, Duration: 1500, Process: processOf(0), Op: opAllreduce, Role: trace.Collective, Bytes: trace.Unknown}}

	estimated := reportOf(jobCatalog(2), jobSecond(2, 0))
	estimate := analyze.Accuracy{Estimated: true, Bounds: &analyze.Bounds{CountLow: 30, CountHigh: new(int64(95)), BytesLow: new(int64(1 << 20))}}
	estimated.Exact, estimated.Ops[1].Accuracy, estimated.Pairs[0].Accuracy = false, estimate, estimate

	for name, report := range map[string]*analyze.Report{
		"exact":     reportOf(jobCatalog(4), jobSecond(4, 0), jobSecond(4, 1)),
		"inexact":   reportOf(jobCatalog(12), jobSecond(12, 0), troubles()),
		"unknown":   reportOf(unknown),
		"estimated": estimated,
		"empty":     reportOf(&trace.Batch{Until: 3 * second, Processes: []trace.Process{{ID: 7, Rank: trace.None, Start: second}}}),
	} {
		golden(t, "print_"+name, drawReport(canvas{width: 80}, report, PrintOptions{}))
	}
}

func TestPipedSummaryIsPlainAndCanBeWhole(t *testing.T) {
	var out strings.Builder
	if err := Print(&out, reportOf(jobCatalog(12), jobSecond(12, 0)), PrintOptions{All: true}); err != nil {
		t.Fatal(err)
	}
	if text := out.String(); strings.Contains(text, "\x1b") || strings.Contains(text, "…") || !strings.Contains(text, "4211") {
		t.Errorf("got:\n%s", text)
	}
}

func TestUnits(t *testing.T) {
	for got, want := range map[string]string{
		size(0): "0 B", size(999): "999 B", size(1023): "1.00 KiB", size(234481128): "224 MiB", size(1 << 63): "8.00 EiB",
		duration(0): "0 s", duration(4e-9): "4 ns", duration(0.0009996): "1.00 ms", duration(12.34): "12.3 s", duration(3725): "1h2m5s",
		compact(0.5): "0.50", compact(999.6): "1.00k", compact(2.5e6): "2.50M",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// Whatever the job calls its processes, symbols and regions, and however small
// the terminal, nothing but text reaches it and nothing overflows.
func TestNamesStayTextAndFit(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "漢字", "\x1b[31m", "\x1b]0;title\a", "\x1b", "\u009b", "\x9b", "\r", "\n", "\t", "\u202e", "\u2028", "\xff", "%s", strings.Repeat("long", 30)})
	rapid.Check(t, func(t *rapid.T) {
		name := strings.Join(rapid.SliceOfN(pieces, 0, 6).Draw(t, "name"), "")
		width, height := rapid.IntRange(1, 220).Draw(t, "width"), rapid.IntRange(1, 60).Draw(t, "height")
		catalog, trouble := jobCatalog(2), troubles()
		catalog.Processes[0].Name, catalog.Regions[0].Name, catalog.Comms[0].Name, catalog.Ops[0].Name, catalog.Ops[0].API = name, name, name, name, name
		catalog.Sites[0].Function, catalog.Sites[1].File, trouble.Losses[0].Cause, trouble.Gaps[0].Cause = name, name, name, name
		s := screenOf(width, height, catalog, jobSecond(2, 0), trouble)
		s.options.Title = name
		s.options.Notes.Printf("%s", name)
		for _, key := range rapid.SliceOfN(rapid.SampledFrom([]string{"tab", "left", "enter", "down", "end", "pgup", "t", "b"}), 0, 5).Draw(t, "keys") {
			s.press(key)
			s.draw()
		}
		screen := s.draw()
		if lines := strings.Count(screen, "\n") + 1; lines != height {
			t.Fatalf("%d lines:\n%s", lines, screen)
		}
		page := canvas{width: max(width, 40)}
		for text, width := range map[string]int{screen: width, drawReport(page, s.pulse.Report, PrintOptions{}): page.width} {
			for line := range strings.SplitSeq(text, "\n") {
				if ansi.StringWidth(line) > width || !isText(line) {
					t.Fatalf("line %q", line)
				}
			}
		}
		if line := pulseLine(s.pulse); !isText(line) {
			t.Fatalf("plain line %q", line)
		}
	})
}

func isText(line string) bool {
	return utf8.ValidString(line) && !strings.ContainsFunc(line, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl) })
}
