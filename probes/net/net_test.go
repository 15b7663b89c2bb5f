package net

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/trace"
)

// A tracer runs the source on one process and keeps what it says.
type tracer struct {
	t       *testing.T
	threads *ebpf.Map
	stop    func()

	mutex   sync.Mutex
	until   int64
	traffic []trace.Traffic
	lost    int64
}

var roomy = capacities{16, 4096}

func start(t *testing.T, pid int, rows capacities) *tracer {
	t.Helper()
	testenv.Root(t)
	spec := must(bpf.LoadNet())
	shared := bpf.Shared{Maps: map[string]*ebpf.Map{}, PIDLevel: pidLevel()}
	for _, name := range []string{bpf.NetMapTraced, bpf.NetMapThreads} {
		shared.Maps[name] = must(ebpf.NewMap(spec.Maps[name]))
		t.Cleanup(func() { shared.Maps[name].Close() })
	}
	check(shared.Maps[bpf.NetMapTraced].Put(uint32(pid), trace.NewProcessID(pid, 1)))
	source, err := open(shared, rows)
	if errors.Is(err, unix.EPERM) && bpf.Disabled("sock_tracepoints") {
		t.Skipf("this kernel refuses fexit programs: %v", err)
	}
	check(err)

	tr := &tracer{t: t, threads: shared.Maps[bpf.NetMapThreads]}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- source.Run(ctx, tr) }()
	tr.stop = sync.OnceFunc(func() {
		cancel()
		check(<-done)
	})
	t.Cleanup(tr.stop)
	return tr
}

func (tr *tracer) Add(batch *trace.Batch) error {
	tr.mutex.Lock()
	defer tr.mutex.Unlock()
	for _, row := range batch.Traffic {
		if row.End < tr.until || row.Start > row.End {
			tr.t.Errorf("after a promise of %d came %+v", tr.until, row)
		}
	}
	for _, loss := range batch.Losses {
		if loss.Cause == "flow table full" {
			tr.lost += loss.Count
		}
	}
	tr.traffic, tr.until = append(tr.traffic, batch.Traffic...), batch.Until
	return nil
}

