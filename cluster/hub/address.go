package hub

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// The ports of a hub's own server, and of a site's.
const (
	DefaultPort = "7447"
	natsPort    = "4222"
)

// An Address says where a hub and its tracers meet.
type Address struct {
	// Site is set for a NATS server that the site runs. Otherwise the hub runs its own.
	Site bool
	Host string
	Port int
	// Job keeps apart the jobs that share a server.
	Job string
	// insists is set where TLS was asked for even on loopback.
	insists bool
}

var jobName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// ParseAddress reads HOST[:PORT] for a hub's own server, or nats://HOST[:PORT][/JOB] or tls://… for a site's.
func ParseAddress(text string) (a Address, err error) {
	if strings.Contains(text, "@") {
		return a, errors.New("the hub's address must hold no password or token, since any user can read a command line. Put it in the file of --hub-key")
	}
	malformed := fmt.Errorf("%q is not a hub's address, such as login1, login1:%s or nats://nats.example.org/myjob", text, DefaultPort)
	if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
		text = "dmbpf://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.RawQuery+u.Fragment != "" {
		return a, malformed
	}
	a = Address{Site: u.Scheme != "dmbpf", Host: u.Hostname(), Job: cmp.Or(strings.Trim(u.Path, "/"), "job"), insists: u.Scheme == "tls"}
	port := cmp.Or(u.Port(), DefaultPort)
	if a.Site {
		port = cmp.Or(u.Port(), natsPort)
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if a.Port = int(number); err != nil || number == 0 || a.Site && u.Scheme != "nats" && !a.insists {
		return a, malformed
	}
	if !jobName.MatchString(a.Job) {
		return a, fmt.Errorf("the job's name %q may have up to 64 letters, digits, - and _", a.Job)
	}
	return a, nil
}

func (a Address) hostPort() string { return net.JoinHostPort(a.Host, strconv.Itoa(a.Port)) }

func (a Address) String() string {
	switch {
	case a.insists:
		return "tls://" + a.hostPort() + "/" + a.Job
	case a.Site:
		return "nats://" + a.hostPort() + "/" + a.Job
	}
	return strings.TrimSuffix(a.hostPort()+"/"+a.Job, "/job")
}

func (a Address) stream() string { return "dmbpf-" + a.Job }

func (a Address) subject(words ...string) string {
	return strings.Join(append([]string{"dmbpf", a.Job}, words...), ".")
}

func (a Address) isLoopback() bool {
	ip, err := netip.ParseAddr(a.Host)
	return a.Host == "localhost" || err == nil && ip.IsLoopback()
}

// connect never gives up on a connection once it is made.
func (a Address) connect(key Key, more ...nats.Option) (*nats.Conn, error) {
	options := []nats.Option{
		nats.Name("dmbpf"), nats.MaxReconnects(-1), nats.ReconnectWait(Slice), nats.ReconnectJitter(Slice, Slice), nats.IgnoreAuthErrorAbort(),
		// A cut link is silent. And what waits for a connection is kept here, with a bound, not in the client.
		nats.PingInterval(2 * time.Second), nats.FlusherTimeout(5 * time.Second), nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // The client's own would write to the job's standard error.
	}
	switch {
	case !a.Site:
		config, err := key.tlsConfig()
		if err != nil {
			return nil, err
		}
		options = append(options, nats.Secure(config), nats.TLSHandshakeFirst())
	case bytes.Contains(key, []byte("BEGIN NATS USER JWT")):
		options = append(options, nats.UserCredentialBytes(key))
	default:
		options = append(options, nats.Token(string(key)))
	}
	if a.Site && (a.insists || !a.isLoopback()) {
		options = append(options, nats.Secure())
	} else {
		options = append(options, nats.IgnoreDiscoveredServers()) // They might not be on loopback.
	}
	return nats.Connect("nats://"+a.hostPort(), append(options, more...)...)
}
