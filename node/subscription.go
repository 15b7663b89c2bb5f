package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/dmbpf/dmbpf/node/stream"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/trace"
)

// maxQueued bounds the frames that wait for one reader. Past it, that reader alone loses rows.
const maxQueued = 16 << 20

var errStopping = errors.New("the node's service is stopping")

// A Subscription is one reader's part of the history. Read it with Next, and Close it.
type Subscription struct {
	// Since is where its history begins.
	Since int64

	router *Router
	viewer Viewer
	feed   *feed
	// tree is what it follows, unless its feed is a job's.
	tree tree
	lost int64
	// ending makes the next frame the last.
	ending bool

	mutex sync.Mutex
	// replay comes before frames, and shares its memory with a flight recorder.
	replay, frames []stream.Frame
	queued         int
	ended          bool
	wake           chan struct{}
}

func (r *Router) subscribe(viewer Viewer, since int64) *Subscription {
	s := &Subscription{Since: since, router: r, viewer: viewer, wake: make(chan struct{}, 1)}
	s.feed = &feed{Encoder: stream.NewEncoder(r.catalog, since), deliver: s.deliver}
	r.feeds[s.feed] = true
	return s
}

func (s *Subscription) deliver(until int64) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	b := &s.feed.Batch
	if s.queued > maxQueued && !s.ending {
		s.lost += int64(len(b.Events) + len(b.Traffic) + len(b.Samples) + len(b.Gaps) + len(b.Estimates) + len(b.Standings))
		for _, loss := range b.Losses {
			s.lost += loss.Count
		}
		b.Reset()
		s.feed.Restart()
		return nil
	}
	if s.lost > 0 {
		b.Losses, s.lost = append(b.Losses, trace.Loss{Time: max(probes.Now(), until), Cause: "the reader of the node's history fell behind", Count: s.lost}), 0
	}
	frame, err := s.feed.Flush(until)
	s.frames, s.queued, s.ended = append(s.frames, frame), s.queued+len(frame.Data), s.ending
	select {
	case s.wake <- struct{}{}:
	default:
	}
	return err
}

// Next waits for a frame. It returns [io.EOF] once what was followed has ended.
func (s *Subscription) Next(ctx context.Context) (stream.Frame, error) {
	for {
		if frame, ok, ended := s.take(); ok {
			return frame, nil
		} else if ended {
			return frame, io.EOF
		}
		select {
		case <-s.wake:
		case <-ctx.Done():
			return stream.Frame{}, ctx.Err()
		}
	}
}

func (s *Subscription) take() (frame stream.Frame, ok, ended bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch {
	case len(s.replay) > 0:
		frame, s.replay[0], s.replay = s.replay[0], stream.Frame{}, s.replay[1:]
	case len(s.frames) > 0:
		frame, s.frames[0], s.frames = s.frames[0], stream.Frame{}, s.frames[1:]
		s.queued -= len(frame.Data)
	default:
		return frame, false, s.ended
	}
	return frame, true, false
}

// Close stops the subscription.
func (s *Subscription) Close() {
	s.router.mutex.Lock()
	defer s.router.mutex.Unlock()
	_ = s.router.end(s) // Nobody reads its last frame.
}

func (r *Router) end(s *Subscription) error {
	if !r.feeds[s.feed] {
		return nil
	}
	if delete(r.trees, s); s.feed.job != nil {
		delete(s.feed.job.subscriptions, s)
	}
	s.ending = true
	return r.retire(s.feed)
}

// WatchJob subscribes to the job that a viewer has named, from now on or from the start of its flight recorder.
func (r *Router) WatchJob(viewer Viewer, name string, withHistory bool) (*Subscription, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	j, err := r.find(viewer, name)
	switch {
	case err != nil:
		return nil, err
	case j.feed == nil && !withHistory:
		return nil, fmt.Errorf("job %s has ended; `dmbpf save --job %s -o DIR` keeps its last minutes", j.key.ID, j.key.ID)
	case j.feed == nil && j.tape.Since() == 0:
		return nil, fmt.Errorf("the history of job %s has made way for newer ones; the service's --history-size sets the room", j.key.ID)
	case j.feed == nil:
		return &Subscription{Since: j.tape.Since(), router: r, replay: j.tape.Frames(), ended: true}, nil
	}
	if err := r.flush(j.feed); err != nil {
		return nil, err
	}
	s := r.subscribe(viewer, probes.Now())
	s.feed.job, j.subscriptions[s] = j, true
	if withHistory {
		s.Since, s.replay = j.tape.Since(), j.tape.Frames()
	}
	for p := range j.members {
		// It takes the job's own seat, so that its rows continue those of the flight recorder.
		if i := slices.Index(p.feeds, j.feed); i >= 0 {
			p.sit(seat{s.feed, p.seats[i].since})
		}
	}
	return s, nil
}

func (r *Router) find(viewer Viewer, name string) (*job, error) {
	if r.closed {
		return nil, errStopping
	}
	visible := r.visible(viewer)
	for _, name := range []string{name, "pid-" + strings.TrimSpace(name)} {
		var names []string
		var found *job
		for _, j := range visible {
			if j.key.IsNamed(name) {
				found, names = j, append(names, j.key.FullName())
			}
		}
		if len(names) == 1 {
			return found, nil
		} else if len(names) > 1 {
			return nil, fmt.Errorf("%q could be %s; give one of those", name, strings.Join(names, " or "))
		}
	}
	return nil, fmt.Errorf("no job %q of yours is on this node; `dmbpf jobs` lists those that are", name)
}