func (tr *tracer) sum(of func(trace.Traffic) int64) (sum int64) {
	tr.mutex.Lock()
	defer tr.mutex.Unlock()
	for _, row := range tr.traffic {
		sum += of(row)
	}
	return sum
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func pidLevel() uint32 {
	_, pids, _ := strings.Cut(string(must(os.ReadFile("/proc/self/status"))), "NSpid:")
	line, _, _ := strings.Cut(pids, "\n")
	return uint32(len(strings.Fields(line)) - 1)
}

func connection(t *testing.T) (client, server *net.TCPConn) {
	config := net.ListenConfig{}
	config.SetMultipathTCP(false)
	listener := must(config.Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer listener.Close()
	client = must(net.Dial("tcp", listener.Addr().String())).(*net.TCPConn)
	server = must(listener.Accept()).(*net.TCPConn)
	t.Cleanup(func() { client.Close(); server.Close() })
	return client, server
}

func TestTotalsEqualTheProgramsOwn(t *testing.T) {
	program := filepath.Join(t.TempDir(), "sockets")
	if out, err := exec.Command(testenv.Program(t, "gcc"), "-pthread", "-o", program, "testdata/sockets.c").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, disabled := range []string{"", "sock_tracepoints"} {
		t.Run("disable="+disabled, func(t *testing.T) {
			t.Setenv("DMBPF_DISABLE", disabled)
			job := exec.CommandContext(t.Context(), program)
			job.Stderr = os.Stderr
			input, output := must(job.StdinPipe()), bufio.NewScanner(must(job.StdoutPipe()))
			check(job.Start())
			output.Scan()
			tr := start(t, job.Process.Pid, roomy)
			input.Close()

			untraced, _ := connection(t)
			must(untraced.Write([]byte("not the job's")))

			want, got := map[string][2]int64{}, map[string][2]int64{}
			add := func(to map[string][2]int64, flow string, sent, received int64) {
				to[flow] = [2]int64{to[flow][0] + sent, to[flow][1] + received}
			}
			for output.Scan() {
				var protocol, local, remote string
				var sent, received int64
				must(fmt.Sscan(output.Text(), &protocol, &local, &remote, &sent, &received))
				add(want, protocol+" "+local+" "+remote, sent, received)
			}
			check(job.Wait())
			tr.stop()
			for _, row := range tr.traffic {
				remote := "unknown"
				if row.Remote.IsValid() {
					remote = row.Remote.String()
				}
				add(got, fmt.Sprint(row.Protocol, " ", row.Local, " ", remote), row.SentBytes, row.ReceivedBytes)
			}
			for _, flow := range slices.Concat(slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(got))) {
				if got[flow] != want[flow] {
					t.Errorf("%s: traced %v, the program counted %v", flow, got[flow], want[flow])
				}
			}
			if len(want) < 1000 {
				t.Errorf("the program reported only %d flows", len(want))
			}
		})
	}
}

func TestNothingIsLostWhileTablesSwap(t *testing.T) {
	tr := start(t, os.Getpid(), roomy)
	client, server := connection(t)
	var sent int64
	var sending sync.WaitGroup
	sending.Go(func() {
		for end := time.Now().Add(5 * period); time.Now().Before(end); {
			sent += int64(must(client.Write([]byte("12345"))))
		}
		client.Close()
	})
	received := must(io.Copy(io.Discard, server))
	sending.Wait()
	tr.stop()
	if got := tr.sum(func(row trace.Traffic) int64 { return row.SentBytes }); got != sent {
		t.Errorf("traced %d bytes sent of %d", got, sent)
	}
	if got := tr.sum(func(row trace.Traffic) int64 { return row.ReceivedBytes }); got != received {
		t.Errorf("traced %d bytes received of %d", got, received)
	}
	if !slices.ContainsFunc(tr.traffic, func(row trace.Traffic) bool { return row.RoundTrip > 0 }) {
		t.Error("no row has a round-trip time")
	}
}

func TestBytesGoToTheEnclosingCall(t *testing.T) {
	tr := start(t, os.Getpid(), roomy)
	if pidLevel() != 0 {
		t.Skip("the threads map is keyed by ids of the first pid namespace")
	}
	client, _ := connection(t)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	sendWithin := func(frame uint64, op uint16, flags bpf.CallsProbeFlag, bytes int) {
		var thread bpf.NetThread
		thread.Calls[0].Frame, thread.Calls[0].Op, thread.Calls[0].Flags = frame, op, uint8(flags)
		check(tr.threads.Put(uint64(os.Getpid())<<32|uint64(unix.Gettid()), thread))
		must(client.Write(make([]byte, bytes)))
	}
	sendWithin(1, 7, 0, 100)
	sendWithin(1, 9, 0, 20)
	sendWithin(0, 9, 0, 1)
	// These stay in the table after they have returned.
	sendWithin(1, 9, bpf.CallsProbeFlagPROBE_WINDOWED, 1)
	sendWithin(1, 9, bpf.CallsProbeFlagPROBE_REPORTED, 1)
	tr.stop()
	got := map[trace.OpID]int64{}
	for _, row := range tr.traffic {
		got[row.Within] += row.SentBytes
	}
	if want := (map[trace.OpID]int64{7: 100, 9: 20, 0: 3}); !maps.Equal(got, want) {
		t.Errorf("bytes by call are %v, want %v", got, want)
	}
}

func TestAFullTableIsCounted(t *testing.T) {
	tr := start(t, os.Getpid(), capacities{1, 2})
	const flows = 200
	for range flows {
		client, _ := connection(t)
		must(client.Write([]byte{1}))
	}
	tr.stop()
	if sent := tr.sum(func(row trace.Traffic) int64 { return row.SentBytes }); tr.lost == 0 || sent+tr.lost != flows {
		t.Errorf("%d sends were counted and %d lost, of %d", sent, tr.lost, flows)
	}
}

// The connection is stuck before tracing begins, and the process never touches it again.
func TestAStuckConnectionShowsItsRetransmits(t *testing.T) {
	client, server := connection(t)
	check(must(server.SyscallConn()).Control(func(fd uintptr) {
		dropAll := []unix.SockFilter{{Code: unix.BPF_RET}}
		check(unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: 1, Filter: &dropAll[0]}))
	}))
	must(client.Write([]byte("never acknowledged")))
	tr := start(t, os.Getpid(), roomy)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(period) {
		if tr.sum(func(row trace.Traffic) int64 {
			if row.Local.String() != client.LocalAddr().String() {
				return 0
			}
			return row.Retransmits
		}) > 0 {
			return
		}
	}
	t.Error("no retransmit was traced")
}
