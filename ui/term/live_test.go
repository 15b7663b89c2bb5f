package term

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/analyze"
)

// ranksVariable turns the test binary into a live view of a ring of that many ranks.
const ranksVariable = "DMBPF_TEST_LIVE_RANKS"

func TestMain(m *testing.M) {
	if ranks, err := strconv.Atoi(os.Getenv(ranksVariable)); err == nil {
		showRing(ranks)
		return
	}
	m.Run()
}

func showRing(ranks int) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	summary, notes := analyze.NewSummary(), NewNotes(os.Stderr)
	_ = summary.Add(jobCatalog(ranks))
	go func() {
		for n := 0; ; n++ {
			_ = summary.Add(jobSecond(ranks, n))
			time.Sleep(time.Second)
		}
	}()
	err := Live(ctx, summary, os.Stdout, LiveOptions{Title: "pid 4190 (mpirun)", Notes: notes})
	_ = Print(os.Stdout, summary.Report(), PrintOptions{})
	fmt.Println("ended with", err)
}

func TestLiveOnATerminal(t *testing.T) {
	for name, end := range map[string]func(*exec.Cmd, *os.File){
		"q":      func(_ *exec.Cmd, terminal *os.File) { _, _ = terminal.WriteString("q") },
		"Ctrl-C": func(_ *exec.Cmd, terminal *os.File) { _, _ = terminal.WriteString("\x03") },
		"signal": func(view *exec.Cmd, _ *os.File) { _ = view.Process.Signal(syscall.SIGTERM) },
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			view, noColor := exec.CommandContext(ctx, os.Args[0]), strings.TrimSuffix(name, "q")
			view.Env = append(os.Environ(), ranksVariable+"=4", "TERM=xterm", "NO_COLOR="+noColor)
			terminal, err := pty.StartWithSize(view, &pty.Winsize{Cols: 80, Rows: 24})
			if err != nil {
				t.Fatal(err)
			}
			defer terminal.Close()
			output := readUntil(t, terminal, "MPI_Wait")
			end(view, terminal)
			output += readUntil(t, terminal, "ended with <nil>")
			if err := view.Wait(); err != nil {
				t.Error(err)
			}
			if _, after, _ := strings.Cut(output, ansi.ResetModeAltScreenSaveCursor); !strings.Contains(after, "Traced 4 processes") {
				t.Errorf("the summary does not follow the screen: %q", output)
			}
			if colored := strings.Contains(output, "36m"); colored != (noColor == "") {
				t.Errorf("with NO_COLOR=%q, colour is %v", noColor, colored)
			}
			if modes, err := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS); err != nil || modes.Lflag&unix.ECHO == 0 {
				t.Errorf("the terminal is left raw (%v)", err)
			}
		})
	}
}

func readUntil(t *testing.T, in io.Reader, want string) (text string) {
	t.Helper()
	for buffer := make([]byte, 4096); !strings.Contains(text, want); {
		n, err := in.Read(buffer)
		if text += string(buffer[:n]); err != nil {
			t.Fatalf("%v before %q in %q", err, want, text)
		}
	}
	return text
}

func TestLiveInAPipe(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	summary := analyze.NewSummary()
	_ = summary.Add(jobCatalog(2))
	_ = summary.Add(jobSecond(2, 0))
	in, out := io.Pipe()
	go func() { out.CloseWithError(Live(ctx, summary, out, LiveOptions{})) }()
	line, _ := bufio.NewReader(in).ReadString('\n')
	golden(t, "line", line)
	cancel()
	if _, err := io.Copy(io.Discard, in); err != nil {
		t.Error(err)
	}
}

func TestNotesWaitForTheScreenToClose(t *testing.T) {
	t.Setenv("TERM", "xterm")
	terminal, device, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	defer device.Close()
	notes := NewNotes(device)
	notes.Printf("before")
	release := notes.hold()
	notes.Printf("during\x1b[2J\n")
	fmt.Fprintln(device, "screen")
	release()
	notes.Printf("after")
	if got, want := readUntil(t, terminal, "after\r\n"), "dmbpf: before\r\nscreen\r\ndmbpf: during\r\ndmbpf: after\r\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
