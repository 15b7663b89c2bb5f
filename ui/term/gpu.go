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
		speedColumn(func(g analyze.GPUTotal) *analyze.Flight { return g.Finished }),
	)
}

// speedColumn shows the least speed that the transfers can have had.
func speedColumn[R any](finished func(R) *analyze.Flight) column[R] {
	return column[R]{title: "SPEED", optional: 2, text: func(r R) string {
		if f := finished(r); f != nil {
			return mark(analyze.AtLeast, f.MinBytesPerSecond, size) + "/s"
		}
		return ""
	}}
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
