// Package service lets users reach the node's tracer through a Unix socket. The
// kernel says who is asking; nothing that a client sends does.
package service

import (
	"errors"
	"net"

	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/node/jobs"
	"github.com/dmbpf/dmbpf/node/stream"
)

// DefaultSocket is where the service listens.
const DefaultSocket = "/run/dmbpf/node.sock"

// A Request is sent as JSON, once for each connection. With no target it asks for the list of jobs.
type Request struct {
	// The target is PIDs and their descendants, a Job, or with Launch the children that the client will start.
	PIDs   []int
	Job    string
	Launch bool
	// History puts what the job's flight recorder holds first.
	History bool
	// Budget, if set, is the share of time that the user asked for, or 0 for exact tracing.
	Budget *float64
	// OwnPID shows whether the client's pids are the service's.
	OwnPID int
}

// A reply is sent with gob. The first has an Error, the Jobs or a Grant, and later ones a Frame or the End.
type reply struct {
	Error string
	Jobs  []jobs.Status
	Grant Grant
	Frame stream.Frame
	End   bool
}

// A Grant describes the history that follows.
type Grant struct {
	Since  int64
	Budget float64
}

func peerOf(conn *net.UnixConn) (peer *unix.Ucred, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	var readErr error
	err = raw.Control(func(fd uintptr) { peer, readErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	return peer, errors.Join(err, readErr)
}
