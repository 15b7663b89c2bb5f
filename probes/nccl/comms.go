package nccl

import (
	"encoding/binary"
	"hash/fnv"
	"slices"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/probes/calls"
	"github.com/dmbpf/dmbpf/probes/cuda"
	"github.com/dmbpf/dmbpf/probes/gpucall"
	"github.com/dmbpf/dmbpf/trace"
)

// A member is one rank of a communicator.
type member struct {
	id   trace.CommID
	rank int32
}

// A comm is a communicator as one member holds it. Its id is 0 where it could not be read.
type comm struct {
	member
	size   int32
	device int8
	// isWorld is true where its ranks are taken to be the job's.
	isWorld bool
}

var unreadable = comm{size: trace.Unknown, device: trace.Unknown}

func identity(words ...uint64) trace.CommID {
	hash := fnv.New64a()
	_ = binary.Write(hash, binary.LittleEndian, words) // A hash takes all.
	return trace.CommID(hash.Sum64())
}

// A sighting is a communicator's address, with the fields that the kernel read there.
type sighting struct {
	address uint64
	fields  [3]uint64
}

func (d *decoder) commOf(row *detail, record *bpf.GPUGpuCall, out *calls.Output) comm {
	seen := sighting{row.Value(record, "comm") | record.Out, record.Field}
	if !row.layout.hashed {
		seen.fields[0] = 0
	}
	if c, ok := d.comms[seen]; ok && !row.Has("made") {
		return c
	}
	c := comm{member{rank: int32(seen.fields[1])}, int32(seen.fields[1] >> 32), cuda.Ordinal(int32(seen.fields[2])), false}
	if c.rank < 0 || c.rank >= c.size {
		return unreadable
	}
	switch id, made := d.uniqueIDs[seen.address]; {
	case row.layout.hashed:
		c.id = identity(seen.fields[0], uint64(c.size))
	case made:
		c.id = id
	default: // Nothing ties it to the other members.
		c.id = identity(uint64(d.process), seen.address, d.freed)
	}
	d.join(&c, out)
	keyed.Put(&d.comms, gpucall.MaxEntries, seen, c)
	return c
}

// join enters a communicator into the history, and the process among its members.
func (d *decoder) join(c *comm, out *calls.Output) {
	out.AddComm(trace.Comm{ID: c.id, API: "nccl", Size: c.size})
	if c.size > 1 && out.Registry.Process(d.process).Rank < 0 {
		// No launcher numbered the process, so its first communicator does.
		out.JoinWorld(d.process, c.rank, uint64(c.id))
	}
	own := out.Registry.Process(d.process)
	if own.Rank < 0 {
		return
	}
	c.isWorld = own.Rank == c.rank && (own.World == uint64(c.id) || c.size == d.worldSize)
	keyed.Put(&d.api.members, gpucall.MaxEntries, c.member, own.Rank)
}

// worldRank gives a peer's rank in the job. One that is not traced here is inferred
// where the communicator is as large as the job and keeps this process's rank.
func (d *decoder) worldRank(c comm, peer int32) (rank int32, flags trace.Flags) {
	if rank, ok := d.api.members[member{c.id, peer}]; ok {
		return rank, 0
	}
	if c.isWorld {
		return peer, trace.Inferred
	}
	return trace.Unknown, 0
}

// created notes a new communicator. One that is made in a group, or without blocking, is not filled in yet.
func (d *decoder) created(row *detail, record *bpf.GPUGpuCall, grouped bool, out *calls.Output) {
	if at := slices.Index(row.Signature, "id"); at >= 0 && !row.layout.hashed {
		keyed.Put(&d.uniqueIDs, gpucall.MaxEntries, record.Out, identity(record.Args[at:len(row.Signature)]...))
	}
	if record.Head.Result == 0 && !grouped {
		d.commOf(row, record, out)
	}
}

func (d *decoder) destroyed(address uint64) {
	d.freed++
	delete(d.uniqueIDs, address)
	for seen := range d.comms {
		if seen.address == address {
			delete(d.comms, seen)
		}
	}
}
