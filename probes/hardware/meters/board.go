// Package meters turns readings of counters and gauges into the samples of a history.
package meters

import (
	"sync"

	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/trace"
)

// A Board gathers the samples of several goroutines. A sample is timed when it
// reaches the board, so a reader that stalls delays no other and is never late.
type Board struct {
	mutex          sync.Mutex
	filling, spare trace.Batch
	meters         trace.MeterID
}

// Describe adds to the node's topology.
func (b *Board) Describe(components []trace.Component, links ...trace.Link) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.filling.Components = append(b.filling.Components, components...)
	b.filling.Links = append(b.filling.Links, links...)
}

// Flush hands over what has been gathered. Only one goroutine may call it.
func (b *Board) Flush(out trace.Sink) error {
	b.spare.Reset()
	b.mutex.Lock()
	b.filling, b.spare = b.spare, b.filling
	b.spare.Until = probes.Now()
	b.mutex.Unlock()
	return out.Add(&b.spare)
}

// A Meter is one series. It enters the history with its first sample.
type Meter struct {
	board *Board
	entry trace.Meter
	// since is the start of the next sample, or 0 when nothing has been read.
	since int64
}

// Meter makes a series; the board sets the entry's ID.
func (b *Board) Meter(entry trace.Meter) *Meter { return &Meter{board: b, entry: entry} }

// Record adds a level, or the amount since the last sample.
func (m *Meter) Record(value float64, atLeast bool) {
	b := m.board
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if m.entry.ID == 0 {
		b.meters++
		m.entry.ID = b.meters
		b.filling.Meters = append(b.filling.Meters, m.entry)
	}
	sample := trace.Sample{Start: m.since, End: probes.Now(), Meter: m.entry.ID, Value: value, AtLeast: atLeast}
	if m.since == 0 {
		sample.Start = sample.End
	}
	m.since = sample.End
	b.filling.Samples = append(b.filling.Samples, sample)
}

// A Counter is a meter whose readings are running totals.
type Counter struct {
	meter *Meter
	scale float64
	last  uint64
	// Modulus is the reading at which the counter wraps to 0, or 0 for one that only falls when it is reset.
	Modulus uint64
}

// Counter makes an additive series whose readings count in steps of scale.
func (b *Board) Counter(entry trace.Meter, scale float64) *Counter {
	entry.Additive = true
	return &Counter{meter: b.Meter(entry), scale: scale}
}

// StartAt makes the next sample count from a reading at some time.
func (c *Counter) StartAt(time int64, reading uint64) { c.meter.since, c.last = time, reading }

// Growth is how far the counter has moved, if it wrapped at most once.
func (c *Counter) Growth(reading uint64) uint64 {
	switch {
	case reading >= c.last:
		return reading - c.last
	case c.Modulus != 0:
		return c.Modulus - c.last + reading
	}
	return reading
}

// Read records the growth since the last reading. The first reading only starts the count.
func (c *Counter) Read(reading uint64, atLeast bool) {
	if c.meter.since == 0 {
		c.StartAt(probes.Now(), reading)
		return
	}
	wasReset := reading < c.last && c.Modulus == 0
	c.meter.Record(float64(c.Growth(reading))*c.scale, atLeast || wasReset)
	c.last = reading
}
