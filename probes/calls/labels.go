package calls

import "github.com/dmbpf/dmbpf/trace"

// A Labeller is a [Decoder] that knows the application's regions, and so labels the events of all others.
type Labeller interface {
	// RegionAt returns the innermost region around a thread's call that began at start and has just ended, or 0.
	RegionAt(thread int32, start int64) trace.RegionID
}

// decodeIn decodes a record, and puts its events into the region around the call. The labeller may be nil.
func decodeIn(labeller Labeller, decoder Decoder, call *Call, out *Output) {
	first := len(out.Events)
	if decoder.Decode(call, out); labeller == nil {
		return
	}
	region := labeller.RegionAt(int32(call.Head.Thread), int64(call.Head.StartNs))
	for i := first; i < len(out.Events); i++ {
		out.Events[i].Region = region
	}
}
