package export

import (
	"io"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/trace"
	"github.com/dmbpf/dmbpf/ui/term"
)

const eventHeader = "kind,start_ns,end_ns,node,world,rank,pid,program,api,op,count,count_low,count_high,cause," +
	"thread,calls,duration_ns,bytes,role,within_op,peer,tag,comm,match,device,source_device,stream,result,flags,region,caller\n"

// callColumns counts the columns from thread on.
const callColumns = 17

// An eventSheet writes a line for each event, and for each row that says which are missing.
type eventSheet struct {
	cells
	*analyze.Excerpt
	// The fields of each name are made once.
	processes map[trace.ProcessID]string
	functions map[trace.OpID][2]string
	regions   map[trace.RegionID]string
	sites     map[trace.SiteID]string
}

func writeEvents(out io.Writer, source Source) error {
	s := &eventSheet{
		cells: cells(eventHeader), processes: map[trace.ProcessID]string{0: ",,,,"}, functions: map[trace.OpID][2]string{},
		regions: map[trace.RegionID]string{}, sites: map[trace.SiteID]string{0: ""},
	}
	return source.Excerpts(func(x *analyze.Excerpt) error {
		s.Excerpt = x
		addEach(x.Events, s.addEvent)
		addEach(x.Estimates, s.addEstimate)
		addEach(x.Gaps, s.addGap)
		addEach(x.Losses, s.addLoss)
		_, err := out.Write(s.cells)
		s.cells = s.cells[:0]
		return err
	})
}

func cached[K comparable, V any](values map[K]V, key K, build func(K) V) V {
	value, known := values[key]
	if !known {
		value = build(key)
		values[key] = value
	}
	return value
}

func (s *eventSheet) function(id trace.OpID) (api, op string) {
	fields := cached(s.functions, id, func(id trace.OpID) [2]string {
		return [2]string{textCell(s.Function(id).API), textCell(s.Function(id).Op)}
	})
	return fields[0], fields[1]
}

// begin adds the columns up to op.
func (s *eventSheet) begin(kind string, start, end int64, process trace.ProcessID, id trace.OpID) {
	s.raw(kind)
	s.integer(start - s.Origin)
	s.integer(end - s.Origin)
	s.raw(cached(s.processes, process, s.processFields))
	api, op := s.function(id)
	s.raw(api)
	s.raw(op)
}

func (s *eventSheet) processFields(id trace.ProcessID) string {
	who, program, node := s.Who(id)
	var c cells
	c.raw(textCell(node))
	if who.Rank == nil {
		c.blanks(2)
	} else {
		c.integer(int64(max(who.World, 1)))
		c.integer(int64(*who.Rank))
	}
	c.integer(int64(who.PID))
	return string(c) + textCell(program)
}

func (s *eventSheet) addEvent(e *trace.Event) {
	s.begin("seen", e.Start(), e.End, e.Process, e.Op)
	s.raw("1,,,")
	s.endCall(e, 1)
}

func (s *eventSheet) addEstimate(e *trace.Estimate) {
	s.begin("estimated", e.Since, e.End, e.Process, e.Op)
	s.integer(e.Count)
	s.integer(e.Low)
	s.observed(e.High)
	s.blanks(1)
	s.endCall(&e.Event, e.Count)
}

// endCall adds the columns from thread on, for count events like e. Calls, time and bytes can be summed.
func (s *eventSheet) endCall(e *trace.Event, count int64) {
	s.integer(int64(e.Thread))
	if e.Flags.Has(trace.Part) {
		s.integer(0)
	} else {
		s.integer(count)
	}
	if e.Flags.Has(trace.Unfinished) {
		s.observed(trace.Unknown)
	} else {
		s.integer(count * e.OwnTime())
	}
	if bytes, known := analyze.BytesOf(e); known {
		s.integer(count * bytes)
	} else {
		s.observed(trace.Unknown)
	}
	s.raw(e.Role.String())
	_, within := s.function(e.Within)
	s.raw(within)
	s.observed(int64(e.Peer))
	s.observed(int64(e.Tag))
	s.identifier(uint64(e.Comm))
	s.identifier(e.Match)
	s.observed(int64(e.Device))
	s.observed(int64(e.PeerDevice))
	s.identifier(e.Stream)
	if e.Flags.Has(trace.Unfinished) {
		s.observed(trace.Unknown)
	} else {
		s.integer(int64(e.Result))
	}
	s.raw(flagWords(e.Flags))
	s.raw(cached(s.regions, e.Region, func(id trace.RegionID) string { return textCell(s.Region(id)) }))
	s.raw(cached(s.sites, e.Site, func(id trace.SiteID) string { return textCell(term.DescribeSite(s.Site(id))) }))
	s.endLine()
}

func (s *eventSheet) addGap(gap *trace.Gap) {
	s.begin("gap", gap.Start, gap.End, gap.Process, gap.Op)
	s.blanks(3)
	s.endCause(gap.Cause)
}

func (s *eventSheet) addLoss(loss *trace.Loss) {
	s.begin("lost", loss.Time, loss.Time, 0, 0)
	s.integer(loss.Count)
	s.blanks(2)
	s.endCause(loss.Cause)
}

func (s *eventSheet) endCause(cause string) {
	s.raw(textCell(cause))
	s.blanks(callColumns)
	s.endLine()
}
