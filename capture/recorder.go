package capture

import (
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/trace"
)

// A Recorder passes a history to a live view and, where there is one, to a
// recording. If the recording fails, as on a full disk, the view goes on.
type Recorder struct {
	View      trace.Sink
	Recording *trace.Writer
	Notify    probes.Notify
	failure   error
}

// Add implements [trace.Sink].
func (r *Recorder) Add(batch *trace.Batch) error {
	if r.Recording != nil && r.failure == nil {
		if r.failure = r.Recording.Offer(batch); r.failure != nil {
			r.Notify("the recording has stopped, and tracing goes on: %v", r.failure)
		}
	}
	return r.View.Add(batch)
}

// Close finishes the recording, and returns why it is incomplete if it is.
func (r *Recorder) Close() error {
	if r.Recording == nil {
		return nil
	}
	if err := r.Recording.Close(); r.failure == nil {
		return err
	}
	return r.failure
}
