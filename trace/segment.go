package trace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/dmbpf/dmbpf/internal/columnar"
)

const (
	segmentName = "%09d-%09d.parquet"
	// mergeWidth files of about one size are merged into one.
	mergeWidth = 8
	// A file with fullGroups row groups is left alone, which bounds the footer that a merge holds in memory.
	fullGroups = 128
	// syncBytes is the most that a merge writes between two syncs, and so the most that closing waits for.
	syncBytes = 8 << 20
)

// A segment is one file of a table. A new one takes the next number, and a
// merged one is named after the first and last of those that it replaces.
type segment struct {
	first, last int
	groups      int
	rows, bytes int64
}

func (s segment) name() string { return fmt.Sprintf(segmentName, s.first, s.last) }

// A shelf is the folder of one table, while it is written.
type shelf struct {
	*folder
	table  string
	schema *columnar.Schema

	mu     sync.Mutex
	sealed []segment
	open   *segment
}

func (s *shelf) save(file image) error {
	if err := s.publish(file.name(), file.data.save); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	saved := file.segment
	if !file.sealed {
		s.open = &saved
		return nil
	}
	s.sealed = append(s.sealed, saved)
	if s.open != nil && s.open.first == saved.first {
		s.open = nil
	}
	return nil
}

// compact merges small files for as long as enough of them have gathered.
func (s *shelf) compact(ctx context.Context) error {
	for run := s.crowded(); run != nil; run = s.crowded() {
		if err := s.merge(ctx, run); err != nil {
			return err
		}
	}
	return nil
}

// crowded returns the files to merge next. Taking the smallest first copies each row only a few times.
func (s *shelf) crowded() []segment {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, limit := range []int{mergeWidth, fullGroups} {
		from := len(s.sealed)
		for from > 0 && s.sealed[from-1].groups < limit {
			from--
		}
		if len(s.sealed)-from >= mergeWidth {
			return slices.Clone(s.sealed[from : from+mergeWidth])
		}
	}
	return nil
}

// finish merges as many of the last files as is quickly done, and counts the table's rows.
func (s *shelf) finish() (rows int64) {
	if s.open != nil {
		s.sealed, s.open = append(s.sealed, *s.open), nil
	}
	for _, file := range s.sealed {
		rows += file.rows
	}
	from, bytes := len(s.sealed), int64(0)
	for from > 0 && bytes+s.sealed[from-1].bytes <= syncBytes {
		from--
		bytes += s.sealed[from].bytes
	}
	if len(s.sealed)-from > 1 {
		_ = s.merge(context.Background(), slices.Clone(s.sealed[from:])) // If it fails, the rows stay where they are.
	}
	return rows
}

// merge replaces a run of files by one. Row groups are copied without being decoded.
func (s *shelf) merge(ctx context.Context, run []segment) error {
	merged := segment{first: run[0].first, last: run[len(run)-1].last}
	for _, part := range run {
		merged.groups += part.groups
		merged.rows += part.rows
		merged.bytes += part.bytes
	}
	err := s.publish(merged.name(), func(out *os.File) error {
		writer := s.schema.NewFile(&syncedFile{ctx: ctx, file: out})
		for _, part := range run {
			if err := s.copyGroups(writer, part); err != nil {
				return err
			}
		}
		// The parts are about to go, so a crash of the node must not find the copy unwritten.
		return errors.Join(writer.Close(), out.Sync())
	})
	if err != nil {
		return err
	}
	for _, part := range run {
		err = errors.Join(err, s.Remove(part.name()))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	at := slices.Index(s.sealed, run[0])
	s.sealed = slices.Replace(s.sealed, at, at+len(run), merged)
	return err
}

func (s *shelf) copyGroups(writer *columnar.File, part segment) error {
	file, err := s.OpenFile(part.name(), readFlags, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	source := tableFile{File: file}
	return source.guard(func() error {
		content, err := source.parse()
		if err != nil {
			return err
		}
		return writer.CopyGroups(content)
	})
}

// A syncedFile keeps little unwritten, and fails once its context ends.
type syncedFile struct {
	ctx      context.Context
	file     *os.File
	unsynced int
}

func (f *syncedFile) Write(data []byte) (int, error) {
	if err := f.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := f.file.Write(data)
	if f.unsynced += n; err == nil && f.unsynced >= syncBytes {
		f.unsynced, err = 0, f.file.Sync()
	}
	return n, err
}
