package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/dmbpf/dmbpf/internal/testenv"
)

type networkReport struct {
	Flows []struct {
		Rank     *int32 `json:"rank"`
		PID      int    `json:"pid"`
		Protocol string `json:"protocol"`
		Local    string `json:"local"`
		Remote   string `json:"remote"`
		Peer     struct {
			Rank *int32 `json:"rank"`
		} `json:"peer"`
		socketBytes
		Retransmits int64   `json:"retransmits"`
		RoundTrip   float64 `json:"round_trip_seconds"`
	} `json:"flows"`
	SocketCalls []struct {
		Op string `json:"op"`
		socketBytes
	} `json:"socket_calls"`
}

type socketBytes struct {
	Sent     int64 `json:"sent_bytes"`
	Received int64 `json:"received_bytes"`
}

func (b socketBytes) plus(other socketBytes) socketBytes {
	return socketBytes{b.Sent + other.Sent, b.Received + other.Received}
}

func reportAs[Report any](t *testing.T, dir string, flags ...string) (r Report) {
	t.Helper()
	must(t, json.Unmarshal([]byte(dmbpf(t, dir, slices.Concat([]string{"report", "--json"}, flags, []string{recordingName})...).succeeds().stdout()), &r))
	return r
}

func compileSockets(t *testing.T) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "sockets")
	start(t, "../probes/net/testdata", testenv.Program(t, "gcc"), "-pthread", "-o", program, "sockets.c").succeeds()
	return program
}

func TestSocketTotalsEqualTheProgramsOwn(t *testing.T) {
	testenv.Root(t)
	dir, command := t.TempDir(), exec.Command(compileSockets(t))
	gate, err := command.StdinPipe()
	must(t, err)
	job := startCommand(t, command)
	job.await("its first connection", func() bool { return job.stdout() != "" })
	tracer := attachTo(t, dir, job)
	must(t, gate.Close())
	tracer.succeeds().prints("Socket flows")
	checkSocketTotals(t, dir, job.pid(), job.succeeds().stdout(), false)
}

// checkSocketTotals compares a recording with what sockets.c printed.
func checkSocketTotals(t *testing.T, dir string, pid int, printed string, fromStart bool) {
	t.Helper()
	want, got := map[string]socketBytes{}, map[string]socketBytes{}
	for _, f := range reportAs[networkReport](t, dir).Flows {
		if f.PID == pid {
			got[fmt.Sprint(f.Protocol, " ", f.Local, " ", cmp.Or(f.Remote, "unknown"))] = f.socketBytes
		}
	}
	var flows []string
	for line := range strings.Lines(strings.TrimPrefix(printed, "ready\n")) {
		var protocol, local, remote string
		var bytes socketBytes
		_, err := fmt.Sscan(line, &protocol, &local, &remote, &bytes.Sent, &bytes.Received)
		must(t, err)
		flow := fmt.Sprint(protocol, " ", local, " ", remote)
		want[flow], flows = want[flow].plus(bytes), append(flows, flow)
	}
	if len(flows) == 0 || len(got) != len(want) {
		t.Fatalf("the report has %d flows, and the program counted %d", len(got), len(want))
	}
	if fromStart { // The program does not count what its first connection moved before the gate.
		flows = slices.DeleteFunc(slices.Clone(flows), func(flow string) bool { return slices.Contains(flows[:2], flow) })
	}
	for _, flow := range flows {
		if got[flow] != want[flow] {
			t.Errorf("%s has %+v, and the program counted %+v", flow, got[flow], want[flow])
		}
	}
}

// A host is a network namespace that lasts as long as the test.
type host struct {
	holder  *process
	address string
}

func (h host) enter(args ...string) []string {
	return append([]string{"nsenter", "--target", fmt.Sprint(h.holder.pid()), "--net", "--uts"}, args...)
}

func (h host) retransmits(t *testing.T) int64 {
	proc, err := procfs.NewProc(h.holder.pid())
	must(t, err)
	counters, err := proc.Snmp()
	must(t, err)
	return int64(*counters.RetransSegs)
}

