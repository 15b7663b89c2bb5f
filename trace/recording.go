package trace

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"sync/atomic"
)

const (
	// replayRows is about the most rows of one table in a replayed batch.
	replayRows = 4096
	// readAhead batches are about a row group, which is decoded in one go.
	readAhead = groupRows / replayRows
	// openAttempts allows for a running writer that merges files between their listing and opening.
	openAttempts = 3
)

// A Recording is a stored history, as it was when it was opened. Several goroutines may replay it at once.
type Recording struct {
	Info Info
	// Events counts the rows of the events table.
	Events int64

	files [][]*tableFile // for each of tables
}

// Open checks a recording and opens its files. It need not be finished.
func Open(dir string) (*Recording, error) {
	if filepath.Base(dir) == manifestName {
		dir = filepath.Dir(dir)
	}
	for attempt := 1; ; attempt++ {
		m, err := readManifest(dir)
		if err != nil {
			return nil, err
		}
		r := &Recording{Info: m.Info, files: make([][]*tableFile, len(tables))}
		if err = r.open(dir, m); err == nil {
			return r, nil
		}
		if err = errors.Join(err, r.Close()); !errors.Is(err, fs.ErrNotExist) || attempt == openAttempts {
			return nil, err
		}
	}
}

func (r *Recording) open(dir string, m *manifest) (err error) {
	// Against the order of saving, so that a growing recording's catalog is no older than its events.
	for i, t := range slices.Backward(tables) {
		if r.files[i], err = openTable(filepath.Join(dir, t.folder())); err != nil {
			return err
		}
	}
	for i, t := range tables {
		var rows int64
		for _, file := range r.files[i] {
			err := file.guard(func() error {
				content, err := file.parse()
				if err != nil {
					return err
				}
				for _, group := range content.RowGroups() {
					rows += group.NumRows()
					start, end := groupSpan(group)
					file.start, file.end = min(file.start, start), max(file.end, end)
					if end != math.MaxInt64 {
						r.Info.End = max(r.Info.End, end)
					}
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
		if want, ok := m.Rows[t.folder()]; ok && rows != want {
			return damaged(filepath.Join(dir, t.folder()), fmt.Errorf("it has %d of %d rows", rows, want))
		}
		if t.folder() == eventsTable {
			r.Events = rows
		}
	}
	return nil
}

// Close releases the files.
func (r *Recording) Close() (err error) {
	for _, file := range slices.Concat(r.files...) {
		err = errors.Join(err, file.Close())
	}
	return err
}

// Replay hands out the whole history in bounded memory: first the catalog, with
// each entry in its last state, then the other rows in the order of their ends.
func (r *Recording) Replay(out Sink) error {
	return r.ReplayRange(math.MinInt64, math.MaxInt64, out)
}

// ReplayRange is like Replay, but after the catalog it reads only the rows that
// overlap the time from from to to, both included.
func (r *Recording) ReplayRange(from, to int64, out Sink) error {
	return r.replay(func(t anyTable) bool { return !isOutline(t) }, from, to, out)
}

func (r *Recording) replay(wanted func(anyTable) bool, from, to int64, out Sink) error {
	var catalog, history []anyCursor
	for i, t := range tables {
		if !wanted(t) {
			continue
		}
		if c := t.newCursor(r.files[i], from, to); t.timed() {
			history = append(history, c)
		} else {
			catalog = append(catalog, c)
		}
	}
	// Batches are decoded ahead, while out works on those before.
	ready, spare := make(chan *Batch, readAhead), make(chan *Batch, readAhead+2)
	var stop atomic.Bool
	var readErr, outErr error
	var until int64
	go func() {
		defer close(ready)
		for _, cursors := range [][]anyCursor{catalog, history} {
			for more := true; more && readErr == nil && !stop.Load(); {
				batch := new(Batch)
				if len(spare) > 0 {
					batch = <-spare
				}
				batch.Until = until
				if more, readErr = nextBatch(cursors, batch); more {
					until = batch.Until
					ready <- batch
				}
			}
		}
	}()
	for batch := range ready {
		if outErr == nil {
			outErr = out.Add(batch)
		}
		stop.Store(outErr != nil)
		spare <- batch
	}
	if err := cmp.Or(outErr, readErr); err != nil {
		return err
	}
	return out.Add(&Batch{Until: max(until, min(to, r.Info.End))})
}

// nextBatch takes rows up to a time that every cursor has loaded.
func nextBatch(cursors []anyCursor, batch *Batch) (more bool, err error) {
	batch.Reset()
	until := int64(math.MaxInt64)
	for _, c := range cursors {
		end, ok, err := c.peek(replayRows)
		if err != nil {
			return false, err
		}
		if ok {
			until, more = min(until, end), true
		}
	}
	if more {
		for _, c := range cursors {
			c.take(batch, until)
		}
		batch.Until = max(batch.Until, until)
	}
	return more, nil
}
