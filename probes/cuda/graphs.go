package cuda

import (
	"slices"

	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/probes/calls"
	"github.com/dmbpf/dmbpf/probes/gpucall"
	"github.com/dmbpf/dmbpf/trace"
)

// maxCaptured bounds the transfers in a process's graphs. Past it, those before become unknown.
const maxCaptured = 1 << 18

type graphs struct {
	// known holds the graphs and executable graphs whose every transfer was seen.
	known map[uint64]graph
	held  int
	open  []*capture
	// edited is when a node last changed in some graph that is not executable.
	edited  int64
	foreign calls.Outage
}

type graph struct {
	transfers []trace.Event
	// since is when it got those contents.
	since int64
}

// A capture is a graph in the making, shared by the streams that have joined it.
type capture struct {
	graph
	ended, partial bool
}

func (c *capture) isOpen() bool { return c != nil && !c.ended }

func (c *capture) add(transfer trace.Event) {
	if c.partial = c.partial || len(c.transfers) == maxCaptured; !c.partial {
		c.transfers = append(c.transfers, transfer)
	}
}

// mayBeCaptured reports whether any stream may have joined a capture unseen.
func (d *decoder) mayBeCaptured() bool {
	return len(d.open) > 0 && d.missed(d.open[0].since, recordEvent, waitEvent)
}

// Outage returns where another library notes that its calls to [API.Enqueue] are incomplete, or nil.
func (a *API) Outage(process trace.ProcessID) *calls.Outage {
	if d := a.decoders[process]; d != nil {
		return &d.foreign
	}
	return nil
}

func (d *decoder) changeGraph(c *call) {
	handle := c.argument("graph") | c.record.Out
	switch c.action {
	case beginCapture:
		// A graph that is handed in may hold anything already.
		begun := &capture{graph: graph{since: c.event.Posted}, partial: c.Has("graph")}
		d.streamOf(c.thread, &c.event).capture = begun
		d.open = append(d.open[max(0, len(d.open)-maxWaits):], begun)
		d.remove(handle)
	case endCapture:
		d.endCapture(c)
	case copyGraph:
		original, ok := d.graphAt(c.argument("original"))
		if d.remove(handle); ok && original.since > d.edited {
			d.store(handle, graph{original.transfers, c.event.Posted})
		}
	case editGraph:
		// A call that names only a node may change any graph that is instantiated from now on.
		if d.remove(handle); handle == 0 {
			d.edited = c.event.Posted
		}
	case destroyGraph:
		d.remove(handle)
	}
}

func (d *decoder) endCapture(c *call) {
	done := d.streamOf(c.thread, &c.event).capture
	d.remove(c.record.Out)
	if !done.isOpen() {
		return
	}
	done.ended = true
	d.open = slices.DeleteFunc(d.open, func(open *capture) bool { return open == done })
	missed := d.missed(done.since, transfer, recordEvent, waitEvent, launchGraph) || d.foreign.Since(done.since)
	if c.event.Result == 0 && !done.partial && !missed {
		d.store(c.record.Out, done.graph)
	}
	done.transfers = nil
}

func (g *graphs) store(handle uint64, contents graph) {
	if g.held += len(contents.transfers); g.held > maxCaptured {
		g.known, g.held = nil, len(contents.transfers)
	}
	keyed.Put(&g.known, gpucall.MaxEntries, handle, contents)
}

func (g *graphs) remove(handle uint64) {
	g.held -= len(g.known[handle].transfers)
	delete(g.known, handle)
}

func (d *decoder) graphAt(handle uint64) (graph, bool) {
	g, ok := d.known[handle]
	return g, ok && !d.missed(g.since, copyGraph, editGraph, destroyGraph)
}

// replay reports the transfers of a graph as parts of its launch, which is out.Events[own].
// A copy's bytes count under the launch, and another library's under its own function.
func (d *decoder) replay(c *call, own int, out *calls.Output) {
	g, ok := d.graphAt(c.argument("graph"))
	if !ok {
		out.Events[own].Bytes = trace.Unknown
		out.Gaps = append(out.Gaps, trace.Gap{
			Process: d.process, Op: c.event.Op, Start: c.event.Posted, End: c.event.End, Cause: "the contents of its graph were not seen",
		})
		if into := d.streamOf(c.thread, &c.event).capture; into.isOpen() {
			into.partial = true
		}
		return
	}
	for i, e := range g.transfers {
		e.End, e.Duration, e.Posted = c.event.End, c.event.Duration, c.event.Posted+int64(i)
		e.Thread, e.Stream, e.Flags = c.event.Thread, c.event.Stream, e.Flags|trace.Part
		if e.Role >= trace.HostToDevice {
			e.Op = c.event.Op
		} else {
			e.Within = c.event.Op
		}
		d.enqueue(c.thread, e, out)
	}
}