// lossyHosts joins two hosts by a link that drops one large packet in twenty.
func lossyHosts(t *testing.T) (hosts [2]host) {
	testenv.Program(t, "ip")
	testenv.Program(t, "nft")
	for i := range hosts {
		holder := start(t, "", "unshare", "--net", "--uts", "sh", "-c", fmt.Sprintf("hostname host%d && echo ready && exec sleep 600", i))
		holder.await("its namespace", func() bool { return holder.stdout() != "" })
		hosts[i] = host{holder, fmt.Sprint("10.77.0.", i+1)}
	}
	start(t, "", hosts[0].enter("ip", "link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns", fmt.Sprint(hosts[1].holder.pid()))...).succeeds()
	for _, h := range hosts {
		start(t, "", h.enter("sh", "-ec", `
			ip address add `+h.address+`/24 dev wire; ip link set wire up; ip link set lo up
			nft 'add table ip loss; add chain ip loss in { type filter hook input priority 0; };
				add rule ip loss in iifname wire meta length > 1400 numgen inc mod 20 == 7 drop'`)...).succeeds()
	}
	return hosts
}

func TestMPIOverLossyTCP(t *testing.T) {
	testenv.Root(t)
	const rounds, bytes = 8, 1 << 20
	mpi, dir, hosts := testenv.OpenMPI4, t.TempDir(), lossyHosts(t)
	program := mpi.Compile(t, "testdata/bulk.c", fmt.Sprint("-DROUNDS=", rounds), fmt.Sprint("-DBYTES=", bytes))
	// The launcher reaches the second host through this in place of ssh.
	agent := filepath.Join(dir, "agent")
	must(t, os.WriteFile(agent, []byte("#!/bin/sh\nshift\nexec "+strings.Join(hosts[1].enter(`sh -c "$*"`), " ")), 0o755))
	tracer := runTraced(t, dir, hosts[0].enter(mpi.Launch(t, 2,
		"--host", hosts[0].address+","+hosts[1].address, "--mca", "plm_rsh_agent", agent,
		"--mca", "btl", "tcp,self", "--mca", "pml", "ob1", program)...), "--exact").succeeds()

	r := reportAs[networkReport](t, dir)
	between, retransmits := map[route]socketBytes{}, map[string]int64{}
	for _, f := range r.Flows {
		address, _, _ := strings.Cut(f.Local, ":")
		retransmits[address] += f.Retransmits
		if f.Rank != nil && f.Peer.Rank != nil {
			way := route{*f.Rank, *f.Peer.Rank}
			between[way] = between[way].plus(f.socketBytes)
			if address != hosts[*f.Rank].address || f.Sent > bytes && (f.Retransmits == 0 || f.RoundTrip <= 0) {
				t.Errorf("rank %d has the flow %+v", *f.Rank, f)
			}
		}
	}
	// The library adds its headers.
	isAbout := func(got, payload int64) bool { return got >= payload && got < payload+payload/100 }
	out, back := between[route{0, 1}], between[route{1, 0}]
	if !isAbout(out.Sent, rounds*bytes) || !isAbout(back.Sent, rounds*bytes/4) || !isAbout(back.Received, rounds*bytes) || !isAbout(out.Received, rounds*bytes/4) {
		tracer.fatalf("the ranks' flows moved %+v", between)
	}
	for _, h := range hosts {
		// A closed socket can still retransmit after the trace.
		if got, want := retransmits[h.address], h.retransmits(t); got == 0 || got > want || got < want-3 {
			t.Errorf("%s has %d retransmits in the report, and %d by its kernel", h.address, got, want)
		}
	}
	var inTransfers socketBytes
	for _, call := range r.SocketCalls {
		if call.Op == "MPI_Send" || call.Op == "MPI_Recv" {
			inTransfers = inTransfers.plus(call.socketBytes)
		}
	}
	if payload := int64(rounds * bytes * 5 / 4); !isAbout(inTransfers.Sent, payload) || !isAbout(inTransfers.Received, payload) {
		t.Errorf("the bytes by enclosing call are %+v", r.SocketCalls)
	}
}
