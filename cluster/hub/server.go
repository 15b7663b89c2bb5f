package hub

import (
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// startServer runs NATS within the process, for those who hold the key.
func startServer(a Address, key Key, store string) (*server.Server, error) {
	config, err := key.tlsConfig()
	if err != nil {
		return nil, err
	}
	s, err := server.NewServer(&server.Options{
		Host: a.Host, Port: a.Port, NoSigs: true, JetStream: true, StoreDir: store,
		// Hundreds of tracers shake hands at once when a job starts.
		TLSConfig: config, TLSVerify: true, TLSHandshakeFirst: true, TLSTimeout: 10,
	})
	if err != nil {
		return nil, err
	}
	log := fatalLog{failed: make(chan error, 1)}
	s.SetLogger(log, false, false)
	s.Start()
	select {
	case err = <-log.failed:
	default:
		if s.ReadyForConnections(time.Minute) {
			return s, nil
		}
		err = errors.New("its server did not start")
	}
	s.Shutdown()
	return nil, fmt.Errorf("the hub cannot serve on %s: %w. Give an address of this machine with a free port, and a writable --store", a.hostPort(), err)
}

// A fatalLog keeps the reason for which a server did not start, and drops all else.
type fatalLog struct{ failed chan error }

func (l fatalLog) Fatalf(format string, args ...any) {
	select {
	case l.failed <- fmt.Errorf(format, args...):
	default:
	}
}

func (fatalLog) Noticef(string, ...any) {}
func (fatalLog) Warnf(string, ...any)   {}
func (fatalLog) Errorf(string, ...any)  {}
func (fatalLog) Debugf(string, ...any)  {}
func (fatalLog) Tracef(string, ...any)  {}
