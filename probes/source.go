// Package probes defines a source of history. Its subfolders are the sources
// and the parts that they share.
package probes

import (
	"context"

	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/trace"
)

// A Source observes one kind of activity. It is already observing when its constructor returns.
type Source interface {
	// Run hands batches to out until ctx ends, then hands over what is left and
	// releases what it holds. Even with nothing to say it sends a batch every
	// few tens of milliseconds, because the history only advances to the
	// earliest Until of all sources.
	Run(ctx context.Context, out trace.Sink) error
}

// Notify tells the user, in one line, what cannot be traced and why. It is safe for concurrent use.
type Notify func(format string, args ...any)

// Now reads the clock that all of a history is on, the one of bpf_ktime_get_ns.
func Now() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // It fails only for an unknown clock.
	return now.Nano()
}
