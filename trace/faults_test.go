package trace

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dmbpf/dmbpf/internal/testenv"
)

var discard = SinkFunc(func(*Batch) error { return nil })

func eventFiles(t *testing.T, dir string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, eventsTable, "*"))
	check(t, err)
	return files
}

func replay(dir string) error {
	recording, err := Open(dir)
	if err != nil {
		return err
	}
	defer recording.Close()
	return recording.Replay(discard)
}

func wantError(t *testing.T, err, kind error, fix string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), fix) {
		t.Errorf("got %v, want %q and the fix %q", err, kind, fix)
	}
}

func TestCreateNeverOverwrites(t *testing.T) {
	dir := record(t, &Batch{Events: threaded(0, 3)})
	_, err := Create(dir, Info{})
	wantError(t, err, fs.ErrExist, "-o")
	_, err = Create(filepath.Join(dir, manifestName), Info{})
	wantError(t, err, syscall.ENOTDIR, "-o")
	if recording, _ := readAll(t, dir); recording.Events != 3 {
		t.Errorf("%d events are left", recording.Events)
	}
	w, err := Create(t.TempDir(), Info{})
	check(t, err)
	check(t, w.Close())
	wantError(t, w.Add(new(Batch)), fs.ErrClosed, "")
}

func TestWriterFollowsNoPlantedLink(t *testing.T) {
	w, dir := create(t)
	precious := filepath.Join(t.TempDir(), "precious")
	check(t, os.WriteFile(precious, []byte("kept"), 0o600))
	check(t, os.Symlink(precious, filepath.Join(dir, eventsTable, "."+segment{}.name()+".tmp")))
	check(t, w.Add(&Batch{Events: threaded(0, 1)}))
	wantError(t, w.Close(), fs.ErrExist, "")
	if content, _ := os.ReadFile(precious); string(content) != "kept" {
		t.Errorf("the link's target now holds %q", content)
	}
}

func TestOwnerGetsAllThatIsMade(t *testing.T) {
	testenv.Root(t)
	top := t.TempDir()
	w, err := Create(filepath.Join(top, "parent", "recording"), Info{Owner: &Owner{UID: 1234, GID: 5678}})
	check(t, err)
	check(t, w.Close())
	check(t, filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
		if stat := info.Sys().(*syscall.Stat_t); (stat.Uid == 1234 && stat.Gid == 5678) == (path == top) {
			t.Errorf("%s belongs to %d:%d", path, stat.Uid, stat.Gid)
		}
		return err
	}))
}

func TestOpenNamesWhatIsWrong(t *testing.T) {
	manifest := func(content string) func(string) error {
		return func(dir string) error { return os.WriteFile(filepath.Join(dir, manifestName), []byte(content), 0o600) }
	}
	for name, c := range map[string]struct {
		spoil func(dir string) error
		kind  error
		fix   string
	}{
		"no folder":         {os.RemoveAll, ErrNotRecording, "does not exist"},
		"no manifest":       {func(dir string) error { return os.Remove(filepath.Join(dir, manifestName)) }, ErrNotRecording, "-o"},
		"foreign manifest":  {manifest(`{"name": "app"}`), ErrNotRecording, "-o"},
		"half a manifest":   {manifest(`{"format": 1, "ho`), ErrDamaged, "Copy"},
		"newer format":      {manifest(`{"format": 2, "host": []}`), ErrNewer, "upgrade"},
		"file cut short":    {func(dir string) error { return os.Truncate(eventFiles(t, dir)[0], 500) }, ErrDamaged, "Copy"},
		"empty file":        {func(dir string) error { return os.Truncate(eventFiles(t, dir)[0], 0) }, ErrDamaged, "Copy"},
		"table not brought": {func(dir string) error { return os.RemoveAll(filepath.Join(dir, eventsTable)) }, ErrDamaged, "0 of 100 rows"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := record(t, &Batch{Events: threaded(0, 100)})
			check(t, c.spoil(dir))
			wantError(t, replay(dir), c.kind, c.fix)
		})
	}
}

func TestAChangedByteIsNoticedOrHarmless(t *testing.T) {
	want := threaded(0, 300)
	dir := record(t, &Batch{Events: want})
	path := eventFiles(t, dir)[0]
	content, err := os.ReadFile(path)
	check(t, err)
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		at, change := random.IntN(len(content)), byte(1+random.IntN(255))
		content[at] ^= change
		check(t, os.WriteFile(path, content, 0o600))
		content[at] ^= change
		if err := replay(dir); err == nil {
			_, got := readAll(t, dir)
			sameHistory(t, got.Events, want)
		} else if !errors.Is(err, ErrDamaged) {
			t.Fatalf("byte %d: %v", at, err)
		}
	}
}

