package trace

// A Standing is a thread that was found inside a call which had lasted some
// hundred milliseconds. Threads are looked at about once a second, and once at
// attach. A thread that has no row at that Time is in no long call.
//
// A wait on several requests has a row for each, all with the same Time.
type Standing struct {
	Time int64
	// Since is when the call was entered, or Unknown if that was not seen.
	Since   int64
	Process ProcessID
	// Comm is 0, and Peer and Tag are Unknown, where they were not seen.
	Comm   CommID
	Thread int32
	// Peer and Tag are as in an [Event], and may be Any.
	Peer, Tag int32
	Site      SiteID
	// Op is the function that the thread is in.
	Op OpID
	// Role is that of the operation waited for: Receive for a wait on MPI_Irecv.
	// It is Call where there is none, or it is not known.
	Role Role
}
