package service

import (
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/node"
)

const (
	// A user may have maxConnections, and is answered once in each requestPause.
	maxConnections = 16
	requestPause   = 20 * time.Millisecond
	maxRequest     = 64 << 10
	requestTimeout = 5 * time.Second
	// lastFrames is how long clients get to read the rest when the service stops.
	lastFrames = 2 * time.Second
)

// A Server answers on one socket.
type Server struct {
	listener *net.UnixListener

	mutex sync.Mutex
	users map[uint32]*user
}

type user struct {
	connections int
	next        time.Time
}

// Listen takes a socket that all users may connect to.
func Listen(path string) (*Server, error) {
	folder, err := node.TrustedFolder(filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("--socket: %w", err)
	}
	path = filepath.Join(folder, filepath.Base(path))
	if conn, err := net.Dial("unix", path); err == nil {
		return nil, errors.Join(fmt.Errorf("another service answers on %s; stop it, or give another --socket", path), conn.Close())
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		_ = os.Remove(path) // A killed service left it. If it stays, listening fails.
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return nil, fmt.Errorf("--socket: %w", err)
	}
	s := &Server{listener: listener, users: map[uint32]*user{}}
	if err := os.Chmod(path, 0o666); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return s, nil
}

// Close removes the socket.
func (s *Server) Close() { _ = s.listener.Close() }

// Serve answers until ctx ends, and then until the router's subscriptions have.
func (s *Server) Serve(ctx context.Context, n *Node) {
	defer context.AfterFunc(ctx, s.Close)()
	var connections sync.WaitGroup
	defer connections.Wait()
	for ctx.Err() == nil {
		conn, err := s.listener.AcceptUnix()
		if err != nil {
			time.Sleep(requestPause) // Descriptors may have run out for now.
			continue
		}
		connections.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { time.AfterFunc(lastFrames, func() { _ = conn.Close() }) })()
			out := gob.NewEncoder(conn)
			if err := s.converse(ctx, n, conn, out); err != nil {
				_ = out.Encode(reply{Error: err.Error()}) // The client may have gone.
			}
		})
	}
}

func (s *Server) enter(uid uint32) (wait time.Duration, ok bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	u := s.users[uid]
	if u == nil {
		u = &user{}
		s.users[uid] = u
	}
	if u.connections == maxConnections {
		return 0, false
	}
	wait = max(time.Until(u.next), 0) + requestPause
	u.connections, u.next = u.connections+1, time.Now().Add(wait)
	return wait, true
}

func (s *Server) leave(uid uint32) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.users[uid].connections--; s.users[uid].connections == 0 {
		delete(s.users, uid)
	}
}

func (s *Server) converse(ctx context.Context, n *Node, conn *net.UnixConn, out *gob.Encoder) error {
	peer, err := peerOf(conn)
	if err != nil {
		return err
	}
	wait, ok := s.enter(peer.Uid)
	if !ok {
		return fmt.Errorf("you have %d connections to the node's service, the most that a user may; end one, and trace a launcher rather than each rank", maxConnections)
	}
	defer s.leave(peer.Uid)
	time.Sleep(wait)
	request, err := readRequest(conn)
	if err != nil {
		return fmt.Errorf("the node's service cannot read the request: %w", err)
	}
	if len(request.PIDs) == 0 && request.Job == "" && !request.Launch {
		return out.Encode(reply{Jobs: n.Router.Jobs(node.Viewer(peer.Uid))})
	}
	return n.stream(ctx, peer, request, conn, out)
}

func readRequest(conn net.Conn) (request Request, err error) {
	if err := conn.SetReadDeadline(time.Now().Add(requestTimeout)); err != nil {
		return request, err
	}
	err = json.NewDecoder(io.LimitReader(conn, maxRequest)).Decode(&request)
	return request, errors.Join(err, conn.SetReadDeadline(time.Time{}))
}

func (n *Node) stream(serving context.Context, peer *unix.Ucred, request Request, conn net.Conn, out *gob.Encoder) error {
	w, err := n.grant(peer, request)
	if err != nil {
		return err
	}
	defer w.close()
	ctx, hangUp := context.WithCancel(context.WithoutCancel(serving))
	defer hangUp()
	go func() {
		_, _ = io.CopyN(io.Discard, conn, maxRequest) // A client says no more, so this returns when it has gone.
		hangUp()
	}()
	for err = out.Encode(reply{Grant: Grant{w.Since, w.budget}}); err == nil; {
		frame, nextErr := w.Next(ctx)
		if nextErr != nil {
			return out.Encode(reply{End: serving.Err() == nil})
		}
		err = out.Encode(reply{Frame: frame})
	}
	return err
}
