package region

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/probes/calls"
	"github.com/dmbpf/dmbpf/trace"
)

// maxThreads bounds the table of threads, since a job need not say when one ends.
const maxThreads = 1 << 16

// maxRanges bounds a thread's open ranges, for a program that never pops them. The outermost are forgotten.
const maxRanges = 1 << 10

// A decoder holds the regions that one process is in.
type decoder struct {
	api     *API
	threads map[int32]*thread
	// level is MPI_Pcontrol's, which holds for all threads.
	level  visit
	outage calls.Outage
}

type thread struct {
	// functions mirrors the kernel's stack of them.
	functions, ranges []visit
}

// A visit is a stay in a region. That is 0 where it has no name.
type visit struct {
	region trace.RegionID
	began  int64
	depth  uint16
}

// NewDecoder implements [calls.API].
func (a *API) NewDecoder(trace.ProcessID) calls.Decoder { return &decoder{api: a} }

// Bind implements [calls.Decoder].
func (*decoder) Bind(*calls.Library, uint64) error { return nil }

// Interrupted implements [calls.Decoder]. OutageOf has said it sooner.
func (*decoder) Interrupted(*calls.Row, int64) {}

// OutageOf implements [calls.Dependent].
func (d *decoder) OutageOf(*calls.Row) *calls.Outage { return &d.outage }

// Finish implements [calls.Decoder].
func (*decoder) Finish(int64, *calls.Output) {}

// Decode implements [calls.Decoder].
func (d *decoder) Decode(call *calls.Call, out *calls.Output) {
	t, began := keyed.Bounded(&d.threads, maxThreads, call.Event.Thread), call.Event.Posted
	switch shape := bpf.RegionRegionShape(call.Row.Shape); shape {
	case bpf.RegionRegionShapeREGION_FUNCTION:
		d.decodeFunction(t, call, out)
	case bpf.RegionRegionShapeREGION_POP:
		t.ranges = t.ranges[:max(len(t.ranges)-1, 0)]
	case bpf.RegionRegionShapeREGION_LEVEL:
		d.level = visit{}
		if level := bpf.View[bpf.RegionRegionMark](call.Record).Level; level > 0 {
			d.level = visit{region: d.api.id(fmt.Sprintf("MPI_Pcontrol(%d)", level), out), began: began}
		}
	default:
		region := d.api.id(nameOf(bpf.View[bpf.RegionRegionMark](call.Record)), out)
		t.ranges = append(t.ranges[max(len(t.ranges)-maxRanges, 0):], visit{region: region, began: began})
	}
}

func (d *decoder) decodeFunction(t *thread, call *calls.Call, out *calls.Output) {
	depth, entered := call.Head.Notes, bpf.CallsRecordKind(call.Head.Kind) == bpf.CallsRecordKindRECORD_CALL
	t.functions = slices.DeleteFunc(t.functions, func(v visit) bool { return v.depth > depth || entered && v.depth == depth })
	if entered {
		v := visit{began: call.Event.Posted, depth: depth}
		if depth < uint16(bpf.RegionRegionLimitMAX_REGIONS) { // The last place stands for all that lie deeper.
			v.region = d.api.id(call.Row.Name, out)
		}
		t.functions = append(t.functions, v)
	}
}

func nameOf(mark *bpf.RegionRegionMark) string {
	if mark.Wide == 0 {
		return strings.ToValidUTF8(unix.ByteSliceToString(mark.Name[:]), "\uFFFD")
	}
	var name []rune
	for character := range slices.Chunk(mark.Name[:], 4) {
		name = append(name, rune(binary.NativeEndian.Uint32(character)))
	}
	text, _, _ := strings.Cut(string(name), "\x00")
	return text
}

// RegionAt implements [calls.Labeller]. Of a function and a range, the inner is the one that began last.
func (d *decoder) RegionAt(id int32, start int64) trace.RegionID {
	if len(d.threads) == 0 && d.level.began == 0 {
		return 0
	}
	var innermost visit
	consider := func(visits ...visit) {
		for _, v := range slices.Backward(visits) {
			if v.began <= start {
				if v.began > innermost.began {
					innermost = v
				}
				return
			}
		}
	}
	if t := d.threads[id]; t != nil {
		consider(t.functions...)
		consider(t.ranges...)
	}
	if innermost.began == 0 {
		consider(d.level)
	}
	if d.outage.Since(innermost.began) {
		return 0
	}
	return innermost.region
}
