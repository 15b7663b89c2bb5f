package detail

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/dmbpf/dmbpf/trace"
)

// A Lane is a row of the timeline: some ranks, one process, or a thread or GPU stream of the process above it.
type Lane struct {
	Group
	// PID is set for a lane of one process, which can be opened, and for those that open from it.
	PID   int  `json:"pid,omitempty"`
	Inner bool `json:"inner,omitempty"`
	// Device is set for a stream. Its lane shows the calls that the host made on it, not the GPU's work.
	Device   *int8    `json:"device,omitempty"`
	Selected bool     `json:"selected"`
	Regions  []Period `json:"regions,omitempty"`

	processes int
}

// A Period is a run of columns whose calls were made in one region.
type Period struct {
	Name string `json:"name"`
	From int    `json:"from"`
	To   int    `json:"to"`
}

// An inner is a thread, or else a stream, of a process.
type inner struct {
	process trace.ProcessID
	thread  int32
	device  int8
	stream  uint64
}

const (
	noLane = -1
	// maxInnerLanes is for each opened process, of threads and of streams. The rest show in its own lane only.
	maxInnerLanes = 16
)

// A layout says which lanes each event is drawn in.
type layout struct {
	lanes     []Lane
	byProcess map[trace.ProcessID]int32
	// byClass holds the lanes of the process, the thread and the stream.
	byClass [][3]int32
}

func innersOf(c *trace.Class) (thread, stream inner) {
	return inner{process: c.Process, thread: c.Thread}, inner{process: c.Process, device: c.Device, stream: c.Stream}
}

// layOut gives every process a lane if most are enough. If not it takes the selected ones, and folds them until they fit.
func (l *lens) layOut(most int, open []int) *layout {
	y := &layout{lanes: []Lane{}, byProcess: map[trace.ProcessID]int32{}, byClass: make([][3]int32, len(l.classes))}
	shown := l.callers()
	if len(shown) > most {
		shown = slices.DeleteFunc(shown, func(id trace.ProcessID) bool { return !l.members[id].Selected })
	}
	inners, size := map[inner]int32{}, (len(shown)+most-1)/most
	for len(shown) > 0 {
		first, n := l.members[shown[0]], 1
		for n < min(size, len(shown)) && l.members[shown[n]].World == first.World && (l.members[shown[n]].Rank == nil) == (first.Rank == nil) {
			n++
		}
		y.addLane(l, shown[:n])
		if n == 1 && slices.Contains(open, first.PID) {
			y.addInners(l, shown[0], inners)
		}
		shown = shown[n:]
	}
	for i := range l.classes {
		class := &l.classes[i]
		y.byClass[i] = [3]int32{laneOf(y.byProcess, class.Process), noLane, noLane}
		if len(inners) > 0 {
			thread, stream := innersOf(class)
			y.byClass[i][1], y.byClass[i][2] = laneOf(inners, thread), laneOf(inners, stream)
		}
	}
	return y
}

func laneOf[K comparable](lanes map[K]int32, key K) int32 {
	if lane, ok := lanes[key]; ok {
		return lane
	}
	return noLane
}

// callers lists, in the report's order, the processes that have made a call or are in one.
func (l *lens) callers() []trace.ProcessID {
	callers := map[trace.ProcessID]bool{}
	for i := range l.classes {
		callers[l.classes[i].Process] = true
	}
	for _, r := range l.running {
		callers[r.Process] = true
	}
	return slices.SortedFunc(maps.Keys(callers), l.compareProcesses)
}

func (y *layout) addLane(l *lens, processes []trace.ProcessID) {
	first := l.members[processes[0]]
	lane := Lane{Group: processGroup(first.Who), PID: processes[0].PID(), processes: len(processes)}
	var ranks []rankID
	for _, id := range processes {
		m := l.members[id]
		y.byProcess[id], lane.Selected = int32(len(y.lanes)), lane.Selected || m.Selected
		if m.Rank != nil {
			ranks = append(ranks, rankID{m.World, *m.Rank})
		}
	}
	if len(processes) > 1 {
		lane.PID, lane.Label = 0, fmt.Sprint(len(processes), " processes")
		if len(ranks) > 0 {
			lane.Group = groupOf(slices.Compact(ranks))
		}
	}
	y.lanes = append(y.lanes, lane)
}

func (y *layout) addInners(l *lens, process trace.ProcessID, lanes map[inner]int32) {
	threads, streams := map[inner]bool{}, map[inner]bool{}
	for i := range l.classes {
		if class := &l.classes[i]; class.Process == process {
			thread, stream := innersOf(class)
			threads[thread] = true
			if class.Device != trace.None {
				streams[stream] = true
			}
		}
	}
	outer := y.lanes[len(y.lanes)-1]
	add := func(keys map[inner]bool, describe func(*Lane, inner)) {
		sorted := slices.SortedFunc(maps.Keys(keys), func(a, b inner) int {
			return cmp.Or(cmp.Compare(a.thread, b.thread), cmp.Compare(a.device, b.device), cmp.Compare(a.stream, b.stream))
		})
		for _, key := range sorted[:min(len(sorted), maxInnerLanes)] {
			lane := outer
			lane.Inner = true
			describe(&lane, key)
			lanes[key], y.lanes = int32(len(y.lanes)), append(y.lanes, lane)
		}
	}
	add(threads, func(lane *Lane, key inner) { lane.Label = fmt.Sprint("thread ", key.thread) })
	add(streams, func(lane *Lane, key inner) {
		lane.Label = fmt.Sprintf("stream %#x", key.stream)
		if key.device >= 0 {
			lane.Label, lane.Device = fmt.Sprintf("GPU %d · %#x", key.device, key.stream), &key.device
		}
	})
}
