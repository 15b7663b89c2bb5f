// Package trace defines the history of a traced job and stores it as a recording.
//
// Every time is in nanoseconds on the node's CLOCK_MONOTONIC.
package trace

// Values that stand in for a number in the fields of an [Event] and a [Process].
const (
	// Unknown marks a value that exists but could not be observed.
	Unknown = -1
	// None marks a field that does not apply, and the peer MPI_PROC_NULL.
	None = -2
	// Any marks the wildcard peer or tag of a receive that has not completed.
	Any = -3
)

// An Event is one call, or one further transfer that belongs to a call (see [Part]).
// It holds no pointers, so the collector skips millions of them.
type Event struct {
	// End is when the call returned. A history is ordered by it.
	End int64
	// Duration is the time that the thread spent in the call, which for an
	// [Async] call says nothing about the transfer.
	Duration int64
	// Posted is when the operation was begun: the start of the call itself, or
	// of the earlier call that this row completes. It is unique within a thread,
	// so it links a [PostReceive] or an [Async] row to its completion.
	// It is Unknown for an operation that was begun before tracing.
	Posted int64
	// Match is shared by a send and its receive, and by the members of one
	// collective. The correlator sets it; 0, or a number that no other row has, means unmatched.
	Match uint64
	// Bytes moved, or Unknown. It is 0 for a failed call.
	Bytes   int64
	Process ProcessID
	// Comm is the communicator or window, or 0.
	Comm CommID
	// Stream is the GPU stream's handle, where Device is not None.
	Stream uint64
	Thread int32
	// Peer is the other side, or a collective's root, as a world rank.
	Peer int32
	Tag  int32
	// Result is the library's own return code.
	Result int32
	Site   SiteID
	// Path ends at Site.
	Path   PathID
	Region RegionID
	// Op is the function that began the operation; its bytes count there.
	Op OpID
	// Within is the other traced function that the thread was in, or 0: the
	// wait that completed Op, or the NCCL or MPI call around a CUDA call.
	Within OpID
	Flags  Flags
	// Device is the GPU's ordinal in the process, and for a copy between GPUs
	// the destination's; PeerDevice is then the source's.
	Device, PeerDevice int8
	Role               Role
}

// Start is when the call was entered.
func (e *Event) Start() int64 { return e.End - e.Duration }

// Flags qualify an [Event].
type Flags uint16

// The flags of an event.
const (
	// Part marks a row that is not a call of its own and adds no count and no
	// time: the receive of an MPI_Sendrecv, a request that a wait completed, one
	// copy of a batch. It has the End and Duration of the call that it came from.
	Part Flags = 1 << iota
	// Failed marks a call that returned an error.
	Failed
	// Unfinished marks a call whose return was not seen, as when an exception
	// left it. End is its start, and its duration and result are unknown.
	Unfinished
	// Async marks a call that only began its transfer.
	Async
	// Inferred marks a row whose direction, device, pinning or match was deduced, not observed.
	Inferred
	// Synchronizing marks a collective that no member leaves before all have entered.
	Synchronizing
	// Pinned and Pageable describe the host side of a GPU copy; with neither, it is unknown.
	Pinned
	Pageable
	// Late marks a row that reached the correlator after its place in the order had passed.
	Late
	// Resent marks a copy to a GPU of the buffer that its site sent last, which its thread has had no time to refill.
	Resent
)

// Has reports whether any of the given flags is set.
func (f Flags) Has(flags Flags) bool { return f&flags != 0 }

// A Role says what an [Event] does with its bytes.
type Role uint8

// The roles of an event. Recordings store their names, so a name never changes.
const (
	// Call moves nothing by itself: a wait, a probe, a launch, an allocation.
	Call Role = iota
	// Send is one point-to-point message to Peer.
	Send
	// Receive is one message that arrived from Peer.
	Receive
	// PostReceive announces a receive. A Receive or Complete row with the same Posted ends it.
	PostReceive
	// Complete ends the operation with the same Posted, and moves nothing more.
	Complete
	Collective
	// Put and Get are one-sided transfers to and from Peer.
	Put
	Get
	FileRead
	FileWrite
	HostToDevice
	DeviceToHost
	DeviceToDevice
	HostToHost
	// Copy is a GPU copy whose direction is unknown.
	Copy
	// Fill sets GPU memory.
	Fill
)

// RoleNames holds the name of each [Role].
var RoleNames = [...]string{
	Call: "call", Send: "send", Receive: "receive", PostReceive: "post_receive", Complete: "complete",
	Collective: "collective", Put: "put", Get: "get", FileRead: "file_read", FileWrite: "file_write",
	HostToDevice: "host_to_device", DeviceToHost: "device_to_host", DeviceToDevice: "device_to_device",
	HostToHost: "host_to_host", Copy: "copy", Fill: "fill",
}

func (r Role) String() string { return RoleNames[r] }

// Roles is a set of roles.
type Roles uint32

// RolesOf makes a set.
func RolesOf(roles ...Role) (set Roles) {
	for _, role := range roles {
		set |= 1 << role
	}
	return set
}

// Has reports whether the set holds the role.
func (r Roles) Has(role Role) bool { return r>>role&1 != 0 }
