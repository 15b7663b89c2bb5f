package detail

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/dmbpf/dmbpf/trace"
)

// cachedBlocks makes a zoom into what was just seen free.
const cachedBlocks = 32

// An archive reads detail back from a recording, which may still be growing.
type archive struct {
	// dir is empty where there is no recording.
	dir string

	mutex  sync.Mutex
	opened *edition
	// cache has the most recently used block last.
	cache []decoded
	// buffers holds *[]trace.Event.
	buffers sync.Pool
}

// An edition is a recording as it was when it was opened. One that has been replaced is
// left to the collector, which closes its files, because a query may still be reading it.
type edition struct {
	*trace.Recording
	blocks []block
}

type block struct {
	*trace.EventBlock
	key blockKey
}

// A blockKey tells blocks apart across editions, of which only the last block differs.
type blockKey struct {
	place  int
	events int64
	// horizon changes when classes are numbered anew.
	horizon int64
}

type decoded struct {
	key   blockKey
	calls []call
}

// edition gives one that has all that ends before a time, or nil if there is none.
func (a *archive) edition(until int64) (*edition, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.dir == "" {
		return nil, nil
	}
	if a.opened == nil || !a.opened.reaches(until) {
		recording, err := trace.Open(a.dir)
		if err != nil {
			return nil, err
		}
		if err := a.adopt(recording); err != nil {
			return nil, err
		}
	}
	if !a.opened.reaches(until) {
		return nil, nil
	}
	return a.opened, nil
}

func (e *edition) reaches(until int64) bool {
	return e.Info.Closed || len(e.blocks) > 0 && e.blocks[len(e.blocks)-1].End >= until
}

func (a *archive) adopt(recording *trace.Recording) error {
	blocks, err := recording.EventBlocks()
	if err != nil {
		return fmt.Errorf("reading %s: %w", a.dir, err)
	}
	a.opened = &edition{Recording: recording}
	for i := range blocks {
		a.opened.blocks = append(a.opened.blocks, block{&blocks[i], blockKey{place: i, events: blocks[i].Events}})
	}
	return nil
}

func (a *archive) close() error {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.opened == nil {
		return nil
	}
	return a.opened.Close()
}

func (a *archive) cached(key blockKey) []call {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	at := slices.IndexFunc(a.cache, func(d decoded) bool { return d.key == key })
	if at < 0 {
		return nil
	}
	found := a.cache[at]
	a.cache = append(slices.Delete(a.cache, at, at+1), found)
	return found.calls
}

func (a *archive) remember(key blockKey, calls []call) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.cache = append(slices.Delete(a.cache, 0, max(len(a.cache)+1-cachedBlocks, 0)), decoded{key, calls})
}

// read hands out the calls of some blocks in order, and decodes a few at once.
func (a *archive) read(ctx context.Context, blocks []block, number func([]trace.Event) ([]call, bool), out func([]call)) error {
	for some := range slices.Chunk(blocks, min(runtime.GOMAXPROCS(0), 4)) {
		if err := ctx.Err(); err != nil {
			return err
		}
		var group errgroup.Group
		results := make([][]call, len(some))
		for i, b := range some {
			group.Go(func() (err error) {
				results[i], err = a.decode(b, number)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for _, calls := range results {
			out(calls)
		}
	}
	return nil
}

func (a *archive) decode(b block, number func([]trace.Event) ([]call, bool)) (calls []call, err error) {
	if calls := a.cached(b.key); calls != nil {
		return calls, nil
	}
	buffer, ok := a.buffers.Get().(*[]trace.Event)
	if !ok {
		buffer = new([]trace.Event)
	}
	defer a.buffers.Put(buffer)
	if *buffer, err = b.Read(*buffer); err != nil {
		return nil, err
	}
	calls, complete := number(*buffer)
	if complete {
		a.remember(b.key, calls)
	}
	return calls, nil
}
