package metrics

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/procfs"
	"golang.org/x/net/netutil"

	"github.com/dmbpf/dmbpf/node"
)

const (
	maxConnections = 256
	// scrapePause keeps the scrapes of all who have no token to a small share of a core.
	scrapePause = 100 * time.Millisecond
	timeout     = 10 * time.Second
)

// A Server is the endpoint /metrics. A scraper that has the token sees all jobs. Without it, one
// on this node sees those that its user may, and one elsewhere only the node's own counters.
type Server struct {
	listener net.Listener
	token    string
}

// Listen takes a port. With a bare port it listens on loopback. tokenFile may be empty.
func Listen(address, tokenFile string) (*Server, error) {
	s := &Server{}
	if tokenFile != "" {
		text, err := os.ReadFile(tokenFile)
		if s.token = strings.TrimSpace(string(text)); err != nil {
			return nil, fmt.Errorf("--metrics-token-file: %w", err)
		} else if s.token == "" {
			return nil, fmt.Errorf("--metrics-token-file %s is empty; `openssl rand -hex 16` makes a token", tokenFile)
		}
	}
	if address = strings.TrimSpace(address); !strings.Contains(address, ":") {
		address = "127.0.0.1:" + address
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--metrics: %w; give a free port, such as 9789 or 0.0.0.0:9789", err)
	}
	s.listener = netutil.LimitListener(listener, maxConnections)
	return s, nil
}

// URL is where to scrape.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() + "/metrics" }

// Close gives the port back.
func (s *Server) Close() { _ = s.listener.Close() }

// Serve answers until ctx ends.
func (s *Server) Serve(ctx context.Context, router *node.Router, budget float64) error {
	own := prometheus.NewRegistry()
	own.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	turns := time.Tick(scrapePause)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		viewer := node.Operator
		switch token, given := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); {
		case given && (s.token == "" || subtle.ConstantTimeCompare([]byte(token), []byte(s.token)) != 1):
			http.Error(w, "That is not the token in dmbpf's --metrics-token-file.", http.StatusUnauthorized)
			return
		case !given:
			select {
			case <-turns:
				viewer = localUser(r)
			case <-r.Context().Done():
				return
			}
		}
		jobs := prometheus.NewRegistry()
		jobs.MustRegister(collector{router, viewer, budget})
		promhttp.HandlerFor(prometheus.Gatherers{own, jobs}, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
	server := &http.Server{Handler: mux, ReadTimeout: timeout, WriteTimeout: timeout, MaxHeaderBytes: 16 << 10}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("--metrics: %w", err)
	}
	return nil
}

// localUser asks the kernel who owns the other end of a connection.
func localUser(r *http.Request) node.Viewer {
	// The kernel lists a socket that has been closed as root's, so only this state counts.
	const established = 1
	proc, err := procfs.NewDefaultFS()
	client, clientErr := net.ResolveTCPAddr("tcp", r.RemoteAddr)
	server, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if err != nil || clientErr != nil || !ok {
		return node.Nobody
	}
	// A node may lack either table.
	four, _ := proc.NetTCP() //nolint:staticcheck // Netlink is faster, but scrapePause bounds the cost.
	six, _ := proc.NetTCP6() //nolint:staticcheck // The same.
	for _, s := range append(four, six...) {
		if s.St == established && s.Inode != 0 && s.LocalAddr.Equal(client.IP) && int(s.LocalPort) == client.Port &&
			s.RemAddr.Equal(server.IP) && int(s.RemPort) == server.Port {
			return node.Viewer(s.UID)
		}
	}
	return node.Nobody
}
