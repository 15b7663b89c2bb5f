package cluster

import "github.com/dmbpf/dmbpf/trace"

// An excerpt passes on the catalog, and the other rows that overlap a time.
type excerpt struct {
	from, to int64
	out      trace.Sink
	batch    trace.Batch
}

func (x *excerpt) Add(in *trace.Batch) error {
	b := *in
	b.Until = min(b.Until, x.to)
	b.Events = within(x, x.batch.Events, in.Events, func(e *trace.Event) (int64, int64) { return e.Start(), e.End })
	b.Traffic = within(x, x.batch.Traffic, in.Traffic, func(t *trace.Traffic) (int64, int64) { return t.Start, t.End })
	b.Samples = within(x, x.batch.Samples, in.Samples, func(s *trace.Sample) (int64, int64) { return s.Start, s.End })
	b.Losses = within(x, x.batch.Losses, in.Losses, func(l *trace.Loss) (int64, int64) { return l.Time, l.Time })
	b.Gaps = within(x, x.batch.Gaps, in.Gaps, func(g *trace.Gap) (int64, int64) { return g.Start, g.End })
	b.Estimates = within(x, x.batch.Estimates, in.Estimates, func(e *trace.Estimate) (int64, int64) { return e.Since, e.End })
	b.Standings = within(x, x.batch.Standings, in.Standings, func(s *trace.Standing) (int64, int64) { return s.Time, s.Time })
	x.batch = b
	return x.out.Add(&x.batch)
}

func within[T any](x *excerpt, buffer, rows []T, span func(*T) (start, end int64)) []T {
	buffer = buffer[:0]
	for i := range rows {
		if start, end := span(&rows[i]); start <= x.to && end >= x.from {
			buffer = append(buffer, rows[i])
		}
	}
	return buffer
}
