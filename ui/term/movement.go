package term

import (
	"math/bits"

	"github.com/dustin/go-humanize"

	"github.com/dmbpf/dmbpf/analyze"
)

func movementTally(m analyze.Movement) analyze.Tally       { return m.Tally }
func movementAccuracy(m analyze.Movement) analyze.Accuracy { return m.Accuracy }
func kindName(m analyze.Movement) string                   { return m.API + " " + roleName(m.Role) }

func printMovement(p *page, r *analyze.Report) {
	printTable(p, "Data moved", r.Movement,
		nameColumn("KIND", kindName),
		countColumn("TRANSFERS", movementTally),
		errorsColumn(movementTally),
		bytesColumn(movementTally),
		column[analyze.Movement]{title: "SIZES", left: true, optional: 1, text: sizeHistogram},
	)
}

// sizeHistogram draws a bar for each power of two, between the bounds of the sizes.
func sizeHistogram(m analyze.Movement) string {
	if len(m.Sizes) == 0 {
		return ""
	}
	smallest, largest := uint64(m.Sizes[0].MinBytes), uint64(m.Sizes[len(m.Sizes)-1].MinBytes)
	counts := make([]float64, bits.Len64(largest)-bits.Len64(smallest)+1)
	for _, bucket := range m.Sizes {
		counts[bits.Len64(uint64(bucket.MinBytes))-bits.Len64(smallest)] = float64(bucket.Count)
	}
	from := humanize.IBytesN(smallest, 1)
	return padding(from, len("512 KiB")) + from + " " + sparkline(counts) + " " + humanize.IBytesN(max(2*largest, 1), 1)
}

func movementPane() pane {
	return newPane("Data moved", "", func(p *analyze.Pulse) []analyze.Rated[analyze.Movement] { return p.Movement },
		live(nameColumn("KIND", kindName)),
		live(countColumn("TRANSFERS", movementTally)).droppedAt(3),
		countRateColumn("TRANSFERS/s", movementAccuracy),
		live(bytesColumn(movementTally)).droppedAt(2),
		byteRateColumn(movementAccuracy),
		trendColumn[analyze.Movement](byteRate),
	)
}
