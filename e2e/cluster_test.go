package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dmbpf/dmbpf/cluster"
	"github.com/dmbpf/dmbpf/internal/synthetic"
	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/trace"
)

type clusterReport struct {
	report
	Findings []struct {
		Kind string `json:"kind"`
		Rank *int32 `json:"rank"`
	} `json:"findings"`
	Nodes []struct {
		Name     string `json:"name"`
		Finished bool   `json:"finished"`
		Clock    struct {
			Offset      float64 `json:"offset_seconds"`
			Drift       float64 `json:"drift_ppm"`
			Uncertainty float64 `json:"max_uncertainty_seconds"`
		} `json:"clock"`
	} `json:"nodes"`
}

func (r clusterReport) blamesRank1() bool {
	return len(r.Findings) > 0 && r.Findings[0].Kind == "straggler" && *r.Findings[0].Rank == 1
}

// A site is three hosts, and a login host with the switch between them.
type site struct {
	login host
	hosts [3]host
	dir   string
}

func newSite(t *testing.T) *site {
	testenv.Root(t)
	testenv.Program(t, "ip")
	open := func(name, address string) host {
		holder := start(t, "", "unshare", "--net", "--uts", "sh", "-c", "hostname "+name+" && ip link set lo up && echo ready && exec sleep 600")
		holder.await("its namespace", func() bool { return holder.stdout() != "" })
		return host{holder, address}
	}
	s := &site{login: open("login", "10.78.0.100"), dir: t.TempDir()}
	script := "ip link add switch type bridge; ip address add " + s.login.address + "/24 dev switch; ip link set switch up"
	agent := "#!/bin/sh\nhost=$1\nshift\ncase $host in\n"
	for i := range s.hosts {
		h := open(fmt.Sprint("host", i), fmt.Sprint("10.78.0.", i+1))
		script += fmt.Sprintf("; ip link add port%d type veth peer name wire netns %d; ip link set port%[1]d master switch up; %[3]s",
			i, h.holder.pid(), strings.Join(h.enter("sh -ec 'ip address add "+h.address+"/24 dev wire; ip link set wire up'"), " "))
		s.hosts[i], agent = h, agent+h.address+") exec "+strings.Join(h.enter(`sh -c "$*"`), " ")+";;\n"
	}
	start(t, "", s.login.enter("sh", "-ec", script)...).succeeds()
	// The launcher reaches the hosts through this in place of ssh.
	must(t, os.WriteFile(filepath.Join(s.dir, "agent"), []byte(agent+"esac\n"), 0o755))
	return s
}

// launch starts a rank under a tracer of its own on each host. A fourth shares the last.
func (s *site) launch(t *testing.T, ranks int, mpiFlags, tracerFlags []string, program ...string) *process {
	return start(t, s.dir, s.login.enter(testenv.OpenMPI4.Launch(t, ranks, slices.Concat([]string{
		"--host", fmt.Sprintf("%s:1,%s:1,%s:2", s.hosts[0].address, s.hosts[1].address, s.hosts[2].address),
		"--mca", "plm_rsh_agent", filepath.Join(s.dir, "agent"), "--mca", "btl", "tcp,self", "--mca", "pml", "ob1,monitoring",
	}, mpiFlags, []string{binary, "run", "--exact", "-o", recordingName}, tracerFlags, []string{"--"}, program)...)...)...)
}

