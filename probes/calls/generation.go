package calls

import (
	"math"
	"sync"

	"github.com/dmbpf/dmbpf/internal/keyed"
)

// attachments counts those that each pid has had. Like ranks so get like cookies, and share their relays.
var attachments struct {
	sync.Mutex
	byPID map[int]*int
}

// maxPIDs bounds that table.
const maxPIDs = 1 << 14

// advanceGeneration goes on to the next odd number. Each attachment starts from its own, since
// after an exec the last program's probes fire for a while beside the new ones.
func (a *attachment) advanceGeneration() {
	if a.generation != 0 {
		a.generation += 2
		return
	}
	attachments.Lock()
	defer attachments.Unlock()
	count := keyed.Bounded(&attachments.byPID, maxPIDs, a.pid)
	*count++
	a.generation = uint8(*count%math.MaxInt8*2 + 1)
}

// generationOf keeps a window's probes apart from the steady ones, which may come back before those have gone.
func generationOf(p probe, generation uint8) uint8 {
	if p.Flags&probeWindowed != 0 {
		return generation + 1
	}
	return generation
}
