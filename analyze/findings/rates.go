package findings

import (
	"cmp"

	"github.com/dmbpf/dmbpf/trace"
)

const (
	// A bin is 34 ms wide at first, and twice as wide each time that maxBins are full.
	firstBinBits = 25
	maxBins      = 1024
)

// rates holds a job's transfers over all of its time, in bounded memory.
type rates struct {
	// A time belongs to the bin (time>>bits)-base.
	bits uint
	base int64
	// byOp has the gaps in all functions at 0.
	byOp [][]bin
}

type bin struct {
	count, bytes int64
	// hidden is set where the figures may be too low.
	hidden bool
}

func (b *bin) add(other bin) {
	*b = bin{b.count + other.count, b.bytes + other.bytes, b.hidden || other.hidden}
}

func (j *job) addTransfer(e *trace.Event) {
	j.first, j.last = cmp.Or(j.first, e.Start()), max(j.last, e.End)
	j.rates.at(e.Op, e.End).add(bin{1, max(e.Bytes, 0), e.Bytes == trace.Unknown})
}

func (r *rates) at(op trace.OpID, time int64) *bin {
	if i := r.index(time); int(op) < len(r.byOp) && i < len(r.byOp[op]) {
		return &r.byOp[op][i]
	}
	if r.bits == 0 {
		r.bits, r.base = firstBinBits, time>>firstBinBits
	}
	for r.index(time) >= maxBins {
		for i, bins := range r.byOp {
			r.byOp[i] = halve(bins, int(r.base&1))
		}
		r.bits, r.base = r.bits+1, r.base>>1
	}
	r.byOp = append(r.byOp, make([][]bin, max(int(op)+1-len(r.byOp), 0))...)
	r.byOp[op] = append(r.byOp[op], make([]bin, max(r.index(time)+1-len(r.byOp[op]), 0))...)
	return &r.byOp[op][r.index(time)]
}

func (r *rates) index(time int64) int { return int(max(time>>r.bits-r.base, 0)) }

// halve joins bins in twos, as if there were skip empty ones before them.
func halve(bins []bin, skip int) []bin {
	joined := make([]bin, (len(bins)+skip+1)/2)
	for i, b := range bins {
		joined[(i+skip)/2].add(b)
	}
	return joined
}

func (r *rates) hide(op trace.OpID, start, end int64) {
	r.at(op, start)
	r.at(op, end)
	for i := r.index(start); i <= r.index(end); i++ {
		r.byOp[op][i].hidden = true
	}
}

// total sums the whole bins between two times, and gives the start of the
// first. It leaves out the functions that were often not probed.
func (r *rates) total(from, to int64) (bins []bin, start int64) {
	first, last := r.index(from)+1, r.index(to)
	bins = make([]bin, max(last-first, 0))
	for op, own := range r.byOp {
		own = own[min(first, len(own), last):min(last, len(own))]
		hidden := 0
		for _, b := range own {
			if b.hidden {
				hidden++
			}
		}
		if op == 0 || 4*hidden <= len(bins) {
			for i, b := range own {
				bins[i].add(b)
			}
		}
	}
	return bins, (r.base + int64(first)) << r.bits
}
