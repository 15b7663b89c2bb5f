package follow

import (
	"sync"
	"time"

	"github.com/dmbpf/dmbpf/trace"
)

const (
	// maxBusy bounds the threads that one user's stalled processes can occupy.
	maxBusy = 64
	// maxQueued bounds the work that waits behind a stalled process.
	maxQueued = 256
	// settleTime is how long the end of tracing waits for work that has begun.
	settleTime = time.Second
)

// lanes run the work on each process in order, and apart from that on others.
// Reading a process's memory or files can take as long as its user likes.
type lanes struct {
	mutex  sync.Mutex
	queues map[trace.ProcessID][]func()
	// busy has a token for each of a user's lanes that is working.
	busy map[uint32]chan struct{}
	// idle is closed once there is no queue.
	idle chan struct{}
}

// later puts work in a process's lane.
func (f *Follower) later(id trace.ProcessID, work func()) {
	f.lanes.add(id, f.Origin(id).Owner, work)
}

func (l *lanes) add(id trace.ProcessID, owner uint32, work func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(l.queues) == 0 {
		l.queues, l.busy, l.idle = map[trace.ProcessID][]func(){}, map[uint32]chan struct{}{}, make(chan struct{})
	}
	if l.busy[owner] == nil {
		l.busy[owner] = make(chan struct{}, maxBusy)
	}
	queue, running := l.queues[id]
	if l.queues[id] = append(queue, work); !running {
		go l.run(id, l.busy[owner])
	}
}

func (l *lanes) run(id trace.ProcessID, busy chan struct{}) {
	busy <- struct{}{}
	defer func() { <-busy }()
	for work := l.next(id); work != nil; work = l.next(id) {
		work()
	}
}

func (l *lanes) next(id trace.ProcessID) func() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if queue := l.queues[id]; len(queue) > 0 {
		l.queues[id] = queue[1:]
		return queue[0]
	}
	if delete(l.queues, id); len(l.queues) == 0 {
		close(l.idle)
	}
	return nil
}

func (l *lanes) isFull(id trace.ProcessID) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return len(l.queues[id]) >= maxQueued
}

// wait returns when no work is left, or when giveUp says so.
func (l *lanes) wait(giveUp <-chan time.Time) {
	l.mutex.Lock()
	idle := l.idle
	l.mutex.Unlock()
	if idle == nil {
		return
	}
	select {
	case <-idle:
	case <-giveUp:
	}
}
