package calls

import (
	"context"
	"time"

	"github.com/dmbpf/dmbpf/probes/lines"
	"github.com/dmbpf/dmbpf/trace"
)

// findLines gives sites their source lines beside the tracing, since a large file takes seconds.
// The function that it returns does the rest, once there are no more sites to come.
func (t *Tracer) findLines(ctx context.Context) (finish func()) {
	const leastPause, pausePerWork = time.Second, 20
	ctx, stop := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for pause := leastPause; sleep(ctx, pause); {
			began := time.Now()
			t.addLines()
			pause = max(leastPause, pausePerWork*time.Since(began))
		}
	}()
	return func() {
		stop()
		<-done
		t.addLines()
	}
}

// askLines notes a new site of a file that has debug information.
func (t *Tracer) askLines(f *file, site trace.Site) {
	if t.unlined[f] == nil {
		f.users++
	}
	t.unlined[f] = append(t.unlined[f], site)
}

// addLines lists the noted sites again, with their lines.
func (t *Tracer) addLines() {
	t.mutex.Lock()
	unlined := t.unlined
	t.unlined = map[*file][]trace.Site{}
	t.mutex.Unlock()
	for f, sites := range unlined {
		addresses := make([]uint64, len(sites))
		for i, site := range sites {
			addresses[i] = site.Offset - 1 // The call lies just before its return address.
		}
		positions, err := lines.Find(f.elf.Handle(), addresses)
		t.mutex.Lock()
		if err != nil && f.hasLines {
			f.hasLines = false
			t.notify("call sites in %s get no source lines: %v", f.elf.Path, err)
		}
		for i, position := range positions {
			if sites[i].Source, sites[i].Line = position.File, position.Line; position.Line != 0 {
				t.out.Sites = append(t.out.Sites, sites[i])
			}
		}
		t.drop(f)
		t.mutex.Unlock()
	}
}
