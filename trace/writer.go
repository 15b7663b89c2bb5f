package trace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"sync"
	"time"
)

const (
	// saveInterval is the most that a killed writer loses.
	saveInterval = time.Second
	// Past maxBuffered encoded bytes, Add waits for the disk. Offer waits for nothing, and drops rows past maxOffered.
	maxBuffered, maxOffered = 8 << 20, 32 << 20
)

// A Writer is the [Sink] that makes a recording. Add only encodes; files are
// written and merged in the background, so a slow file system seldom holds it up.
type Writer struct {
	dir     string
	folder  *folder
	shelves []*shelf

	stop context.CancelFunc
	// hurry asks for a save before its time.
	hurry      chan struct{}
	background sync.WaitGroup
	// saving keeps saves in order. It is taken before mu.
	saving     sync.Mutex
	compacting sync.Mutex

	mu       sync.Mutex
	manifest manifest
	encoders []anyEncoder
	work     workspace
	outliner Outliner
	outlined Batch
	// buffered is the size of the encoded rows that no save has taken yet.
	buffered int
	err      error
	closed   bool
}

// Create starts a recording in dir, which must be empty or not exist.
func Create(dir string, info Info) (*Writer, error) {
	root, err := createFolder(dir, info.Owner)
	if err != nil {
		return nil, err
	}
	info.End, info.Closed = max(info.Start, info.End), false
	w := &Writer{dir: dir, folder: root, manifest: manifest{Format: Format, Info: info}}
	if err := w.layOut(); errors.Is(err, fs.ErrExist) {
		return nil, errors.Join(occupied(dir), w.release())
	} else if err != nil {
		for _, s := range w.shelves {
			_ = root.RemoveAll(s.table) // Left behind, it would only make a second try fail.
		}
		return nil, errors.Join(unwritable(dir, err), w.release())
	}

	ctx, stop := context.WithCancel(context.Background())
	w.stop, w.hurry = stop, make(chan struct{}, 1)
	w.repeat(ctx, w.hurry, func() { _ = w.save() }) // The next Add or Close returns the error.
	w.repeat(ctx, nil, func() { w.compact(ctx) })
	return w, nil
}

// layOut gives every table an empty file, so that a query on it works from the start.
func (w *Writer) layOut() error {
	for _, t := range tables {
		schema, err := t.schema()
		if err != nil {
			return err
		}
		sub, err := w.folder.makeFolder(t.folder())
		if err != nil {
			return err
		}
		w.shelves = append(w.shelves, &shelf{folder: sub, table: t.folder(), schema: schema})
		w.encoders = append(w.encoders, t.newEncoder(schema, &w.work))
	}
	if err := w.saveTables(); err != nil {
		return err
	}
	return w.folder.publish(manifestName, w.manifest.write)
}

func (w *Writer) repeat(ctx context.Context, hurry <-chan struct{}, work func()) {
	w.background.Go(func() {
		for ticks := time.Tick(saveInterval); ; work() {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			case <-hurry:
			}
		}
	})
}

func (w *Writer) compact(ctx context.Context) {
	w.compacting.Lock()
	defer w.compacting.Unlock()
	for _, s := range w.shelves {
		_ = s.compact(ctx) // If it fails, the rows stay where they are.
	}
}

// Add records a batch. After an error nothing more is recorded, and what was saved before still opens.
func (w *Writer) Add(batch *Batch) error {
	buffered, err := w.encode(batch, math.MaxInt)
	if err == nil && buffered > maxBuffered {
		return w.save()
	}
	return err
}

// Offer is Add for a tracer, which must go on holding a job to its budget while the disk stalls.
// The rows that it has no room for are recorded as a [Loss].
func (w *Writer) Offer(batch *Batch) error {
	buffered, err := w.encode(batch, maxOffered)
	if buffered > maxBuffered {
		select {
		case w.hurry <- struct{}{}:
		default:
		}
	}
	return err
}

// asLoss returns the batch with a loss in place of the rows that come in bulk.
func asLoss(batch Batch) *Batch {
	if rows := len(batch.Events) + len(batch.Traffic) + len(batch.Samples); rows > 0 {
		batch.Losses = append(slices.Clip(batch.Losses), Loss{Time: batch.Until, Cause: "the disk was too slow", Count: int64(rows)})
	}
	batch.Events, batch.Traffic, batch.Samples = nil, nil, nil
	return &batch
}

func (w *Writer) encode(batch *Batch, room int) (buffered int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return 0, fs.ErrClosed
	}
	if w.buffered > room {
		batch = asLoss(*batch)
	}
	if batch.Until != math.MaxInt64 {
		w.manifest.End = max(w.manifest.End, batch.Until)
	}
	for _, op := range batch.Ops {
		missing := max(0, int(op.ID)+1-len(w.work.opNames))
		w.work.opNames = append(w.work.opNames, make([]string, missing)...)
		w.work.opNames[op.ID] = op.Name
	}
	err = w.encodeTables(w.outliner.outlined(batch, &w.outlined))
	return w.buffered, err
}

func (w *Writer) encodeTables(batch *Batch) error {
	w.buffered = 0
	for _, e := range w.encoders {
		if w.err == nil {
			w.err = e.add(batch)
		}
		w.buffered += e.buffered()
	}
	return w.err
}

// save puts all that was added on the disk.
func (w *Writer) save() error {
	w.saving.Lock()
	defer w.saving.Unlock()
	err := w.saveTables()
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil && w.err == nil {
		w.err = w.stopped(err)
	}
	return w.err
}

func (w *Writer) stopped(cause error) error {
	return fmt.Errorf("recording into %s stopped: %w. What it holds can be read; make room there, or give another folder with -o", w.dir, cause)
}

func (w *Writer) saveTables() error {
	files, err := w.take()
	if err != nil {
		return err
	}
	for i, s := range w.shelves {
		for _, file := range files[i] {
			if err := s.save(file); err != nil {
				return err
			}
		}
	}
	return nil
}

// take returns the changed files of every table as of one moment.
func (w *Writer) take() ([][]image, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	files, err := make([][]image, len(w.encoders)), w.err
	w.buffered = 0
	for i := 0; i < len(files) && err == nil; i++ {
		files[i], err = w.encoders[i].take()
	}
	return files, err
}

// Close saves what is left and marks the recording as closed. Its time does not grow with the recording.
func (w *Writer) Close() error {
	w.mu.Lock()
	if !w.closed {
		_ = w.encodeTables(w.outliner.last()) // Saving returns the error.
	}
	again, err := w.closed, w.err
	w.closed = true
	w.mu.Unlock()
	if again {
		return err
	}
	w.stop()
	w.background.Wait()
	if err := w.save(); err != nil {
		return errors.Join(err, w.release())
	}
	w.manifest.Closed, w.manifest.Rows = true, map[string]int64{}
	for _, s := range w.shelves {
		w.manifest.Rows[s.table] = s.finish()
	}
	if err := w.folder.publish(manifestName, w.manifest.write); err != nil {
		return errors.Join(w.stopped(err), w.release())
	}
	return w.release()
}

func (w *Writer) release() error {
	err := w.folder.Close()
	for _, s := range w.shelves {
		err = errors.Join(err, s.Close())
	}
	return err
}
