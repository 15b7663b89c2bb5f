package calls

import "slices"

// A Dependent is a [Decoder] that reads one function's calls in the light of another's.
// It has to know of an outage when it begins, not only afterwards as [Decoder.Interrupted] tells it.
type Dependent interface {
	// OutageOf returns where to note that row is not probed, or nil if nothing depends on it.
	OutageOf(row *Row) *Outage
}

// An Outage follows the times at which some functions are sampled.
type Outage struct {
	rows  []*Row
	ended int64
}

// Since reports whether a call of those functions may have been missed between then and now.
func (o *Outage) Since(then int64) bool { return len(o.rows) > 0 || o.ended > then }

// Begin notes that row has lost its probes.
func (o *Outage) Begin(row *Row) { o.rows = append(o.rows, row) }

// End notes that row has them back.
func (o *Outage) End(row *Row, now int64) {
	o.rows, o.ended = slices.DeleteFunc(o.rows, func(other *Row) bool { return other == row }), now
}

// outageOf returns one that nobody reads where the decoder does not care.
func (t *Tracer) outageOf(p *process, function uint16) *Outage {
	f := &t.functions[function]
	if dependent, ok := p.layers[f.api].decoder.(Dependent); ok {
		if outage := dependent.OutageOf(f.Row); outage != nil {
			return outage
		}
	}
	return &Outage{}
}

// doubtState tells the decoders that any call may have been missed, since a lost record names none.
func (t *Tracer) doubtState(now int64) {
	for _, p := range t.processes {
		for function := range t.functions {
			t.outageOf(p, uint16(function)).ended = now
		}
	}
}
