package analyze

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/dmbpf/dmbpf/analyze/findings"
	"github.com/dmbpf/dmbpf/trace"
)

// A Named recording carries the name by which an error calls it.
type Named struct {
	Name string
	*trace.Recording
}

// Summarize totals one recording, or several that hold different processes, as
// those of a job's nodes do. Here the selection's times count from the start of
// the earliest, and the others are laid beside it by their wall clocks.
//
// Hardware belongs to one node, so a summary of several recordings leaves it out.
// Findings are made for each recording on its own. The observers are given each batch that is read.
func Summarize(recordings []Named, selection Selection, observers ...trace.Sink) (*Summary, error) {
	recordings = slices.SortedStableFunc(slices.Values(recordings), func(a, b Named) int {
		return a.Info.WallStart.Compare(b.Info.WallStart)
	})
	origin := recordings[0].Info
	if selection.From != 0 {
		selection.From += origin.Start
	}
	if selection.To != 0 {
		selection.To += origin.Start
	}
	summary := NewSummaryOf(selection)
	summary.CountFrom(origin.Start)
	// A replay cannot stop at To: a later call may have begun before it, and a later loss may lie before it.
	if len(recordings) == 1 {
		return summary, recordings[0].ReplayRange(selection.From, math.MaxInt64, append(Sinks{summary}, observers...))
	}
	summary.found.disconnect()
	j := &joint{out: summary, owners: map[claim]int{}, recordings: recordings}
	for i, recording := range recordings {
		info := recording.Info
		p := &part{
			joint: j, index: i, shift: origin.Start + int64(info.WallStart.Sub(origin.WallStart)) - info.Start,
			opIDs:       map[trace.OpID]trace.OpID{},
			sitesBefore: j.lastSite, regionsBefore: j.lastRegion,
		}
		n := node{
			findings.New(selection.From-p.shift, cmp.Or(selection.To, math.MaxInt64/2)-p.shift), p.shift,
			p.process, func(id trace.SiteID) trace.SiteID { return after(p.sitesBefore, id) },
		}
		summary.found.nodes = append(summary.found.nodes, n)
		if err := recording.ReplayRange(selection.From-p.shift, math.MaxInt64, append(Sinks{p, n}, observers...)); err != nil {
			return nil, err
		}
	}
	return summary, nil
}

// Sinks hands each batch to several in turn.
type Sinks []trace.Sink

func (all Sinks) Add(batch *trace.Batch) error {
	for _, sink := range all {
		if err := sink.Add(batch); err != nil {
			return err
		}
	}
	return nil
}

// A joint is the one space of IDs into which several recordings are put.
type joint struct {
	out        *Summary
	recordings []Named
	owners     map[claim]int
	ops        numbering[Function]
	processes  numbering[onHost[trace.ProcessID]]
	namespaces numbering[onHost[uint32]]
	lastSite   trace.SiteID
	lastRegion trace.RegionID
	batch      trace.Batch
}

// A numbering numbers keys from 1 as they come.
type numbering[K comparable] map[K]uint64

func (n *numbering[K]) of(key K) uint64 {
	if *n == nil {
		*n = numbering[K]{}
	}
	if (*n)[key] == 0 {
		(*n)[key] = uint64(len(*n) + 1)
	}
	return (*n)[key]
}

type onHost[ID comparable] struct {
	host string
	id   ID
}

// A claim is a process, or else a rank, that only one recording may hold.
type claim struct {
	process trace.ProcessID
	world   uint64
	rank    int32
}

// A part is the sink of one recording.
type part struct {
	*joint
	index         int
	shift         int64
	opIDs         map[trace.OpID]trace.OpID
	sitesBefore   trace.SiteID
	regionsBefore trace.RegionID
}

func (p *part) host() string { return p.recordings[p.index].Info.Host }

func (p *part) process(id trace.ProcessID) trace.ProcessID {
	return trace.NewProcessID(id.PID(), p.processes.of(onHost[trace.ProcessID]{p.host(), id}))
}

