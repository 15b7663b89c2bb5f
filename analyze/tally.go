package analyze

// A Tally holds the figures that most rows share.
type Tally struct {
	// Count includes the Errors; Bytes does not.
	Count   int64   `json:"count"`
	Errors  int64   `json:"errors"`
	Bytes   int64   `json:"bytes"`
	Seconds float64 `json:"seconds"`
	Accuracy
}

// Accuracy says how the figures of a row were obtained.
type Accuracy struct {
	Exact bool `json:"exact"`
	// Estimated marks figures scaled up from a sample. In any other row that is
	// not exact they are what was seen, and so lower bounds.
	Estimated bool `json:"estimated,omitempty"`
	// Bounds is nil in an exact row.
	*Bounds
	// UnknownBytes counts the calls whose bytes are missing from the row.
	UnknownBytes int64 `json:"unknown_bytes_calls,omitempty"`
	// Unfinished counts the calls whose time and result are missing from it.
	Unfinished int64 `json:"unfinished_calls,omitempty"`
}

// Bounds hold the true figures of a row that is not exact.
type Bounds struct {
	CountLow int64 `json:"count_low"`
	// CountHigh is nil where no bound is known.
	CountHigh *int64 `json:"count_high"`
	// BytesLow and BytesHigh are set only in an estimated row.
	BytesLow  *int64 `json:"bytes_low,omitempty"`
	BytesHigh *int64 `json:"bytes_high,omitempty"`
}

// A Certainty says how to read one figure.
type Certainty uint8

// The certainties of a figure.
const (
	Exactly Certainty = iota
	AtLeast
	About
)

// OfCount says how to read the row's count.
func (a Accuracy) OfCount() Certainty { return a.certainty(0) }

// OfBytes says how to read the row's bytes.
func (a Accuracy) OfBytes() Certainty { return a.certainty(a.UnknownBytes) }

// OfSeconds says how to read the row's time.
func (a Accuracy) OfSeconds() Certainty { return a.certainty(a.Unfinished) }

func (a Accuracy) certainty(missing int64) Certainty {
	switch {
	case a.Estimated:
		return About
	case missing > 0, a.Bounds != nil && (a.CountHigh == nil || *a.CountHigh != a.CountLow):
		return AtLeast
	}
	return Exactly
}

// A counter is a [Tally] in the making.
type counter struct {
	count, errors, bytes, nanoseconds int64
	unknownBytes, unfinished          int64
	// guess is the estimated part of count and bytes, or nil.
	guess *guess
}

func (c *counter) add(other *counter) {
	c.count += other.count
	c.bytes += other.bytes
	c.nanoseconds += other.nanoseconds
	if other.errors|other.unknownBytes|other.unfinished != 0 { // Seldom, and this is the innermost loop.
		c.errors += other.errors
		c.unknownBytes += other.unknownBytes
		c.unfinished += other.unfinished
	}
	if other.guess != nil {
		c.guess = c.guess.plus(other.guess)
	}
}

// These stand in for a number of unseen events.
const (
	// sampled means that some fell between the windows of sampling, for which estimates stand if any window saw their kind.
	sampled = -1
	// unbounded means that nothing limits or estimates them.
	unbounded = -2
)

// tally finishes a counter that may lack up to unseen events. Every row's
// accuracy is decided here.
func (v *view) tally(c *counter, unseen int64) Tally {
	t := Tally{
		Count: c.count, Errors: c.errors, Bytes: c.bytes, Seconds: seconds(c.nanoseconds),
		Accuracy: Accuracy{UnknownBytes: c.unknownBytes, Unfinished: c.unfinished},
	}
	if t.Exact = unseen == 0 && c.unknownBytes == 0 && c.unfinished == 0 && c.guess == nil; t.Exact {
		return t
	}
	v.inexact = true
	if c.guess != nil {
		c.guess.bound(&t, unseen)
		return t
	}
	t.Bounds = &Bounds{CountLow: c.count}
	if unseen >= 0 {
		t.CountHigh = new(c.count + unseen)
	}
	return t
}
