package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/dmbpf/dmbpf/node"
	"github.com/dmbpf/dmbpf/node/jobs"
	"github.com/dmbpf/dmbpf/node/stream"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/trace"
)

const (
	measurePeriod = 2 * time.Second
	// A long job is recorded in parts of this share of each limit, so that its oldest can go.
	partsPerLimit = 16
	nameTime      = "20060102T150405.000Z"
)

// A part is one recording that is being written.
type part struct {
	*stream.Decoder
	writer          *trace.Writer
	path            string
	began, measured time.Time
	bytes           int64
}

// Record writes a job's history in the background.
func (a *Archive) Record(job jobs.Key, history *node.Subscription) {
	a.recording.Go(func() {
		defer history.Close()
		if err := a.record(job, history); err != nil {
			a.notify("the recording of job %s has stopped, and tracing goes on: %v", job.FullName(), err)
		}
	})
}

func (a *Archive) record(job jobs.Key, history *node.Subscription) (err error) {
	// The part before the last is fed until it has all its rows.
	var parts []*part
	defer func() {
		for _, p := range parts {
			err = errors.Join(err, a.finish(p))
		}
	}()
	for {
		frame, err := history.Next(context.Background())
		if errors.Is(err, io.EOF) {
			return nil
		}
		if frame.Since != 0 && (len(parts) == 0 || len(parts) == 1 && a.isFull(parts[0])) {
			p, err := a.begin(job, frame.Since)
			if err != nil {
				return err
			}
			if parts = append(parts, p); len(parts) > 1 {
				parts[0].EndAt(frame.Since - 1)
			}
		}
		for _, p := range parts {
			if err := p.Add(frame); err != nil {
				return err
			}
			a.measure(p)
		}
		if first := parts[0]; first.Done() {
			parts = parts[1:]
			if err := a.finish(first); err != nil {
				return err
			}
		}
	}
}

func (a *Archive) isFull(p *part) bool {
	return p.bytes > a.limits.Bytes/partsPerLimit || time.Since(p.began) > a.limits.Age/partsPerLimit
}

func (a *Archive) begin(job jobs.Key, since int64) (*part, error) {
	folder, err := a.folderOf(job.UID)
	if err != nil {
		return nil, err
	}
	info := a.info
	info.Start, info.WallStart = since, probes.WallTime(since)
	p := &part{began: time.Now(), measured: time.Now()}
	p.path = filepath.Join(folder, fmt.Sprintf("%s-%s-%s%s", job.Kind, job.ID, info.WallStart.UTC().Format(nameTime), extension))
	if p.writer, err = trace.Create(p.path, info); err != nil {
		return nil, err
	}
	p.Decoder = stream.NewDecoder(since, p.writer)
	return p, nil
}

func (a *Archive) measure(p *part) {
	if time.Since(p.measured) < measurePeriod {
		return
	}
	p.bytes, p.measured = diskBytes(p.path), time.Now()
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.growing[p.path] = p.bytes
}

func (a *Archive) finish(p *part) error {
	err := errors.Join(p.Close(), p.writer.Close())
	done := kept{p.path, diskBytes(p.path), time.Now()}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	delete(a.growing, p.path)
	a.kept = append(a.kept, done)
	return err
}
