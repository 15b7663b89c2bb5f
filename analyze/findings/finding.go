// Package findings says what is wrong with a job, and where. docs/findings.md states each rule.
package findings

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dmbpf/dmbpf/internal/units"
	"github.com/dmbpf/dmbpf/trace"
)

// A Finding is something wrong with the job.
type Finding struct {
	Kind string `json:"kind"`
	// Seconds is the time that it cost the rank that lost most.
	Seconds float64 `json:"seconds"`
	// Estimated is set where Seconds rests on sampled calls.
	Estimated bool     `json:"estimated,omitempty"`
	Text      string   `json:"text"`
	Evidence  []string `json:"evidence"`
	Advice    string   `json:"advice"`
	// Ranks lists all that are involved, in order.
	Ranks []int32 `json:"ranks"`
	Op    string  `json:"op,omitempty"`
	// Cause is "cpu_contention", "gpu_throttling" or "retransmits", where the samples show one.
	Cause string `json:"cause,omitempty"`
	// DelaySeconds is the typical length of a straggler's delays.
	DelaySeconds float64 `json:"delay_seconds,omitempty"`

	// Culprit is 0 where no one process is to blame. Witness is any process of the same job.
	Culprit trace.ProcessID `json:"-"`
	Witness trace.ProcessID `json:"-"`
	Site    trace.SiteID    `json:"-"`
	// From and To bound it on the history's clock.
	From int64 `json:"-"`
	To   int64 `json:"-"`
}

// The kinds of finding.
const (
	Straggler       = "straggler"
	Hang            = "hang"
	Stall           = "stall"
	PhaseChange     = "phase_change"
	Variance        = "variance"
	PageableCopies  = "pageable_copies"
	BlockingCopies  = "blocking_copies"
	DeviceSyncs     = "device_synchronization"
	SmallTransfers  = "small_transfers"
	RepeatedUploads = "repeated_uploads"
	IdleGPU         = "idle_gpu"
)

// Compare puts a hang first, since its cost has no end, and then the greatest cost.
func (f *Finding) Compare(other *Finding) int {
	ends := func(f *Finding) int {
		if f.Kind == Hang {
			return 0
		}
		return 1
	}
	return cmp.Or(ends(f)-ends(other), cmp.Compare(other.Seconds, f.Seconds), cmp.Compare(f.From, other.From),
		cmp.Compare(f.Text, other.Text), cmp.Compare(f.Site, other.Site), cmp.Compare(f.Witness, other.Witness))
}

const (
	microsecond = int64(time.Microsecond)
	millisecond = int64(time.Millisecond)
	second      = int64(time.Second)

	// A finding must cost leastCost, and one part in leastShare of the time in which it could arise.
	leastCost  = 50 * millisecond
	leastShare = 10
)

func threshold(span int64) int64 { return max(leastCost, span/leastShare) }

func seconds(nanoseconds int64) float64 { return float64(nanoseconds) / 1e9 }

func duration(nanoseconds int64) string { return units.Duration(seconds(nanoseconds)) }

func percent(part, whole int64) string {
	return fmt.Sprintf("%.0f%%", min(100*float64(part)/float64(max(whole, 1)), 100))
}

func ranksOf(processes ...*process) []int32 {
	ranks := []int32{}
	for _, p := range processes {
		if p.Rank >= 0 {
			ranks = append(ranks, p.Rank)
		}
	}
	slices.Sort(ranks)
	return slices.Compact(ranks)
}

// names calls processes by their ranks, or else by the first one's pid.
func names(processes ...*process) string {
	ranks := ranksOf(processes...)
	if len(ranks) == 0 {
		return fmt.Sprintf("pid %d", processes[0].ID.PID())
	}
	return rankNames(ranks)
}

func rankNames(ranks []int32) string {
	if len(ranks) == 1 {
		return "rank " + units.Ranges(ranks)
	}
	return "ranks " + units.Ranges(ranks)
}

// subject puts the verb that suits their number after the names of some processes.
func subject(processes []*process, one, many string) string {
	if len(ranksOf(processes...)) > 1 {
		return names(processes...) + " " + many
	}
	return names(processes...) + " " + one
}

// greatest gives the key of the greatest value. The order settles a tie.
func greatest[K comparable](values map[K]int64, order func(a, b K) int) (best K) {
	most := int64(-1)
	for key, value := range values {
		if value > most || value == most && order(key, best) < 0 {
			best, most = key, value
		}
	}
	return best
}
