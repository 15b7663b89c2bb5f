package hardware

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/trace"
)

// write makes files, and links where the content begins with "->". A file is changed in
// place with one write, as a counter is, so its content must not get shorter.
func write(t *testing.T, root string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(root, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, isLink := strings.CutPrefix(content, "->"); err == nil && isLink {
			err = os.Symlink(filepath.Join(root, target), path)
		} else if err == nil {
			var file *os.File
			if file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644); err == nil {
				_, err = file.WriteString(content + "\n")
				file.Close()
			}
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func netDev(rx, tx int) string {
	return fmt.Sprintf("Inter-|\n face |\neth0: %d 0 0 0 0 0 0 0 %d 0 0 0 0 0 0 0\nidle0: 7 0 0 0 0 0 0 0 7 0 0 0 0 0 0 0", rx, tx)
}

// twoSocketNode has a GPU and an InfiniBand adapter under one PCIe switch.
func twoSocketNode(t *testing.T) string {
	const (
		pcieSwitch = "sys/devices/pci0000:16/0000:16:02.0/0000:17:00.0/"
		gpu        = pcieSwitch + "0000:18:00.0/0000:1a:00.0"
		adapter    = pcieSwitch + "0000:18:01.0/0000:1c:00.0"
		ethernet   = "sys/devices/pci0000:00/0000:00:03.0"
	)
	root := t.TempDir()
	write(t, root, map[string]string{
		"proc/net/dev": netDev(1000, 2000),
		"sys/devices/system/cpu/cpu0/topology/physical_package_id":  "0",
		"sys/devices/system/cpu/cpu2/topology/physical_package_id":  "1",
		"sys/devices/system/cpu/cpu10/topology/physical_package_id": "1",
		"sys/devices/system/cpu/cpu3/online":                        "0",
		"sys/devices/system/node/node0/cpu0":                        "->sys/devices/system/cpu/cpu0",
		"sys/devices/system/node/node1/cpu2":                        "->sys/devices/system/cpu/cpu2",
		"sys/devices/system/node/node1/cpu10":                       "->sys/devices/system/cpu/cpu10",

		gpu + "/numa_node": "1", adapter + "/numa_node": "1", ethernet + "/numa_node": "0",
		"sys/bus/pci/devices/0000:1a:00.0":   "->" + gpu,
		"sys/bus/pci/devices/0000:1c:00.0":   "->" + adapter,
		"sys/bus/pci/devices/0000:00:03.0":   "->" + ethernet,
		"sys/class/net/eth0/device":          "->" + ethernet,
		"sys/class/infiniband/mlx5_0/device": "->" + adapter,
	})
	return root
}

func TestPortsEnergyAndTopology(t *testing.T) {
	const (
		infiniBand = "sys/class/infiniband/mlx5_0/ports/1/"
		efa        = "sys/class/infiniband/rdmap16s27/ports/1/hw_counters/"
		slingshot  = "sys/class/cxi/cxi0/device/telemetry/"
		rapl       = "sys/class/powercap/intel-rapl"
	)
	root := twoSocketNode(t)
	write(t, root, map[string]string{
		infiniBand + "link_layer": "InfiniBand", infiniBand + "rate": "400 Gb/sec (4X NDR)",
		infiniBand + "counters/port_xmit_data": "100", infiniBand + "counters/port_rcv_data": "900",
		efa + "tx_bytes": "10", efa + "rx_bytes": "20",
		slingshot + "hni_sts_tx_ok_octets": "5@1700000000.1", slingshot + "hni_sts_rx_ok_octets": "6@1700000000.1",
		"sys/class/infiniband/rxe0/ports/1/link_layer": "Ethernet",

		rapl + ":1/name": "package-1", rapl + ":1/energy_uj": "9000000", rapl + ":1/max_energy_range_uj": "9999999",
		rapl + ":1:0/name": "dram", rapl + ":1:0/energy_uj": "0",
		rapl + ":1:1/name": "core", rapl + ":1:1/energy_uj": "0",
		rapl + ":2/name": "psys", rapl + ":2/energy_uj": "0",
		rapl + "-mmio:0/name": "package-0", rapl + "-mmio:0/energy_uj": "0",
	})
	h := start(t, root)
	h.awaitSamples("mlx5_0:1/rdma_tx", "cxi0/rdma_rx")
	write(t, root, map[string]string{
		"proc/net/dev":                         netDev(1500, 2070),
		infiniBand + "counters/port_xmit_data": "350", infiniBand + "counters/port_rcv_data": "  2",
		efa + "tx_bytes": "40", efa + "rx_bytes": "21",
		slingshot + "hni_sts_tx_ok_octets": "105@1700000001.1",
		rapl + ":1/energy_uj":              "2000000", rapl + ":1:0/energy_uj": "500000",
	})
	h.awaitSamples("mlx5_0:1/rdma_tx", "cxi0/rdma_rx")
	h.stop()

	h.wantTotals(map[string]float64{
		"eth0/net_rx": 500, "eth0/net_tx": 70, "mlx5_0:1/rdma_tx": 1000, "mlx5_0:1/rdma_rx": 8,
		"rdmap16s27:1/rdma_tx": 30, "rdmap16s27:1/rdma_rx": 1, "cxi0/rdma_tx": 100, "cxi0/rdma_rx": 0,
		"socket1/energy": 3, "socket1/dram_energy": 0.5,
	})
	for name := range h.series {
		if _, atLeast := h.total(name); atLeast != (name == "mlx5_0:1/rdma_rx") {
			t.Errorf("%s is a lower bound: %v; only the counter that was reset should be", name, atLeast)
		}
		if strings.HasPrefix(name, "idle0") || strings.HasPrefix(name, "socket0") {
			t.Errorf("%s should not be sampled", name)
		}
	}
	if notes := h.notesWith("rxe0:1"); len(notes) != 1 {
		t.Errorf("a port with no counters gave the notes %q", notes)
	}
	h.wantLinks("socket0 interconnect socket1", "socket1 contains numa1", "numa0 pcie eth0",
		"numa1 pcie switch-0000:17:00.0", "switch-0000:17:00.0 pcie mlx5_0:1")
	if cpus := h.components["socket1"].CPUs; !slices.Equal(cpus, []int32{2, 10}) {
		t.Errorf("socket1 has the CPUs %v", cpus)
	}
}

func identify(t *testing.T, pid int) trace.ProcessID {
	t.Helper()
	proc, err := procfs.NewProc(pid)
	if err != nil {
		t.Fatal(err)
	}
	stat, err := proc.Stat()
	if err != nil {
		t.Fatal(err)
	}
	return trace.NewProcessID(pid, stat.Starttime)
}

// Two spinning processes share one CPU, so each waits while the other runs.
func TestProcessTimesAgreeWithTheKernel(t *testing.T) {
	var allowed, one unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		t.Fatal(err)
	}
	cpu := 0
	for !allowed.IsSet(cpu) {
		cpu++
	}
	one.Set(cpu)
	born := probes.Now()
	var job *exec.Cmd
	for range 2 {
		spinner := exec.Command("sh", "-c", "while :; do :; done")
		if err := spinner.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _ = spinner.Process.Kill(), spinner.Wait() })
		if err := unix.SchedSetaffinity(spinner.Process.Pid, &one); err != nil {
			t.Fatal(err)
		}
		job = spinner
	}
	id := identify(t, job.Process.Pid)
	reusedPID := trace.NewProcessID(os.Getpid(), 1<<40)
	h := start(t, "/", trace.Process{ID: id, Start: born, FromBirth: true}, trace.Process{ID: reusedPID})
	h.awaitSamples("/cpu", "/run_queue", "/memory")
	if err := job.Process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	if err := unix.Waitid(unix.P_PID, id.PID(), &unix.Siginfo{}, unix.WSTOPPED, nil); err != nil {
		t.Fatal(err)
	}
	h.awaitSamples("/cpu")
	h.stop()

	var ran, waited time.Duration
	if _, err := fmt.Sscan(text("/proc", fmt.Sprint(id.PID()), "schedstat"), (*int64)(&ran), (*int64)(&waited)); err != nil || waited == 0 {
		t.Fatalf("the job waited for %v: %v", waited, err)
	}
	h.wantTotals(map[string]float64{"/cpu": ran.Seconds(), "/run_queue": waited.Seconds()})
	h.wantLevels(map[string]float64{"/last_cpu": float64(cpu), "/allowed_cpus": 1})
	if memory := h.series["/memory"]; !slices.ContainsFunc(memory, func(s trace.Sample) bool { return s.Value > 0 }) {
		t.Errorf("memory is %v", memory)
	}
	if open := keptOpen.Load(); open != 0 {
		t.Errorf("%d files are still open", open)
	}
}