// startNATS runs Debian's server with a token and TLS, and gives the hub's address.
func (s *site) startNATS(t *testing.T) string {
	const token = "a-token-of-this-test"
	start(t, s.dir, testenv.Program(t, "openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=site",
		"-addext", "subjectAltName=IP:"+s.login.address, "-keyout", "site.key", "-out", "site.pem").succeeds()
	t.Setenv("SSL_CERT_FILE", filepath.Join(s.dir, "site.pem"))
	config := fmt.Sprintf("listen: %s:4222\njetstream {store_dir: site}\nauthorization {token: %q}\ntls {cert_file: site.pem, key_file: site.key}\n", s.login.address, token)
	must(t, errors.Join(os.WriteFile(filepath.Join(s.dir, "nats.conf"), []byte(config), 0o600), os.WriteFile(filepath.Join(s.dir, "key"), []byte(token), 0o600)))
	server := start(t, s.dir, s.login.enter(testenv.File(t, "/usr/sbin/nats-server"), "-c", "nats.conf")...)
	awaitNote(server, "Server is ready")
	return "nats://" + s.login.address + "/rounds"
}

func awaitNote(p *process, phrase string) {
	p.await(fmt.Sprintf("%q", phrase), func() bool { return strings.Contains(p.stderr(), phrase) })
}

func TestHubRecordingAndMonitoringAgree(t *testing.T) {
	const ranks = 4
	program := testenv.OpenMPI4.Compile(t, "testdata/rounds.c")
	for _, server := range []string{"embedded", "debian"} {
		t.Run(server, func(t *testing.T) {
			s := newSite(t)
			address := s.login.address
			if server == "debian" {
				address = s.startNATS(t)
			}
			startHub := func() *process {
				hub := start(t, s.dir, s.login.enter(binary, "hub", address, "--hub-key", "key", "--store", "store", "--nodes", fmt.Sprint(ranks), "--json")...)
				awaitNote(hub, "tracers join with")
				return hub
			}
			hub := startHub()
			job := s.launch(t, ranks,
				[]string{"--mca", "pml_monitoring_enable", "2", "--mca", "pml_monitoring_enable_output", "3", "--mca", "pml_monitoring_filename", "monitoring"},
				[]string{"--hub", address, "--hub-key", "key"}, program)
			goOn := func() {
				awaitNote(hub, "4 ranks")
				rounds := len(job.stdout())
				job.await("more rounds", func() bool { return len(job.stdout()) > rounds+10 })
			}
			goOn()

			filter := func(rules string) { start(t, "", s.login.enter(testenv.Program(t, "nft"), rules)...).succeeds() }
			filter("add table ip cut; add chain ip cut in { type filter hook input priority 0; }; " +
				"add rule ip cut in ip saddr " + s.hosts[1].address + " tcp dport { 4222, 7447 } drop")
			before := len(hub.stderr())
			hub.await("host1 to be stale", func() bool { return strings.Contains(hub.stderr()[before:], "stale: host1") })
			hub.signal(syscall.SIGKILL)
			hub.wait()
			filter("delete table ip cut")
			hub = startHub()
			awaitNote(hub, "going on with the unfinished job")
			goOn()
			must(t, os.WriteFile(filepath.Join(s.dir, "stop"), nil, 0o644))
			job.succeeds()

			var live clusterReport
			must(t, json.Unmarshal([]byte(hub.succeeds().stdout()), &live))
			want := monitoredVolumes(t, s.dir, ranks)
			isInexact := func(p reportPair) bool { return !p.Exact }
			for name, r := range map[string]clusterReport{"hub": live, "recording": reportAs[clusterReport](t, s.dir)} {
				if len(want) != ranks*(ranks-1) || !maps.Equal(r.mpiVolumes(), want) || slices.ContainsFunc(r.Pairs, isInexact) || len(r.Nodes) != ranks {
					t.Errorf("the %s has %+v\nmonitoring has %v", name, r.Pairs, want)
				}
				if !r.blamesRank1() && name == "recording" {
					t.Errorf("the %s has the findings %+v", name, r.Findings)
				}
				t.Logf("%s: %d pairs, 0 to 1 %+v, names rank 1: %v, nodes %+v", name, len(r.Pairs), r.mpiVolumes()[route{0, 1}], r.blamesRank1(), r.Nodes)
			}
		})
	}
}

// A skewer rewrites a history as a node with another clock would have seen it.
type skewer struct {
	time func(int64) int64
	out  trace.Sink
}

func (s skewer) Add(in *trace.Batch) error {
	out := *in
	out.Until, out.Events, out.Processes, out.Standings = s.time(in.Until), nil, nil, nil
	for _, e := range in.Events {
		e.End, e.Duration, e.Posted = s.time(e.End), s.time(e.End)-s.time(e.Start()), s.time(e.Posted)
		out.Events = append(out.Events, e)
	}
	for _, p := range in.Processes {
		p.Start, p.End = s.time(p.Start), s.time(p.End)
		out.Processes = append(out.Processes, p)
	}
	return s.out.Add(&out)
}

func plant(t *testing.T, dir string, clock synthetic.Node) {
	recording, err := trace.Open(dir)
	must(t, err)
	defer recording.Close()
	must(t, os.RemoveAll(dir))
	info := recording.Info
	info.WallStart = info.WallStart.Add(clock.Ahead)
	writer, err := trace.Create(dir, info)
	must(t, err)
	drifted := func(time int64) int64 {
		if time <= 0 {
			return time
		}
		return time + int64(clock.Drift*float64(time-info.Start))
	}
	must(t, errors.Join(recording.Replay(skewer{drifted, writer}), writer.Close()))
}

// A causality checks that each receive is matched, and ends after its send began.
type causality struct {
	sent, received map[uint64]int64
}

func (c causality) Add(batch *trace.Batch) error {
	for _, e := range batch.Events {
		switch e.Role {
		case trace.Send:
			c.sent[e.Match] = e.Posted
		case trace.Receive:
			c.received[e.Match] = e.End
		}
	}
	return nil
}

func TestAWrongClockHidesNoStraggler(t *testing.T) {
	program := testenv.OpenMPI4.Compile(t, "../examples/faults.c")
	for _, fault := range []string{"collective", "chain"} {
		t.Run(fault, func(t *testing.T) {
			s := newSite(t)
			s.launch(t, 3, nil, []string{"--only", "mpi"}, program, fault).succeeds()
			for name, test := range map[string]struct {
				host  int
				clock synthetic.Node
			}{
				"the straggler seems early": {1, synthetic.Node{Ahead: -50 * time.Millisecond, Drift: -100e-6}},
				"another seems later":       {2, synthetic.Node{Ahead: 50 * time.Millisecond, Drift: 100e-6}},
			} {
				dir := t.TempDir()
				recording := filepath.Join(dir, recordingName)
				must(t, os.CopyFS(recording, os.DirFS(filepath.Join(s.dir, recordingName))))
				plant(t, fmt.Sprintf("%s/host=host%d/tracer=0", recording, test.host), test.clock)

				r := reportAs[clusterReport](t, dir)
				clock := r.Nodes[test.host].Clock
				t.Logf("%s: %+v", name, clock)
				if !r.blamesRank1() || math.Abs(clock.Offset-test.clock.Ahead.Seconds()) > clock.Uncertainty+1e-3 {
					t.Errorf("%s: the findings are %+v, and the nodes %+v", name, r.Findings, r.Nodes)
				}
				job, err := cluster.Open(recording)
				must(t, err)
				messages := causality{map[uint64]int64{}, map[uint64]int64{}}
				must(t, errors.Join(job.Replay(messages), job.Close()))
				for match, received := range messages.received {
					if sent, ok := messages.sent[match]; !ok || match == 0 || received < sent {
						t.Errorf("%s: message %d was sent at %d and received at %d", name, match, sent, received)
					}
				}
			}
		})
	}
}

// MPICH names no job in the environment, and starts a proxy of its own for each host.
func TestMPICHIsOneJobOnAllNodes(t *testing.T) {
	s, mpi := newSite(t), testenv.MPICH4
	start(t, s.dir, s.login.enter(mpi.Launch(t, 2, "-launcher", "fork", "-hosts", "127.0.0.2,127.0.0.3", "-localhost", "127.0.0.1",
		binary, "run", "--exact", "--only", "mpi", "-o", recordingName, "--", mpi.Compile(t, "../examples/faults.c"), "chain")...)...).succeeds()
	if r := reportAs[clusterReport](t, s.dir); !r.blamesRank1() || len(r.Nodes) != 2 {
		t.Errorf("the findings are %+v, and the nodes %+v", r.Findings, r.Nodes)
	}
}