func TestFilesStayFew(t *testing.T) {
	w, dir := create(t)
	const saves, rows = 40, sealRows / 2
	for i := range saves {
		check(t, w.Add(&Batch{Events: threaded(i*rows, rows)}))
		check(t, w.save())
		w.compact(context.Background())
		if files := eventFiles(t, dir); len(files) > 2*mergeWidth {
			t.Fatalf("%d files after %d saves", len(files), i+1)
		}
	}
	growing, err := Open(dir)
	check(t, err)
	defer growing.Close()
	check(t, w.Close())
	check(t, growing.Replay(discard))
	if files := eventFiles(t, dir); len(files) != 1 || growing.Events != saves*rows {
		t.Errorf("closing left %v; before it there were %d events", files, growing.Events)
	}
	_, got := readAll(t, dir)
	sameHistory(t, got.Events, threaded(0, saves*rows))
}

func TestLeftoversOfAMergeAreNotCountedTwice(t *testing.T) {
	w, dir := create(t)
	check(t, w.Add(&Batch{Events: threaded(0, sealRows)}))
	check(t, w.save())
	part := eventFiles(t, dir)[0]
	check(t, os.Link(part, dir+".part"))
	check(t, w.Add(&Batch{Events: threaded(sealRows, 10)}))
	check(t, w.Close())
	check(t, os.Link(dir+".part", part))
	if _, got := readAll(t, dir); len(got.Events) != sealRows+10 {
		t.Errorf("got %d events", len(got.Events))
	}
}

// A child records without pause, and says when its own timer has saved the first rows.
func TestKilledWriterLeavesARecording(t *testing.T) {
	const variable, rows = "DMBPF_TEST_RECORD_INTO", 200
	if dir := os.Getenv(variable); dir != "" {
		w, err := Create(dir, Info{})
		check(t, err)
		for i := range 60_000 {
			check(t, w.Add(&Batch{Events: threaded(i*rows, rows)}))
			if saved, err := listSegments(filepath.Join(dir, eventsTable)); err == nil && len(saved) > 1 {
				fmt.Println("saved")
			}
			time.Sleep(time.Millisecond)
		}
		return
	}
	dir := filepath.Join(t.TempDir(), "recording")
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+dir)
	output, err := child.StdoutPipe()
	check(t, err)
	check(t, child.Start())
	line, _ := bufio.NewReader(output).ReadString('\n')
	check(t, child.Process.Kill())
	_ = child.Wait()

	recording, got := readAll(t, dir)
	if line != "saved\n" || recording.Info.Closed || len(got.Events) < sealRows || recording.Info.End != got.Events[len(got.Events)-1].End {
		t.Fatalf("the child said %q, and left %d events and %+v", line, len(got.Events), recording.Info)
	}
	sameHistory(t, got.Events, threaded(0, len(got.Events)))
	wantRows(t, dir, "SELECT count(*) FROM 'events/*.parquet'", fmt.Sprint(len(got.Events)))
}

func TestFullDiskKeepsWhatWasSaved(t *testing.T) {
	testenv.Root(t)
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=512k"); err != nil {
		testenv.Unavailable(t, "cannot mount a small file system: %v", err)
	}
	t.Cleanup(func() { check(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	w, err := Create(disk, Info{})
	check(t, err)
	const rows = 5000
	saved := 0
	for w.Add(&Batch{Events: threaded(saved, rows)}) == nil && w.save() == nil {
		saved += rows
	}
	wantError(t, w.Add(new(Batch)), syscall.ENOSPC, "make room")
	wantError(t, w.Close(), syscall.ENOSPC, "make room")
	recording, got := readAll(t, disk)
	if saved == 0 || recording.Info.Closed {
		t.Errorf("%d events were saved, and the manifest says %+v", saved, recording.Info)
	}
	sameHistory(t, got.Events, threaded(0, saved))

	check(t, syscall.Mount("", disk, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	_, err = Create(filepath.Join(disk, "another"), Info{})
	wantError(t, err, syscall.EROFS, "writable")
	wantRows(t, disk, "SELECT count(*) FROM 'events/*.parquet'", fmt.Sprint(saved))
}

func TestStalledDiskHoldsUpNoOfferAndEveryDroppedRowIsCounted(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	w, err := Create(dir, Info{})
	check(t, err)
	offered := 0
	offer := func() {
		events := threaded(offered, groupRows)
		for i := range events { // Noise fills the buffer sooner.
			events[i].Bytes, events[i].Stream, events[i].Match = random.Int64(), random.Uint64(), random.Uint64()
		}
		check(t, w.Offer(&Batch{Events: events, Until: events[len(events)-1].End}))
		offered += len(events)
	}
	w.saving.Lock()
	for w.buffered <= maxOffered {
		offer()
	}
	offer()
	offer()
	w.saving.Unlock()
	check(t, w.save())
	offer()
	check(t, w.Close())

	_, got := readAll(t, dir)
	var lost int64
	for _, loss := range got.Losses {
		lost += loss.Count
	}
	if lost != 2*groupRows || len(got.Events)+int(lost) != offered {
		t.Errorf("of %d events, %d were recorded and %d reported lost", offered, len(got.Events), lost)
	}
}
