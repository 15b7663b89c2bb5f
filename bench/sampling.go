package main

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/dmbpf/dmbpf/probes"
)

// A sourceList is a value of dmbpf's --only, with + for the commas.
type sourceList string

func (s sourceList) String() string { return string(s) }

var sources = choice("sources", []sourceList{"hardware", "net+hardware", "mpi+cuda+nccl+net+hardware"})

// samplingSection measures the sources that put no probe in the job: sockets and hardware.
func samplingSection(dir string) error {
	t := table{
		title:   "What sockets and hardware samples cost",
		columns: []string{"--only", "its CPU, % of one core", "bulk TCP untraced, Gbit/s", "time traced over untraced"},
	}
	for _, only := range *sources {
		flags := []string{"--only", strings.ReplaceAll(string(only), "+", ",")}
		var shares, rates, ratios []float64
		err := errors.Join(
			duringTransfer("100M", func(t *transfer) (err error) {
				shares, err = t.tracerShares(dir, flags)
				return err
			}),
			duringTransfer("0", func(t *transfer) (err error) {
				rates, ratios, err = t.slowdowns(dir, flags)
				return err
			}))
		if err != nil {
			return err
		}
		t.add(string(only), meanCell(shares), meanCell(rates), ratioCell(ratios))
	}
	t.print()
	return nil
}

// A transfer is iperf3 on loopback. Both ends share a CPU, so it never waits for a wake-up and every added cycle shows.
type transfer struct{ server, client *exec.Cmd }

func duringTransfer(bitrate string, measure func(*transfer) error) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	listener.Close()
	iperf := func(args ...string) *exec.Cmd {
		port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
		return exec.Command("taskset", append([]string{"-c", rankCPUs()[0], "iperf3", "--port", port, "--interval", "0"}, args...)...)
	}
	t := &transfer{
		server: iperf("--server", "--bind", "127.0.0.1", "--forceflush"),
		client: iperf("--client", "127.0.0.1", "--time", "0", "--bitrate", bitrate),
	}
	printed, err := t.server.StdoutPipe()
	if err != nil {
		return err
	}
	if err := t.server.Start(); err != nil {
		return err
	}
	defer interrupt(t.server)
	if _, err := bufio.NewReader(printed).ReadString('\n'); err != nil {
		return fmt.Errorf("%v does not listen: %w", t.server, err)
	}
	if err := t.client.Start(); err != nil {
		return err
	}
	defer interrupt(t.client)
	time.Sleep(window)
	return measure(t)
}

func interrupt(command *exec.Cmd) {
	_ = command.Process.Signal(syscall.SIGINT)
	_ = command.Wait() // Its work has been measured.
}

// whileTraced attaches a recording tracer to both ends.
func (t *transfer) whileTraced(dir string, flags []string, measure func(tracer int) error) error {
	recording, ready := filepath.Join(dir, "trace"), filepath.Join(dir, "ready")
	defer os.RemoveAll(recording)
	defer os.Remove(ready)
	tracer := exec.Command("taskset", slices.Concat([]string{
		"-c", *cpus, *dmbpf, "attach", "-o", recording, "--ready-file", ready, "--pid", fmt.Sprint(t.server.Process.Pid, ",", t.client.Process.Pid),
	}, flags)...)
	if err := tracer.Start(); err != nil {
		return err
	}
	defer interrupt(tracer)
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(ready); err == nil {
			return measure(tracer.Process.Pid)
		}
	}
	return fmt.Errorf("%v never became ready", tracer)
}

// tracerShares gives the percentage of a core that a tracer takes in each second, past its start.
func (t *transfer) tracerShares(dir string, flags []string) (shares []float64, err error) {
	err = t.whileTraced(dir, flags, func(tracer int) error {
		time.Sleep(1500 * time.Millisecond)
		for range *repetitions {
			spent, err := rateOf(time.Second, func() (int64, error) { return probes.CPUTime(tracer) })
			if err != nil {
				return err
			}
			shares = append(shares, 100*spent/1e9)
		}
		return nil
	})
	return shares, err
}

const (
	// Many short windows cancel a drift of the machine better than a few long ones.
	window               = 300 * time.Millisecond
	windowsPerRepetition = 4
)

// slowdowns compares each traced window of one transfer with the untraced ones around it.
func (t *transfer) slowdowns(dir string, flags []string) (rates, ratios []float64, err error) {
	server, err := procfs.NewProc(t.server.Process.Pid)
	if err != nil {
		return nil, nil, err
	}
	received := func() (int64, error) {
		io, err := server.IO()
		return int64(io.RChar), err
	}
	before, err := rateOf(window, received)
	for i := 0; err == nil && i < windowsPerRepetition**repetitions; i++ {
		var traced, after float64
		err = t.whileTraced(dir, flags, func(int) (err error) {
			time.Sleep(window / 2) // The tracer finishes starting.
			traced, err = rateOf(window, received)
			return err
		})
		if err == nil {
			after, err = rateOf(window, received)
		}
		rates, ratios, before = append(rates, after*8/1e9), append(ratios, (before+after)/2/traced), after
	}
	return rates, ratios, err
}

// rateOf is how much a counter grows each second, over some time.
func rateOf(over time.Duration, read func() (int64, error)) (float64, error) {
	first, firstErr := read()
	start := time.Now()
	time.Sleep(over)
	last, err := read()
	return float64(last-first) / time.Since(start).Seconds(), errors.Join(firstErr, err)
}
