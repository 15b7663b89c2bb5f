package hardware

import (
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/probes/hardware/meters"
	"github.com/dmbpf/dmbpf/trace"
)

// raplCounters finds the energy counters of each package and of its memory. The
// other zones lie inside these or around them, and would count energy twice.
func raplCounters(sys string, board *meters.Board, notify probes.Notify) (counters fileCounters) {
	var failure error
	for _, zone := range glob(sys, "class/powercap/intel-rapl:*") {
		name, pack := "energy", text(zone, "name")
		if pack == "dram" {
			name, pack = "dram_energy", text(zone[:strings.LastIndex(zone, ":")], "name")
		}
		// A package of several dies has a zone for each, such as package-0-die-1.
		number, isPackage := strings.CutPrefix(pack, "package-")
		if !isPackage {
			continue
		}
		number, die, hasDies := strings.Cut(number, "-die-")
		if hasDies {
			name += "_die" + die
		}
		counter := board.Counter(trace.Meter{Name: name, Unit: "joules", Component: "socket" + number}, 1e-6)
		if highest, err := strconv.ParseUint(text(zone, "max_energy_range_uj"), 10, 64); err == nil {
			counter.Modulus = highest + 1
		}
		if err := counters.add(filepath.Join(zone, "energy_uj"), counter); err != nil {
			failure = err
		}
	}
	if failure != nil {
		notify("CPU energy is missing: %v", failure)
	}
	return counters
}
