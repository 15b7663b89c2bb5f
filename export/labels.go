package export

import (
	"slices"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
	"github.com/dmbpf/dmbpf/ui/term"
)

// maxLabels bounds memory where sizes or tags never repeat.
const maxLabels = 1 << 15

// label begins an event with its name and arguments. A job's loop repeats them, so they are encoded once.
func (t *timeline) label(e *trace.Event) {
	key := labelKey{e.Bytes, e.Comm, e.Stream, e.Peer, e.Tag, e.Result, e.Site, e.Op, e.Within, e.Flags, e.Device, e.PeerDevice, e.Role}
	if label, known := t.labels[key]; known {
		t.event = append(t.event, label...)
		return
	}
	if len(t.labels) == maxLabels {
		clear(t.labels)
	}
	function := t.Function(e.Op)
	t.name(function.API, function.Op)
	t.describe(e, "bytes")
	t.labels[key] = slices.Clone(t.event)
}

// A labelKey holds all of an event that describe reads.
type labelKey struct {
	bytes              int64
	comm               trace.CommID
	stream             uint64
	peer, tag, result  int32
	site               trace.SiteID
	op, within         trace.OpID
	flags              trace.Flags
	device, peerDevice int8
	role               trace.Role
}

// describe adds an event's arguments.
func (t *timeline) describe(e *trace.Event, bytes string) {
	if e.Role != trace.Call {
		t.word("role", e.Role.String())
	}
	if size, known := analyze.BytesOf(e); !known {
		t.observed(bytes, trace.Unknown)
	} else if size > 0 {
		t.integer(bytes, size)
	}
	t.observed("peer", int64(e.Peer))
	t.observed("tag", int64(e.Tag))
	t.observed("device", int64(e.Device))
	t.observed("source_device", int64(e.PeerDevice))
	if e.Device != trace.None {
		t.argument("stream", argumentPointer, e.Stream)
	}
	if e.Comm != 0 {
		t.argument("comm", argumentPointer, uint64(e.Comm))
	}
	if e.Within != 0 {
		t.word("within", t.Function(e.Within).Op)
	}
	if e.Flags.Has(trace.Failed) {
		t.integer("result", int64(e.Result))
	}
	if flags := flagWords(e.Flags); flags != "" {
		t.word("flags", flags)
	}
	t.site(e.Site)
}

func (t *timeline) observed(name string, value int64) {
	if word := standIn(value); word != "" {
		t.word(name, word)
	} else if value != trace.None {
		t.integer(name, value)
	}
}

func (t *timeline) site(id trace.SiteID) {
	if id == 0 {
		return
	}
	if t.sites[id] == "" {
		t.sites[id] = term.DescribeSite(t.Site(id))
	}
	t.word("caller", t.sites[id])
}