// after moves an ID past those of the recordings before, and keeps 0 as none.
func after[ID ~uint32](before, id ID) ID {
	if id == 0 {
		return 0
	}
	return before + id
}

func (p *part) event(e trace.Event) trace.Event {
	e.End, e.Process = e.End+p.shift, p.process(e.Process)
	e.Op, e.Within = p.opIDs[e.Op], p.opIDs[e.Within]
	e.Site, e.Region = after(p.sitesBefore, e.Site), after(p.regionsBefore, e.Region)
	e.Posted, e.Match = trace.Unknown, 0
	return e
}

func (p *part) Add(in *trace.Batch) error {
	out := &p.batch
	out.Reset()
	if err := p.addCatalog(in, out); err != nil {
		return err
	}
	for _, e := range in.Events {
		out.Events = append(out.Events, p.event(e))
	}
	for _, e := range in.Estimates {
		e.Event, e.Since = p.event(e.Event), e.Since+p.shift
		out.Estimates = append(out.Estimates, e)
	}
	for _, t := range in.Traffic {
		t.Start, t.End, t.Process, t.Within = t.Start+p.shift, t.End+p.shift, p.process(t.Process), p.opIDs[t.Within]
		t.Namespace = uint32(p.namespaces.of(onHost[uint32]{p.host(), t.Namespace}))
		out.Traffic = append(out.Traffic, t)
	}
	for _, loss := range in.Losses {
		loss.Time += p.shift
		out.Losses = append(out.Losses, loss)
	}
	for _, gap := range in.Gaps {
		gap.Start, gap.End, gap.Process, gap.Op = gap.Start+p.shift, gap.End+p.shift, p.process(gap.Process), p.opIDs[gap.Op]
		out.Gaps = append(out.Gaps, gap)
	}
	out.Until = p.recordings[p.index].Info.End + p.shift
	return p.out.Add(out)
}

func (p *part) addCatalog(in, out *trace.Batch) error {
	out.Comms = append(out.Comms, in.Comms...)
	for _, op := range in.Ops {
		p.opIDs[op.ID] = trace.OpID(p.ops.of(Function{op.API, op.Name}))
		op.ID = p.opIDs[op.ID]
		out.Ops = append(out.Ops, op)
	}
	for _, site := range in.Sites {
		site.ID = after(p.sitesBefore, site.ID)
		p.lastSite, out.Sites = max(p.lastSite, site.ID), append(out.Sites, site)
	}
	for _, region := range in.Regions {
		region.ID = after(p.regionsBefore, region.ID)
		p.lastRegion, out.Regions = max(p.lastRegion, region.ID), append(out.Regions, region)
	}
	for _, process := range in.Processes {
		process.ID, process.Parent = p.process(process.ID), 0
		if err := p.claim(process); err != nil {
			return err
		}
		// A process that outlived its recording was traced no longer than that.
		process.Start, process.End = process.Start+p.shift, cmp.Or(process.End, p.recordings[p.index].Info.End)+p.shift
		out.Processes = append(out.Processes, process)
	}
	return nil
}

// claim refuses a process or a rank that an earlier recording holds.
func (p *part) claim(process trace.Process) error {
	key, what := claim{process: process.ID}, fmt.Sprintf("pid %d", process.ID.PID())
	if process.Rank >= 0 {
		key, what = claim{world: process.World, rank: process.Rank}, fmt.Sprintf("rank %d", process.Rank)
	}
	for _, key := range []claim{key, {process: process.ID}} {
		if owner, taken := p.owners[key]; taken && owner != p.index {
			return fmt.Errorf("%s and %s both hold %s, so they are not parts of one run and their sum would mislead. Report each on its own",
				p.recordings[owner].Name, p.recordings[p.index].Name, what)
		}
		p.owners[key] = p.index
	}
	return nil
}
