package mpi

import (
	"encoding/binary"
	"hash/fnv"
	"slices"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes/calls"
	"github.com/dmbpf/dmbpf/trace"
)

// A comm is a communicator or window as one process sees it.
type comm struct {
	id trace.CommID
	// peers maps the ranks that calls name to world ranks. It is nil where they are unknown.
	peers []int32
	// self is the process's own world rank.
	self int32
}

// worldRank translates a rank of a record. The comm may be nil.
func (c *comm) worldRank(rank int32) int32 {
	const root = -4 // RANK_ROOT
	switch {
	case rank == trace.None || rank == trace.Any:
		return rank
	case c == nil:
		return trace.Unknown
	case rank == root:
		return c.self
	case rank < 0 || int(rank) >= len(c.peers):
		return trace.Unknown
	}
	return c.peers[rank]
}

func (c *comm) identity() trace.CommID {
	if c == nil {
		return 0
	}
	return c.id
}

// A listing is a communicator whose members are arriving.
type listing struct {
	bpf.MPIMpiComm
	members []int64
}

func (d *decoder) beginComm(record *bpf.MPIMpiComm) {
	const maxMembers = 512 * 512 // MAX_TURNS: the members of a larger one do not follow.
	if record.Size+record.RemoteSize > maxMembers {
		delete(d.comms, record.Comm)
	}
	d.listings[record.Head.Thread] = &listing{MPIMpiComm: *record}
}

func (d *decoder) addMembers(record *bpf.MPIMpiMembers, out *calls.Output) {
	l := d.listings[record.Head.Thread]
	if l == nil || l.Comm != record.Comm || int(record.First) != len(l.members) {
		return // A record was lost, so the kernel will describe it again.
	}
	total := int(l.Size + l.RemoteSize)
	if l.members = append(l.members, record.Members[:]...); len(l.members) < total {
		return
	}
	delete(d.listings, record.Head.Thread)
	l.members = l.members[:total]
	if !l.plausible() {
		delete(d.comms, l.Comm)
		return
	}
	local, remote := l.members[:l.Size], l.members[l.Size:]
	c := &comm{self: int32(local[l.Rank]), peers: l.worldRanks(local)}
	if len(remote) > 0 {
		c.peers = l.worldRanks(remote)
	}
	out.SetRank(d.process, c.self)
	// Both groups of an intercommunicator must arrive at the same description.
	if len(remote) > 0 && remote[0] < local[0] {
		local, remote = remote, local
	}
	members := l.worldRanks(slices.Concat(local, remote))
	c.id = identify(out.Registry.Process(d.process).World, l.Contexts, members)
	d.comms[l.Comm] = c
	out.AddComm(trace.Comm{ID: c.id, API: "mpi", Name: l.name(), Size: int32(total), Members: members})
}

// plausible guards against a library whose groups are laid out otherwise than assumed.
func (l *listing) plausible() bool {
	sorted := slices.Sorted(slices.Values(l.members))
	if l.Rank < 0 || l.Rank >= l.Size || slices.Contains(sorted, trace.Unknown) || len(slices.Compact(sorted)) < len(l.members) {
		return false
	}
	if l.isWorld() {
		for rank, member := range l.members {
			if int32(member) != int32(rank) {
				return false
			}
		}
	}
	return !slices.ContainsFunc(l.members, func(member int64) bool { return int32(member) < 0 })
}

func (l *listing) isWorld() bool { return l.Contexts == [2]uint32{} }

func (l *listing) name() string {
	const windowContext = 0xffffffff
	switch {
	case l.isWorld():
		return "MPI_COMM_WORLD"
	case l.Contexts[0] == windowContext:
		return "window"
	}
	return ""
}

// worldRanks gives the members of other jobs, such as spawned ones, no rank.
func (l *listing) worldRanks(members []int64) []int32 {
	ownJob := l.members[l.Rank] >> 32
	ranks := make([]int32, len(members))
	for i, member := range members {
		if ranks[i] = int32(member); member>>32 != ownJob {
			ranks[i] = trace.Unknown
		}
	}
	return ranks
}

// identify hashes what the members agree on. The context alone is not enough:
// the disjoint results of one split share it.
func identify(world uint64, contexts [2]uint32, members []int32) trace.CommID {
	slices.Sort(contexts[:])
	hash := fnv.New64a()
	for _, part := range []any{world, contexts, members} {
		_ = binary.Write(hash, binary.LittleEndian, part) // A hash takes any write.
	}
	return trace.CommID(hash.Sum64() | 1)
}
