package nvidia

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/probes/hardware/meters"
)

// allLinks is the scope of a field that sums over every NVLink.
const allLinks = math.MaxUint32

// readFields returns the first failure, of the call or of a field.
func readFields(device nvml.Device, fields []nvml.FieldValue) nvml.Return {
	result := device.GetFieldValues(fields)
	for i := 0; result == nvml.SUCCESS && i < len(fields); i++ {
		result = nvml.Return(fields[i].NvmlReturn)
	}
	return result
}

func is32Bits(field nvml.FieldValue) bool {
	return nvml.ValueType(field.ValueType) == nvml.VALUE_TYPE_UNSIGNED_INT
}

func number(field nvml.FieldValue) uint64 {
	if is32Bits(field) {
		return uint64(binary.NativeEndian.Uint32(field.Value[:]))
	}
	return binary.NativeEndian.Uint64(field.Value[:])
}

const (
	pcieModulus = 1 << 32
	// Traffic in one direction causes requests or acknowledgements in the other. When
	// both counters have moved less than pcieQuiet, neither is taken to have wrapped.
	pcieQuiet = 16 << 20
)

// pcieCounters follows the bytes that leave and enter a GPU. The driver counts them
// in 32 bits, which a PCIe 5 link fills in 70 ms.
type pcieCounters struct {
	gpu      *gpu
	counters [2]*meters.Counter
	// bytesPerSecond is the most that the link can carry.
	bytesPerSecond float64
	// lastAsked is when the last successful reading was begun.
	lastAsked int64
}

func newPCIeCounters(g *gpu) *pcieCounters {
	generation, lanes := 5, 16
	if has("nvmlDeviceGetMaxPcieLinkGeneration") && has("nvmlDeviceGetMaxPcieLinkWidth") {
		maxGeneration, generationResult := g.device.GetMaxPcieLinkGeneration()
		maxLanes, lanesResult := g.device.GetMaxPcieLinkWidth()
		if generationResult == nvml.SUCCESS && lanesResult == nvml.SUCCESS && maxLanes > 0 {
			generation, lanes = maxGeneration, maxLanes
		}
	}
	return &pcieCounters{
		gpu:      g,
		counters: [2]*meters.Counter{g.Board.Counter(g.entry("pcie_tx", "bytes"), 1), g.Board.Counter(g.entry("pcie_rx", "bytes"), 1)},
		// A lane of PCIe 3 carries 1 GB/s, and each generation doubles it.
		bytesPerSecond: math.Ldexp(1e9, generation-3) * float64(lanes),
	}
}

// tick is the longest whole fraction of the usual period in which the counters cannot wrap, with time to spare.
func (p *pcieCounters) tick() time.Duration {
	safeSeconds := 0.8 * pcieModulus / p.bytesPerSecond
	return meters.Period / time.Duration(math.Ceil(meters.Period.Seconds()/safeSeconds))
}

func (p *pcieCounters) read() nvml.Return {
	fields := []nvml.FieldValue{{FieldId: nvml.FI_DEV_PCIE_COUNT_TX_BYTES}, {FieldId: nvml.FI_DEV_PCIE_COUNT_RX_BYTES}}
	asked := probes.Now()
	if result := readFields(p.gpu.device, fields); result != nvml.SUCCESS {
		return result
	}
	possible := p.bytesPerSecond * time.Duration(probes.Now()-p.lastAsked).Seconds()
	var growth [2]uint64
	for i, counter := range p.counters {
		if is32Bits(fields[i]) {
			counter.Modulus = pcieModulus
		}
		growth[i] = counter.Growth(number(fields[i]))
	}
	moved := p.lastAsked != 0 && max(growth[0], growth[1]) >= pcieQuiet
	if moved {
		p.gpu.lastTraffic = asked
	}
	for i, counter := range p.counters {
		counter.Read(number(fields[i]), moved && is32Bits(fields[i]) && float64(growth[i]+pcieModulus) <= possible)
	}
	p.lastAsked = asked
	return nvml.SUCCESS
}

// pcieRates is all that drivers without the counters offer: each call watches one direction for 20 ms.
func (g *gpu) pcieRates() func() nvml.Return {
	rate := func(name string, direction nvml.PcieUtilCounter) func() nvml.Return {
		return level(g, name, "bytes/s", 1024, func() (uint32, nvml.Return) { return g.device.GetPcieThroughput(direction) })
	}
	tx, rx := rate("pcie_tx_rate", nvml.PCIE_UTIL_TX_BYTES), rate("pcie_rx_rate", nvml.PCIE_UTIL_RX_BYTES)
	return func() nvml.Return {
		if result := tx(); result != nvml.SUCCESS {
			return result
		}
		return rx()
	}
}

// nvLinkCounters sums a field for each direction over some scopes.
func (g *gpu) nvLinkCounters(txField, rxField uint32, bytesPerStep float64, scopes []uint32) func() nvml.Return {
	tx := g.Board.Counter(g.entry("nvlink_tx", "bytes"), bytesPerStep)
	rx := g.Board.Counter(g.entry("nvlink_rx", "bytes"), bytesPerStep)
	var fields []nvml.FieldValue
	for _, scope := range scopes {
		fields = append(fields, nvml.FieldValue{FieldId: txField, ScopeId: scope}, nvml.FieldValue{FieldId: rxField, ScopeId: scope})
	}
	return func() nvml.Return {
		if len(g.nvLinks) == 0 {
			return nvml.ERROR_NOT_SUPPORTED
		}
		if result := readFields(g.device, fields); result != nvml.SUCCESS {
			return result
		}
		var sums [2]uint64
		for i, field := range fields {
			sums[i%2] += number(field)
		}
		tx.Read(sums[0], false)
		rx.Read(sums[1], false)
		return nvml.SUCCESS
	}
}
