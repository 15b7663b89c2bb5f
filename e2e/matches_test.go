package e2e

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/dmbpf/dmbpf/trace"
)

// The tags of testdata/truth/truth.h.
const (
	truncatedTag    = 999
	lastingCommTags = 1000
	passingCommTags = 2000
)

// A half is one rank's side of a message or a collective.
type half struct {
	trace.Event
	// ordinal counts the earlier collectives of the rank on the communicator.
	ordinal int
	// required is false where docs/recording.md allows it to stay unmatched.
	required bool
}

// The messages of a channel do not overtake each other.
type channel struct {
	route
	comm trace.CommID
	tag  int32
}

func channelOf(h *history, e trace.Event) channel {
	if e.Role == trace.Send {
		return channel{route{h.rank(e), e.Peer}, e.Comm, e.Tag}
	}
	return channel{route{e.Peer, h.rank(e)}, e.Comm, e.Tag}
}

func (job truthJob) halves(h *history) (halves []half) {
	type member struct {
		process trace.ProcessID
		comm    trace.CommID
	}
	ordinals, sides := map[member]int{}, map[channel]int{}
	for _, e := range h.events {
		if isMessage(e) {
			sides[channelOf(h, e)]++
		}
	}
	// A failed call hides whether a message went, so nothing after the first is required.
	sure := len(job.unknowable) == 0
	for _, e := range h.events {
		sure = sure && !e.Flags.Has(trace.Failed)
		switch {
		case isMessage(e) && e.Tag != truncatedTag:
			// After a late attach, several messages on one channel may leave their order in doubt.
			provable := h.processes[e.Process].FromBirth || sides[channelOf(h, e)] == 2
			halves = append(halves, half{Event: e, required: sure && provable})
		case e.Role == trace.Collective && !e.Flags.Has(trace.Failed) && h.comms[e.Comm].Size != 1:
			who := member{e.Process, e.Comm}
			halves = append(halves, half{e, ordinals[who], sure && h.processes[e.Process].FromBirth})
			ordinals[who]++
		}
	}
	return halves
}

func (job truthJob) checkMatches(t *testing.T, h *history) {
	t.Helper()
	found, groups := faults{}, map[uint64][]half{}
	halves := job.halves(h)
	for _, e := range halves {
		if e.Match != 0 {
			groups[e.Match] = append(groups[e.Match], e)
		}
	}
	describe := func(e half) string {
		return fmt.Sprintf("%s in %s on rank %d %+v", h.op(e.Event), h.sites[e.Site].Function, h.rank(e.Event), transferOf(e.Event))
	}
	for _, e := range halves {
		group, size := groups[e.Match], 2
		if e.Role == trace.Collective {
			size = int(h.comms[e.Comm].Size)
		}
		if e.required && len(group) != size {
			found.add("unmatched "+e.Role.String()+" in "+h.sites[e.Site].Function, "%s has %d of %d sides", describe(e), len(group), size)
		}
		for _, other := range group {
			if other != e && !belongTogether(h, e, other) {
				found.add("wrong match of "+e.Role.String(), "%s with %s", describe(e), describe(other))
			}
		}
	}
	found.report(t)
}

func belongTogether(h *history, a, b half) bool {
	if a.Role == trace.Collective {
		return a.Op == b.Op && a.Comm == b.Comm && a.ordinal == b.ordinal && a.Process != b.Process
	}
	return a.Role != b.Role && channelOf(h, a.Event) == channelOf(h, b.Event) &&
		(a.Bytes == b.Bytes || min(a.Bytes, b.Bytes) == trace.Unknown)
}

// checkCommunicators relies on tags that each belong to one communicator, on which every member sends.
func checkCommunicators(t *testing.T, h *history) {
	t.Helper()
	idsOfTag, ranksOfTag := map[int32]map[trace.CommID]int{}, map[int32]map[int32]int{}
	for _, e := range h.events {
		if isMessage(e) && e.Tag >= lastingCommTags {
			count(idsOfTag, e.Tag, e.Comm)
			count(ranksOfTag, e.Tag, h.rank(e))
		}
	}
	found, lasting := faults{}, map[trace.CommID]int32{}
	for tag, ids := range idsOfTag {
		members := slices.Sorted(maps.Keys(ranksOfTag[tag]))
		if len(ids) != 1 {
			found.add("members disagree on a communicator", "tag %d has %v", tag, ids)
			continue
		}
		for id := range ids {
			comm := h.comms[id]
			if int(comm.Size) != len(members) || !slices.Equal(slices.Sorted(slices.Values(comm.Members)), members) {
				found.add("wrong members", "tag %d is on %+v, want %v", tag, comm, members)
			}
			if tag < passingCommTags {
				if other, taken := lasting[id]; taken {
					found.add("two communicators share an id", "tags %d and %d", min(tag, other), max(tag, other))
				}
				lasting[id] = tag
			}
		}
	}
	found.report(t)
}
