package export

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
)

// The order of a process's tracks.
const (
	regionOrder = iota
	threadOrder
	gapOrder
	estimateOrder
	counterOrder
)

// A timeline lays a history out on Perfetto's tracks. They are plain ones, since
// Perfetto would merge the processes that have one pid on different nodes.
type timeline struct {
	sequence
	*analyze.Excerpt
	named     map[trackKey]track
	processes map[trace.ProcessID]*processTracks
	threads   map[threadKey]*threadTracks
	// inRegions lists the threads that have a track of regions.
	inRegions []*threadTracks
	sites     map[trace.SiteID]string
	labels    map[labelKey]message
}

type trackKey struct {
	parent track
	name   string
}

type processTracks struct {
	track
	// gaps are lanes of one name, which Perfetto draws as one: slices that overlap cannot share a track.
	gaps           []lane
	sent, received int64
}

type lane struct {
	track
	end int64
}

type threadKey struct {
	process trace.ProcessID
	thread  int32
}

type threadTracks struct {
	calls, regions track
	// region is that of the last call, which ended at end.
	region trace.RegionID
	end    int64
}

func writePerfetto(out io.Writer, source Source) error {
	t := &timeline{
		sequence: sequence{out: out}, named: map[trackKey]track{}, sites: map[trace.SiteID]string{}, labels: map[labelKey]message{},
		processes: map[trace.ProcessID]*processTracks{}, threads: map[threadKey]*threadTracks{},
	}
	t.track(0, 0, "Processes", "") // An empty file would be no trace.
	if err := source.Excerpts(t.add); err != nil {
		return err
	}
	for _, thread := range t.inRegions {
		t.leaveRegion(thread)
	}
	return t.flush()
}

func (t *timeline) add(x *analyze.Excerpt) error {
	t.Excerpt, t.origin = x, x.Origin
	addEach(x.Events, t.addEvent)
	addEach(x.Gaps, t.addGap)
	addEach(x.Estimates, t.addEstimate)
	addEach(x.Standings, t.addStanding)
	addEach(x.Traffic, t.addTraffic)
	addEach(x.Samples, t.addSample)
	addEach(x.Losses, t.addLoss)
	return t.flush()
}

func addEach[Row any](rows []Row, add func(*Row)) {
	for i := range rows {
		add(&rows[i])
	}
}

func (t *timeline) track(parent track, order int, name, unit string) track {
	key := trackKey{parent, name}
	if t.named[key] == 0 {
		t.named[key] = t.newTrack(parent, order, name, unit)
	}
	return t.named[key]
}

func (t *timeline) process(id trace.ProcessID) *processTracks {
	if p := t.processes[id]; p != nil {
		return p
	}
	who, program, node := t.Who(id)
	parent, order, name := t.track(0, 0, "Processes", ""), math.MaxInt32, fmt.Sprintf("%s, pid %d", program, who.PID)
	if node != "" {
		name += " on " + node
	}
	if who.Rank != nil {
		order, name = int(*who.Rank), fmt.Sprintf("rank %d: %s", *who.Rank, name)
	}
	if who.World != 0 {
		parent = t.track(parent, who.World, fmt.Sprint("job ", who.World), "")
	}
	t.processes[id] = &processTracks{track: t.newTrack(parent, order, name, "")}
	return t.processes[id]
}

// thread puts the main thread's calls on the process's own track, where they show while it is folded.
func (t *timeline) thread(process trace.ProcessID, id int32) *threadTracks {
	thread := t.threads[threadKey{process, id}]
	if thread == nil {
		thread = &threadTracks{calls: t.process(process).track}
		if int(id) != process.PID() {
			thread.calls = t.track(thread.calls, threadOrder, fmt.Sprint("thread ", id), "")
		}
		t.threads[threadKey{process, id}] = thread
	}
	return thread
}

func (t *timeline) addEvent(e *trace.Event) {
	thread := t.thread(e.Process, e.Thread)
	if e.Within == 0 && !e.Flags.Has(trace.Part) {
		t.followRegion(thread, e)
	}
	t.label(e)
	if e.Role == trace.Send && e.Match != 0 {
		t.event.fixed(eventFlow, e.Match)
	} else if e.Role == trace.Collective && e.Match != 0 {
		t.argument("match", argumentPointer, e.Match)
	}
	// A part has no time of its own. A send leaves where its call began, and anything else is done when that returns.
	last, end := uint64(instant), e.End
	if !e.Flags.Has(trace.Part | trace.Unfinished) {
		t.emit(sliceBegin, thread.calls, e.End-e.OwnTime())
		last = sliceEnd
	} else if e.Role == trace.Send {
		end = e.Start()
	}
	// Perfetto leads a flow forward in time, and a receive often begins before its send.
	if e.Role == trace.Receive && e.Match != 0 {
		t.event.fixed(eventFlowEnd, e.Match)
	}
	t.emit(last, thread.calls, end)
}

