package main

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/dmbpf/dmbpf/probes"
)

var samplers = []string{"--only", "net,hardware"}

// samplingSection measures the sources that do not probe the job: sockets and hardware.
func samplingSection(dir string) error {
	var shares, ratios, untracedRates []float64
	before, err := bulkRate(dir, nil)
	if err != nil {
		return err
	}
	for range *repetitions {
		traced, err := bulkRate(dir, samplers)
		if err != nil {
			return err
		}
		after, err := bulkRate(dir, nil)
		if err != nil {
			return err
		}
		share, err := samplingShare(dir)
		if err != nil {
			return err
		}
		shares, ratios, untracedRates = append(shares, 100*share), append(ratios, (before+after)/2/traced), append(untracedRates, after/1e9)
		before = after
	}
	t := table{
		title:   "What sockets and hardware samples cost",
		columns: []string{"tracer's CPU, % of one core", "loopback TCP untraced, Gbit/s", "its time traced over untraced"},
	}
	t.add(meanCell(shares), meanCell(untracedRates), ratioCell(ratios))
	t.print()
	return nil
}

// transfer returns the command line of an iperf3 server and its client on loopback. The client writes result.json.
// It is traced if there are flags for the tracer.
func transfer(dir string, tracerFlags []string, clientFlags string) ([]string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	listener.Close()
	// On one CPU the transfer never waits for a wake-up, so it is steady and every added cycle shows.
	args := []string{"taskset", "-c", rankCPUs()[0], "sh", "-ec", fmt.Sprintf(
		`iperf3 --server --one-off --forceflush --bind 127.0.0.1 --port %[1]d | {
			read -r listening; iperf3 --client 127.0.0.1 --port %[1]d --json %[2]s >result.json; cat >/dev/null; }`,
		listener.Addr().(*net.TCPAddr).Port, clientFlags)}
	recording := filepath.Join(dir, "trace")
	if tracerFlags != nil {
		args = slices.Concat([]string{*dmbpf, "run", "-o", recording}, tracerFlags, []string{"--"}, args)
	}
	return append([]string{"taskset", "-c", *cpus}, args...), os.RemoveAll(recording)
}

// bulkRate is in bits a second.
func bulkRate(dir string, tracerFlags []string) (float64, error) {
	args, err := transfer(dir, tracerFlags, "--time 1")
	if err != nil {
		return 0, err
	}
	if _, err := output(dir, args...); err != nil {
		return 0, err
	}
	printed, err := os.ReadFile(filepath.Join(dir, "result.json"))
	if err != nil {
		return 0, err
	}
	var result struct {
		End struct {
			Received struct {
				Rate float64 `json:"bits_per_second"`
			} `json:"sum_received"`
		}
	}
	if err := json.Unmarshal(printed, &result); err != nil || result.End.Received.Rate == 0 {
		return 0, fmt.Errorf("iperf3 gave no rate:\n%s", printed)
	}
	return result.End.Received.Rate, nil
}

// samplingShare is all the CPU time of a tracer, past its start, that records a job with steady traffic.
func samplingShare(dir string) (float64, error) {
	const settling, measured = time.Second, 3 * time.Second
	args, err := transfer(dir, samplers, fmt.Sprint("--bitrate 100M --time ", (settling+measured).Seconds()))
	if err != nil {
		return 0, err
	}
	tracer := exec.Command(args[0], args[1:]...)
	tracer.Dir = dir
	if err := tracer.Start(); err != nil {
		return 0, err
	}
	var spent [2]int64
	for i, wait := range []time.Duration{settling, measured} {
		time.Sleep(wait)
		if spent[i], err = probes.CPUTime(tracer.Process.Pid); err != nil {
			return 0, fmt.Errorf("%v: %w", tracer, err)
		}
	}
	return float64(spent[1]-spent[0]) / float64(measured), tracer.Wait()
}
