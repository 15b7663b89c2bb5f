package export

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"

	"github.com/google/pprof/profile"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/ui/term"
)

// certaintyOf gives the weakest of a node's figures.
func certaintyOf(node analyze.PathNode) analyze.Certainty {
	if node.Attributed > 0 {
		return analyze.About
	}
	return max(node.OfBytes(), node.OfSeconds())
}

var accuracyLabels = [...]string{analyze.Exactly: "exact", analyze.AtLeast: "lower bound", analyze.About: "estimated"}

// A profiler makes each function, location and mapping of a profile once.
type profiler struct {
	profile.Profile
	functions map[profile.Function]*profile.Function
	locations map[place]*profile.Location
	mappings  map[string]*profile.Mapping
}

// A place is a frame, and where in it the next was called.
type place struct {
	frame analyze.Frame
	site  analyze.CallSite
}

func writePprof(out io.Writer, source Source) error {
	summary, err := source.Summary()
	if err != nil {
		return err
	}
	report, tree := summary.Report(), summary.CallTree(analyze.BySite)
	p := &profiler{
		functions: map[profile.Function]*profile.Function{}, locations: map[place]*profile.Location{}, mappings: map[string]*profile.Mapping{},
	}
	p.SampleType = []*profile.ValueType{{Type: "calls", Unit: "count"}, {Type: "bytes", Unit: "bytes"}, {Type: "time", Unit: "nanoseconds"}}
	p.DefaultSampleType, p.TimeNanos, p.DurationNanos = "time", source.Info.WallStart.UnixNano(), nanoseconds(report.Seconds)
	exact := report.Exact
	for _, leaf := range tree {
		if !leaf.IsCall() {
			continue
		}
		exact = exact && certaintyOf(leaf) == analyze.Exactly
		sample := &profile.Sample{
			Value: []int64{leaf.Count, leaf.Bytes, nanoseconds(leaf.Seconds)},
			Label: map[string][]string{"accuracy": {accuracyLabels[certaintyOf(leaf)]}},
		}
		sample.Location = append(sample.Location, cached(p.locations, place{frame: leaf.Frame}, p.newLocation))
		for node := leaf; node.Parent >= 0; node = tree[node.Parent] {
			at := place{tree[node.Parent].Frame, *cmp.Or(node.CalledAt, &analyze.CallSite{})}
			sample.Location = append(sample.Location, cached(p.locations, at, p.newLocation))
		}
		p.Sample = append(p.Sample, sample)
	}
	if !exact {
		p.Comments = []string{fmt.Sprintf("Not exact: the tag accuracy marks estimates and lower bounds. Lost events: %d.", report.LostEvents)}
	}
	return p.Write(out)
}

func nanoseconds(seconds float64) int64 { return int64(math.Round(seconds * 1e9)) }

func (p *profiler) newLocation(at place) *profile.Location {
	function := cached(p.functions, profile.Function{Name: term.Clean(at.frame.Label()), Filename: term.Clean(at.site.Source)},
		func(f profile.Function) *profile.Function {
			f.ID, p.Function = uint64(len(p.Function)+1), append(p.Function, &f)
			return &f
		})
	location := &profile.Location{
		ID: uint64(len(p.Location) + 1), Address: at.site.Offset, Line: []profile.Line{{Function: function, Line: int64(at.site.Line)}},
	}
	if at.site.File != "" {
		location.Mapping = cached(p.mappings, at.site.File, p.newMapping)
	}
	p.Location = append(p.Location, location)
	return location
}

// newMapping says that the names are final, so that pprof does not look for the file.
func (p *profiler) newMapping(file string) *profile.Mapping {
	mapping := &profile.Mapping{
		ID: uint64(len(p.Mapping) + 1), File: term.Clean(file), HasFunctions: true, HasFilenames: true, HasLineNumbers: true,
	}
	p.Mapping = append(p.Mapping, mapping)
	return mapping
}

// A literal is a node as Hatchet's GraphFrame.from_literal and Thicket.from_literal take it.
type literal struct {
	Frame    map[string]string `json:"frame"`
	Metrics  map[string]any    `json:"metrics"`
	Children []*literal        `json:"children,omitempty"`
}

func writeHatchet(out io.Writer, source Source) error {
	summary, err := source.Summary()
	if err != nil {
		return err
	}
	tree := summary.CallTree(analyze.ByFunction)
	if len(tree) == 0 { // Hatchet cannot load a tree without a root.
		tree = analyze.CallTree{{Parent: -1, Frame: analyze.Frame{Name: "(no calls)"}}}
	}
	var roots []*literal
	nodes := make([]literal, len(tree))
	for i, node := range tree {
		nodes[i] = literalOf(node)
		siblings := &roots
		if node.Parent >= 0 {
			siblings = &nodes[node.Parent].Children
		}
		*siblings = append(*siblings, &nodes[i])
	}
	return json.NewEncoder(out).Encode(roots)
}

// literalOf gives only the traced calls figures of their own. All metrics are numbers, since Hatchet subtracts them.
func literalOf(node analyze.PathNode) literal {
	var own analyze.Tally
	if node.IsCall() {
		own = node.Tally
	}
	marks := [len(accuracyLabels)]int{}
	marks[certaintyOf(node)] = 1
	return literal{
		Frame: map[string]string{"type": "function", "name": term.Clean(node.Label()), "module": term.Clean(cmp.Or(node.Module, node.API))},
		Metrics: map[string]any{
			"time": own.Seconds, "time (inc)": node.Seconds, "bytes": own.Bytes, "bytes (inc)": node.Bytes,
			"calls": own.Count, "calls (inc)": node.Count, "estimated": marks[analyze.About], "lower_bound": marks[analyze.AtLeast],
		},
	}
}
