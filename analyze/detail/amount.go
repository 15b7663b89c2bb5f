package detail

import "github.com/dmbpf/dmbpf/analyze"

// An Amount is the figures of one or more rows of a report, with how to read each.
type Amount struct {
	Count   int64   `json:"count"`
	Bytes   int64   `json:"bytes"`
	Seconds float64 `json:"seconds"`
	Errors  int64   `json:"errors,omitempty"`
	// Marks is left out where every figure is exact.
	Marks Marks `json:"marks,omitzero"`
	// Bounds is set for a single row that is not exact.
	Bounds *analyze.Bounds `json:"bounds,omitempty"`
}

// Marks say how to read the figures of an [Amount].
type Marks struct {
	Count   analyze.Certainty `json:"count"`
	Bytes   analyze.Certainty `json:"bytes"`
	Seconds analyze.Certainty `json:"seconds"`
}

// AmountOf gives the figures of one row.
func AmountOf(t analyze.Tally) Amount {
	return Amount{t.Count, t.Bytes, t.Seconds, t.Errors, Marks{t.OfCount(), t.OfBytes(), t.OfSeconds()}, t.Bounds}
}

func (a Amount) plus(b Amount) Amount {
	if a == (Amount{}) {
		return b
	}
	marks := Marks{max(a.Marks.Count, b.Marks.Count), max(a.Marks.Bytes, b.Marks.Bytes), max(a.Marks.Seconds, b.Marks.Seconds)}
	return Amount{a.Count + b.Count, a.Bytes + b.Bytes, a.Seconds + b.Seconds, a.Errors + b.Errors, marks, nil}
}

// convert makes a row of each item. The result is never nil, so JSON shows it as a list.
func convert[T, Row any](items []T, makeRow func(*T) Row) []Row {
	rows := make([]Row, len(items))
	for i := range items {
		rows[i] = makeRow(&items[i])
	}
	return rows
}

func perSecond(amount int64, seconds float64) float64 {
	if seconds <= 0 {
		return 0
	}
	return float64(amount) / seconds
}
