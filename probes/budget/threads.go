package budget

import "time"

// turn is the time within which threads count as running side by side.
const turn = int64(time.Millisecond)

// Threads adds up what a process's threads pay. Those that run side by side pay at the same
// time, but those that take turns, as in a pool or with a thread for each task, hold each other up.
type Threads struct {
	// All is what they paid together, and Busiest the sum of what the busiest one paid in each turn.
	All, Busiest float64

	paid map[int32]float64
	most float64
	ends int64
}

// Add books a payment. They must come roughly in the order of their times.
func (t *Threads) Add(thread int32, time int64, amount float64) {
	if t.paid == nil {
		t.paid = map[int32]float64{}
	}
	if time >= t.ends {
		clear(t.paid)
		t.most, t.ends = 0, time+turn
	}
	paid := t.paid[thread] + amount
	t.paid[thread], t.All = paid, t.All+amount
	if paid > t.most {
		t.Busiest, t.most = t.Busiest+paid-t.most, paid
	}
}
