package stream

import (
	"bytes"
	"encoding/gob"
	"maps"
	"slices"
	"time"

	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/trace"
)

const (
	// A segment ends after segmentTime or segmentBytes.
	segmentTime  = int64(5 * time.Second)
	segmentBytes = 512 << 10
	// ExitGrace is how long after a process's exit rows of it may still come.
	ExitGrace = int64(5 * time.Second)
)

// A Frame holds some batches. A stream is made of segments, each of which can be read without those before it.
type Frame struct {
	// Since is set in the first frame of a segment. A reader that begins there has all rows from that time on.
	Since int64
	// Packed is true where Data is compressed.
	Packed bool
	Data   []byte
}

// An Encoder makes the frames of one stream.
type Encoder struct {
	// Batch takes the rows of the next frame, except those of processes.
	Batch trace.Batch

	catalog   *Catalog
	processes map[trace.ProcessID]trace.Process
	// unlined holds the sites that were told without their source lines.
	unlined map[trace.SiteID]bool
	// since is the start of the first segment, until that has begun.
	since   int64
	segment *segment
}

// A segment knows which entries its reader has been told.
type segment struct {
	began             int64
	bytes             int
	buffer            bytes.Buffer
	encoder           *gob.Encoder
	ops               map[trace.OpID]bool
	comms             map[trace.CommID]bool
	sites             map[trace.SiteID]bool
	paths             map[trace.PathID]bool
	regions           map[trace.RegionID]bool
	meters            map[trace.MeterID]bool
	components, links int
}

// NewEncoder begins a stream that is given all its rows from a time on.
func NewEncoder(catalog *Catalog, since int64) *Encoder {
	return &Encoder{catalog: catalog, since: since, processes: map[trace.ProcessID]trace.Process{}, unlined: map[trace.SiteID]bool{}}
}

// Describe adds or replaces a process's row.
func (e *Encoder) Describe(row trace.Process) {
	if e.processes[row.ID] != row {
		e.processes[row.ID], e.Batch.Processes = row, append(e.Batch.Processes, row)
	}
}

// Revise passes on those of the node's sites that add a line to one of this stream's.
func (e *Encoder) Revise(sites []trace.Site) {
	for _, site := range sites {
		if e.unlined[site.ID] {
			delete(e.unlined, site.ID)
			e.Batch.Sites = append(e.Batch.Sites, site)
		}
	}
}

// Restart makes the next frame begin a segment.
func (e *Encoder) Restart() { e.segment = nil }

// Flush makes a frame of the batch, and empties it.
func (e *Encoder) Flush(until int64) (frame Frame, err error) {
	defer e.Batch.Reset()
	if s := e.segment; s == nil || s.bytes >= segmentBytes || until-s.began >= segmentTime {
		frame.Since = e.beginSegment(until)
	}
	s := e.segment
	e.Batch.Until = until
	e.addCatalog()
	s.buffer.Reset()
	err = s.encoder.Encode(&e.Batch)
	frame.Data, s.bytes = bytes.Clone(s.buffer.Bytes()), s.bytes+s.buffer.Len()
	return frame, err
}

func (e *Encoder) beginSegment(until int64) (since int64) {
	e.segment = &segment{
		began: until, ops: map[trace.OpID]bool{}, comms: map[trace.CommID]bool{}, paths: map[trace.PathID]bool{},
		sites: map[trace.SiteID]bool{}, regions: map[trace.RegionID]bool{}, meters: map[trace.MeterID]bool{},
	}
	e.segment.encoder = gob.NewEncoder(&e.segment.buffer)
	e.Batch.Processes = slices.AppendSeq(e.Batch.Processes[:0], maps.Values(e.processes))
	maps.DeleteFunc(e.processes, func(_ trace.ProcessID, p trace.Process) bool { return p.End != 0 && until-p.End > ExitGrace })
	// Gaps go ahead of the events beside them, so an earlier segment may hold some that reach up to now.
	if since, e.since = e.since, 0; since == 0 {
		return max(probes.Now(), until)
	}
	return since
}

func (e *Encoder) addCatalog() {
	b, c, s := &e.Batch, e.catalog, e.segment
	references{
		op:     func(id trace.OpID) { tell(&b.Ops, s.ops, c.Ops, id) },
		site:   func(id *trace.SiteID) { tell(&b.Sites, s.sites, c.sites, *id) },
		path:   func(id *trace.PathID) { e.tellPath(*id) },
		region: func(id *trace.RegionID) { tell(&b.Regions, s.regions, c.regions, *id) },
		meter:  func(id *trace.MeterID) { tell(&b.Meters, s.meters, c.Meters, *id) },
		comm: func(id trace.CommID) {
			if comm, ok := c.olderComms[id]; ok && !s.comms[id] {
				c.keepComm(comm)
			}
			tell(&b.Comms, s.comms, c.comms, id)
		},
	}.visit(b)
	for _, site := range b.Sites {
		if site.Line == 0 {
			e.unlined[site.ID] = true
		}
	}
	b.Components, s.components = append(b.Components, c.components[s.components:]...), len(c.components)
	b.Links, s.links = append(b.Links, c.links[s.links:]...), len(c.links)
}

// tellPath puts callers first.
func (e *Encoder) tellPath(id trace.PathID) {
	if id == 0 || e.segment.paths[id] {
		return
	}
	path := e.catalog.paths[id]
	e.tellPath(path.Caller)
	tell(&e.Batch.Sites, e.segment.sites, e.catalog.sites, path.Site)
	tell(&e.Batch.Paths, e.segment.paths, e.catalog.paths, id)
}

func tell[ID comparable, Entry any](rows *[]Entry, told map[ID]bool, entries map[ID]Entry, id ID) {
	var none ID
	if id == none || told[id] {
		return
	}
	if entry, ok := entries[id]; ok {
		*rows, told[id] = append(*rows, entry), true
	}
}
