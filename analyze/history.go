package analyze

import (
	"math"
	"slices"

	"github.com/dmbpf/dmbpf/trace"
)

// A history holds what all tables share: the catalog, the clock, and what is missing.
type history struct {
	selection       Selection
	selectedOps     map[trace.OpID]bool
	selectedRegions map[trace.RegionID]bool

	ops     map[trace.OpID]Function
	never   map[trace.OpID]trace.Roles
	sites   map[trace.SiteID]trace.Site
	paths   map[trace.PathID]trace.Path
	regions map[trace.RegionID]string

	nodes     []trace.Node
	processes []*process
	byID      index[trace.ProcessID, process]

	// start and now bound what the history has told of so far.
	start, now int64
	// origin is what times in the report count from, or 0.
	origin int64
	missing
}

// A process is a [trace.Process] with its place in history.processes.
type process struct {
	trace.Process
	index int
	// first and last bound its events, selected or not.
	first, last int64
}

func newHistory(selection Selection) history {
	return history{
		selection:   selection,
		selectedOps: map[trace.OpID]bool{}, selectedRegions: map[trace.RegionID]bool{},
		ops: map[trace.OpID]Function{}, sites: map[trace.SiteID]trace.Site{}, paths: map[trace.PathID]trace.Path{},
		regions: map[trace.RegionID]string{}, never: map[trace.OpID]trace.Roles{},
		byID:    newIndex[trace.ProcessID, process](),
		start:   math.MaxInt64,
		missing: missing{losses: map[string]int64{}, gaps: map[gapKey]gapTotal{}},
	}
}

func (h *history) addCatalog(batch *trace.Batch) {
	for _, op := range batch.Ops {
		h.ops[op.ID] = Function{API: op.API, Op: op.Name}
		h.never[op.ID] = op.Never
		h.selectedOps[op.ID] = h.selection.hasOp(op.Name)
	}
	for _, site := range batch.Sites {
		h.sites[site.ID] = site
	}
	for _, path := range batch.Paths {
		h.paths[path.ID] = path
	}
	for _, region := range batch.Regions {
		h.regions[region.ID] = region.Name
		if slices.Contains(h.selection.Regions, region.Name) {
			h.selectedRegions[region.ID] = true
		}
	}
	for _, p := range batch.Processes {
		h.process(p.ID).Process = p
		if p.Start != 0 {
			h.extend(p.Start, max(p.Start, p.End))
		}
	}
	// The greatest Until only says that nothing follows.
	if batch.Until != math.MaxInt64 {
		h.now = max(h.now, batch.Until)
	}
	h.addMissing(batch)
}

func (h *history) extend(start, end int64) {
	h.start, h.now = min(h.start, start), max(h.now, end)
}

// process finds a process, and makes one without a rank if its row has not come yet.
func (h *history) process(id trace.ProcessID) *process {
	p := h.byID.slotOf(id).value
	if p == nil {
		p = h.byID.insert(id)
		*p = process{Process: trace.Process{ID: id, Rank: trace.None}, index: len(h.processes), first: math.MaxInt64}
		h.processes = append(h.processes, p)
	}
	return p
}

// traced is how long a process was traced within the selected range.
func (h *history) traced(p *process) int64 {
	start, end := p.first, h.now
	if p.Start != 0 {
		start = min(start, p.Start)
	}
	if p.End != 0 {
		end = max(p.End, p.last)
	} else if node := h.nodeOf(p); node != nil {
		end = max(node.End, p.last)
	}
	start, end = h.selection.clip(start, end)
	return end - start
}
