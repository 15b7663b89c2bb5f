package main

import (
	"bufio"
	"errors"
	"flag"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/urfave/cli/v2"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
	"github.com/dmbpf/dmbpf/ui/term"
)

// wantRecordings asks the views at a URL which folders they show.
func wantRecordings(t *testing.T, url string, want ...string) {
	t.Helper()
	socket, _, err := websocket.DefaultDialer.Dial(strings.NewReplacer("http:", "ws:", "/?", "/ws?").Replace(url), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	var status struct{ Answer struct{ Recordings []string } }
	err = errors.Join(socket.WriteJSON(map[string]any{"view": "status", "query": struct{}{}}), socket.ReadJSON(&status))
	if err != nil || !slices.Equal(status.Answer.Recordings, want) {
		t.Errorf("got %q and %v, want %q", status.Answer.Recordings, err, want)
	}
}

func TestViewNamesEveryRecording(t *testing.T) {
	a, b := recordNode(t, 0), recordNode(t, 1)
	notes, stderr := io.Pipe()
	app := &cli.App{Commands: []*cli.Command{viewCommand()}, ErrWriter: stderr}
	go func() { stderr.CloseWithError(app.Run([]string{"dmbpf", "view", a, b})) }()
	lines := bufio.NewScanner(notes)
	if !lines.Scan() {
		t.Fatal(lines.Err())
	}
	wantRecordings(t, strings.TrimPrefix(lines.Text(), "dmbpf: open "), a, b)
	if err := syscall.Kill(os.Getpid(), syscall.SIGTERM); err != nil || lines.Scan() || lines.Err() != nil {
		t.Error(err, lines.Text(), lines.Err())
	}
}

func TestLiveViewsReadTheirOwnPartOfASharedFolder(t *testing.T) {
	shared, info := t.TempDir(), trace.Info{Host: "node", Start: 1}
	recording, err := trace.CreatePartition(shared, info, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	defer recording.Close()
	flags := flag.NewFlagSet("", flag.PanicOnError)
	flags.Bool("web", true, "")
	flags.String("output", shared, "")
	views, err := openLiveViews(cli.NewContext(&cli.App{}, flags, nil), term.NewNotes(io.Discard))
	if err != nil {
		t.Fatal(err)
	}
	views.start(info, analyze.NewSummary(), recording)
	defer views.server.Close()
	wantRecordings(t, views.server.URL, shared+"/host=node/tracer=0")
}
