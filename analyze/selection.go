package analyze

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dmbpf/dmbpf/trace"
)

// A Selection is a part of a history: what meets every field that is set.
// The zero value selects everything.
type Selection struct {
	// From and To are on the history's clock, and a To of 0 means no end. A call
	// belongs to the range in which it returned, From included and To not, so
	// adjacent ranges add up.
	From, To int64
	// World is a job's number in the report.
	World int
	Ranks []int32
	// Pair keeps the messages that one rank sent to another.
	Pair *RankPair
	// Ops are names of functions, in either case.
	Ops     []string
	Regions []string
	// Devices are GPU ordinals. A copy between two GPUs belongs to both.
	Devices []int8
}

// A RankPair is a sender and a receiver, by world rank.
type RankPair struct{ From, To int32 }

// after moves times that count from origin onto the history's clock.
func (s Selection) after(origin int64) Selection {
	if s.From != 0 {
		s.From += origin
	}
	if s.To != 0 {
		s.To += origin
	}
	return s
}

func (s *Selection) hasTime(time int64) bool {
	return time >= s.From && (s.To == 0 || time < s.To)
}

// clip cuts an interval to the range. One that lies outside becomes empty.
func (s *Selection) clip(start, end int64) (int64, int64) {
	if s.To != 0 {
		end = min(end, s.To)
	}
	start = max(start, s.From)
	return start, max(start, end)
}

func (s *Selection) hasProcess(world int, rank int32) bool {
	return (s.World == 0 || s.World == world) &&
		(len(s.Ranks) == 0 || slices.Contains(s.Ranks, rank)) &&
		(s.Pair == nil || s.Pair.From == rank)
}

func (s *Selection) hasOp(name string) bool {
	return len(s.Ops) == 0 || slices.ContainsFunc(s.Ops, func(op string) bool { return strings.EqualFold(op, name) })
}

// narrowsEvents reports whether anything but time and process is asked for.
func (s *Selection) narrowsEvents() bool {
	return s.Pair != nil || len(s.Ops)+len(s.Regions)+len(s.Devices) > 0
}

// matches applies the parts of the selection other than time and process.
func (h *history) matches(e *trace.Event) bool {
	s := &h.selection
	return (s.Pair == nil || e.Role == trace.Send && e.Peer == s.Pair.To) &&
		(len(s.Ops) == 0 || h.selectedOps[e.Op]) &&
		(len(s.Regions) == 0 || h.selectedRegions[e.Region]) &&
		(len(s.Devices) == 0 || slices.Contains(s.Devices, e.Device) ||
			e.Role == trace.DeviceToDevice && slices.Contains(s.Devices, e.PeerDevice))
}

// Unmatched names each function and region of the selection that the history
// lacks, which is most often a slip of the keys.
func (s *Summary) Unmatched() []string {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	return s.history.unmatched()
}

func (h *history) unmatched() []string {
	known := map[string]bool{}
	for _, function := range h.ops {
		known[strings.ToLower(function.Op)] = true
	}
	var names []string
	for _, op := range h.selection.Ops {
		if !known[strings.ToLower(op)] {
			names = append(names, fmt.Sprintf("function %q", op))
		}
	}
	regions := slices.Collect(maps.Values(h.regions))
	for _, region := range h.selection.Regions {
		if !slices.Contains(regions, region) {
			names = append(names, fmt.Sprintf("region %q", region))
		}
	}
	return names
}
