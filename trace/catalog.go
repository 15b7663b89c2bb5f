package trace

// OpID, SiteID and RegionID number the entries of one history densely from 1; 0 means none.
type (
	OpID     uint16
	SiteID   uint32
	RegionID uint32
)

// An Op is a traced function.
type Op struct {
	ID OpID
	// API is "mpi", "cuda" or "nccl".
	API string
	// Name is the documented name, without a profiling prefix or a version suffix.
	Name string
	// Never holds roles that no call of it gives an event, so that a [Gap] in it hides none of those.
	Never Roles
}

// A Site is a place in the job's code that made a call.
type Site struct {
	ID SiteID
	// File is the path of the program or library, and Offset the return address within it.
	File   string
	Offset uint64
	// Function is demangled, and empty where the file has no symbol there.
	Function string
	// Source and Line are where the call is written, if the file has debug information.
	// They come a little later, in a row that replaces the first.
	Source string
	Line   int32
}

// A Region is a named stretch of the application.
type Region struct {
	ID   RegionID
	Name string
}

// A CommID is the same in every member of a communicator, on every node.
type CommID uint64

// A Comm is a group of processes that communicate.
type Comm struct {
	ID  CommID
	API string
	// Name is set for predefined communicators, such as MPI_COMM_WORLD.
	Name string
	// Size counts the members, of both groups for an intercommunicator.
	Size int32
	// Members lists their world ranks, where those are known.
	Members []int32
}

// A ProcessID joins a pid to its start time, so that a reused pid is another process.
type ProcessID uint64

// pidBits covers the kernel's PID_MAX_LIMIT.
const pidBits = 22

// NewProcessID takes the start time in clock ticks, as /proc/PID/stat gives it.
func NewProcessID(pid int, startTicks uint64) ProcessID {
	return ProcessID(startTicks<<pidBits | uint64(pid))
}

// PID is the process's number in the tracer's pid namespace.
func (id ProcessID) PID() int { return int(id & (1<<pidBits - 1)) }

// A Process is one traced process. A later row with the same ID replaces an earlier one.
type Process struct {
	ID ProcessID
	// Parent is 0 for a process that tracing began with.
	Parent ProcessID
	// Name is the kernel's short name of the program. Arguments are never recorded.
	Name string
	// Rank is the world rank, or None.
	Rank int32
	// World tells apart the parallel jobs of one history; ranks are unique within it.
	World uint64
	// Start and End bound the time that it was traced. End is 0 until it exits.
	Start, End int64
	// FromBirth is true when none of its calls came before tracing began.
	FromBirth bool
}
