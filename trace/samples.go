package trace

import "net/netip"

// Traffic is what one process moved through one socket flow between Start and End.
type Traffic struct {
	Start, End int64
	Process    ProcessID
	// Protocol is "tcp" or "udp".
	Protocol string
	// Remote is the zero value where the other end is unknown.
	Local, Remote netip.AddrPort
	// Namespace is the inode of the socket's network namespace.
	Namespace uint32
	// Within is the traced call that the thread was in, or 0.
	Within                   OpID
	SentBytes, ReceivedBytes int64
	Retransmits              int64
	// RoundTrip is TCP's smoothed round-trip time, or Unknown.
	RoundTrip int64
	// Late is as the [Late] flag of an event.
	Late bool
}

// MeterID numbers the meters of one history densely from 1.
type MeterID uint32

// A Meter is one series of samples, of a component, a process, or a process on a component.
type Meter struct {
	ID MeterID
	// Name says what is measured, such as "pcie_tx".
	Name string
	// Unit is "bytes", "bytes/s", "seconds", "joules", "watts", "hertz", "ratio", "count", "index" or "flags".
	Unit string
	// Additive is true where a sample is an amount over its interval, and false where it is a level.
	Additive bool
	// Component is the ID of what is measured, or empty. Process is 0 for all of a component.
	Component string
	Process   ProcessID
}

// A Sample is a meter's value between Start and End.
type Sample struct {
	Start, End int64
	Meter      MeterID
	Value      float64
	// AtLeast marks an amount that may be too low, because its counter was
	// reset or had time to wrap unseen.
	AtLeast bool
	// Late is as the [Late] flag of an event.
	Late bool
}

// A Component is one part of the node's hardware.
type Component struct {
	// ID is unique on the node, such as "gpu0".
	ID string
	// Kind is "socket", "numa", "switch", "gpu" or "nic".
	Kind string
	Name string
	// Address is a PCI address, and UUID a GPU's.
	Address, UUID string
	// CPUs lists the logical CPUs of a socket or NUMA node.
	CPUs []int32
}

// A Link joins two components.
type Link struct {
	From, To string
	// Kind is "contains", "pcie", "nvlink" or "interconnect".
	Kind string
}