// followRegion draws a region from the first call in it to the last: a history has no more of it.
func (t *timeline) followRegion(thread *threadTracks, e *trace.Event) {
	if e.Region != thread.region {
		t.leaveRegion(thread)
		if thread.region = e.Region; e.Region != 0 {
			if thread.regions == 0 {
				thread.regions = t.track(thread.calls, regionOrder, "regions, from first call to last", "")
				t.inRegions = append(t.inRegions, thread)
			}
			t.name("region", t.Region(e.Region))
			t.emit(sliceBegin, thread.regions, max(e.End-e.OwnTime(), thread.end))
		}
	}
	thread.end = e.End
}

func (t *timeline) leaveRegion(thread *threadTracks) {
	if thread.region != 0 {
		t.emit(sliceEnd, thread.regions, thread.end)
	}
}

func (t *timeline) addGap(gap *trace.Gap) {
	p := t.process(gap.Process)
	free := slices.IndexFunc(p.gaps, func(l lane) bool { return l.end <= gap.Start })
	if free < 0 {
		free, p.gaps = len(p.gaps), append(p.gaps, lane{track: t.newTrack(p.track, gapOrder, "not probed", "")})
	}
	p.gaps[free].end = gap.End
	t.name("gap", cmp.Or(t.Function(gap.Op).Op, "every function")+" not probed: "+gap.Cause)
	t.emit(sliceBegin, p.gaps[free].track, gap.Start)
	t.emit(sliceEnd, p.gaps[free].track, gap.End)
}

func (t *timeline) addEstimate(e *trace.Estimate) {
	on := t.track(t.process(e.Process).track, estimateOrder, "estimated calls", "")
	t.name("estimate", "~"+t.Function(e.Op).Op)
	t.integer("count", e.Count)
	t.integer("count_low", e.Low)
	t.observed("count_high", e.High)
	t.integer("over_last_ns", e.End-e.Since)
	t.integer("mean_duration_ns", e.OwnTime())
	t.describe(&e.Event, "mean_bytes")
	t.emit(instant, on, e.End)
}

// addStanding is all that shows of a call that never returned.
func (t *timeline) addStanding(s *trace.Standing) {
	on := t.thread(s.Process, s.Thread).calls
	t.name("standing", "still in "+t.Function(s.Op).Op)
	if s.Since != trace.Unknown {
		t.integer("for_ns", s.Time-s.Since)
	}
	t.observed("peer", int64(s.Peer))
	t.observed("tag", int64(s.Tag))
	t.site(s.Site)
	t.emit(instant, on, s.Time)
}

func (t *timeline) addTraffic(row *trace.Traffic) {
	p := t.process(row.Process)
	p.sent, p.received = p.sent+row.SentBytes, p.received+row.ReceivedBytes
	t.count(t.track(p.track, counterOrder, "socket bytes sent so far", "bytes"), row.End, float64(p.sent))
	t.count(t.track(p.track, counterOrder, "socket bytes received so far", "bytes"), row.End, float64(p.received))
}

func (t *timeline) addSample(sample *trace.Sample) {
	meter, value := t.Meter(sample.Meter), sample.Value
	if meter.Additive {
		if sample.End <= sample.Start {
			return
		}
		value, meter.Unit = value*1e9/float64(sample.End-sample.Start), meter.Unit+"/s"
	}
	var parent track
	if meter.Process == 0 {
		parent = t.track(t.track(0, 1, "Hardware", ""), 0, meter.Component, "")
	} else if parent = t.process(meter.Process).track; meter.Component != "" {
		meter.Name = meter.Component + " " + meter.Name
	}
	t.count(t.track(parent, counterOrder, meter.Name, cmp.Or(meter.Unit, "count")), sample.Start, value)
	if sample.AtLeast {
		on := t.track(parent, counterOrder, "lower bounds", "")
		t.name("lower bound", meter.Name+" may be too low")
		t.emit(instant, on, sample.Start)
	}
}

func (t *timeline) addLoss(loss *trace.Loss) {
	on := t.track(0, 2, "Lost events", "")
	t.name("loss", loss.Cause)
	t.integer("count", loss.Count)
	t.emit(instant, on, loss.Time)
}
