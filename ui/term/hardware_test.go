package term

import (
	"net/netip"
	"testing"

	"github.com/dmbpf/dmbpf/trace"
)

// nodeSecond is jobSecond with what the sockets and the hardware do meanwhile.
func nodeSecond(n int) *trace.Batch {
	batch := jobSecond(2, n)
	for i := range batch.Events {
		batch.Events[i].Region = trace.RegionID(1 + n)
	}
	start, end := int64(n+1)*second, int64(n+2)*second
	batch.Components = []trace.Component{{ID: "gpu0", Kind: "gpu"}, {ID: "socket0", Kind: "socket"}, {ID: "eth0", Kind: "nic"}}
	add := func(component string, process trace.ProcessID, name, unit string, additive bool, value float64) {
		id := trace.MeterID(len(batch.Meters) + 1)
		batch.Meters = append(batch.Meters, trace.Meter{ID: id, Name: name, Unit: unit, Additive: additive, Component: component, Process: process})
		batch.Samples = append(batch.Samples, trace.Sample{Start: start, End: end, Meter: id, Value: value})
	}
	for rank := range 2 {
		add("gpu0", processOf(rank), "gpu_memory", "bytes", false, 3<<30)
		add("", processOf(rank), "cpu", "seconds", true, 0.9)
		add("", processOf(rank), "run_queue", "seconds", true, 0.1*float64(rank))
		add("", processOf(rank), "last_cpu", "index", false, float64(rank*(n+1)))
		add("", processOf(rank), "memory", "bytes", false, 200<<20)
		ends := []netip.AddrPort{netip.MustParseAddrPort("10.0.0.1:1024"), netip.MustParseAddrPort("10.0.0.2:40712")}
		batch.Traffic = append(batch.Traffic, trace.Traffic{
			Start: start, End: end, Process: processOf(rank), Protocol: "tcp", Local: ends[rank], Remote: ends[1-rank], Within: opSend,
			SentBytes: 4 << 20 << rank, ReceivedBytes: 8 << 20 >> rank, Retransmits: int64(rank), RoundTrip: 84e3,
		})
	}
	add("gpu0", 0, "pcie_rx", "bytes", true, float64(350<<20*(n+1)))
	add("gpu0", 0, "pcie_tx", "bytes", true, 30<<20)
	add("gpu0", 0, "utilization", "ratio", false, 0.4)
	add("gpu0", 0, "power", "watts", false, 250)
	add("gpu0", 0, "energy", "joules", true, 250)
	add("gpu0", 0, "throttle", "flags", false, float64(1+4*n))
	add("socket0", 0, "energy", "joules", true, 95)
	add("eth0", 0, "net_tx", "bytes", true, 13<<20)
	return batch
}

func TestHardwareBesideTransfers(t *testing.T) {
	batches := []*trace.Batch{jobCatalog(2), nodeSecond(0), nodeSecond(1)}
	golden(t, "print_hardware", drawReport(canvas{width: 100}, reportOf(batches...), PrintOptions{}))
	s := screenOf(120, 42, batches...)
	golden(t, "screen_hardware", s.draw()+"\n"+pulseLine(s.pulse)+"\n")
}
