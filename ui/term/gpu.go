package term

import (
	"fmt"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

func gpuWho(g analyze.GPUTotal) analyze.Who     { return g.Who }
func gpuTally(g analyze.GPUTotal) analyze.Tally { return g.Tally }

func printGPU(p *page, r *analyze.Report) {
	bytes := bytesColumn(gpuTally)
	printTable(p, "GPU copies, by bytes", greatestFirst(r.GPU, bytes.value),
		rankColumn(gpuWho),
		pidColumn(gpuWho).droppedAt(1),
		column[analyze.GPUTotal]{title: "GPU", text: deviceName},
		nameColumn("DIRECTION", func(g analyze.GPUTotal) string { return roleName(g.Direction) }),
		countColumn("COPIES", gpuTally),
		errorsColumn(gpuTally),
		column[analyze.GPUTotal]{title: "ASYNC", optional: 3, text: func(g analyze.GPUTotal) string { return nonzero(g.Async) }},
		column[analyze.GPUTotal]{title: "INFERRED", style: warning, text: func(g analyze.GPUTotal) string { return nonzero(g.Inferred) }},
		bytes,
		column[analyze.GPUTotal]{title: "PAGEABLE", optional: 2, text: func(g analyze.GPUTotal) string {
			if g.PageableBytes == 0 {
				return ""
			}
			return mark(g.OfBytes(), float64(g.PageableBytes), size)
		}},
		timeColumn("BLOCKED", gpuTally),
	)
}

func deviceName(g analyze.GPUTotal) string {
	ordinal := func(device *int8) string {
		if device == nil {
			return "?"
		}
		return fmt.Sprint(*device)
	}
	if g.Direction == trace.DeviceToDevice.String() {
		return ordinal(g.SourceDevice) + "→" + ordinal(g.Device)
	}
	return ordinal(g.Device)
}
