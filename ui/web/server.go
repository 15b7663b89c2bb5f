// Package web serves the linked views to a browser.
package web

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

// A Server is a [Handler] on a port of its own.
type Server struct {
	// URL opens the views, and holds the secret.
	URL string
	// Exposed is set where other machines can connect.
	Exposed bool

	access   Access
	listener net.Listener
	stop     func() error
}

// Listen takes a port. The address is a port, a host, or both; without a host
// it is on loopback, and without a port on any free one. Proxies is as in [Access].
func Listen(address string, proxies []string) (*Server, error) {
	host, port := splitAddress(address)
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: %w. Give --listen a free port, such as 8080 or 127.0.0.1:8080", address, err)
	}
	bound := listener.Addr().(*net.TCPAddr)
	hostname, _ := os.Hostname() // Without it, the machine's addresses still work.
	s := &Server{
		Exposed: !bound.IP.IsLoopback(), listener: listener, stop: listener.Close,
		access: Access{Secret: rand.Text(), Names: []string{host, hostname}, Proxies: proxies},
	}
	if bound.IP.IsUnspecified() && hostname != "" {
		host = hostname
	}
	s.URL = fmt.Sprintf("http://%s/?%s=%s", net.JoinHostPort(host, strconv.Itoa(bound.Port)), secretParameter, s.access.Secret)
	return s, nil
}

func splitAddress(address string) (host, port string) {
	address = strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(address), "http://"), "/")
	host, port, err := net.SplitHostPort(address)
	if _, notNumber := strconv.Atoi(address); notNumber == nil {
		port = address
	} else if err != nil {
		host = strings.Trim(address, "[]")
	}
	if host == "" {
		host = "127.0.0.1"
	}
	return host, port
}

// Start serves in the background until Close.
func (s *Server) Start(views Views) { s.serve(Handler(s.access, views)) }

func (s *Server) serve(handler http.Handler) {
	// Closing an http.Server leaves websockets open, so they end with this context.
	ctx, cancel := context.WithCancel(context.Background())
	server := &http.Server{
		Handler: handler, BaseContext: func(net.Listener) context.Context { return ctx },
		ReadTimeout: 10 * time.Second, WriteTimeout: writeTimeout, MaxHeaderBytes: 64 << 10,
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(s.listener) }()
	s.stop = func() error {
		cancel()
		err := server.Close()
		if cause := <-ended; !errors.Is(cause, http.ErrServerClosed) {
			return cause
		}
		return err
	}
}

// Close gives the port back and ends every connection.
func (s *Server) Close() error { return s.stop() }
