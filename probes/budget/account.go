// Package budget decides which calls to sample so that probes stay within a
// share of each thread's time, and estimates the calls that went unseen. It
// touches no probe and reads no clock. Times are in nanoseconds.
package budget

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Shares of the budget.
const (
	// exactShare is for the functions that stay exact beside sampled ones.
	exactShare = 0.3
	// aimShare is what all probes of a process and the tracer's work for them are to cost.
	// A process becomes exact again if that fits in it.
	aimShare = 0.75
	// sampledShare is that aim while a process is sampled, since the tracer's other work is not charged to it.
	sampledShare = 0.6
	// leastWindowShare is what windows get at least.
	leastWindowShare = 0.2
)

const (
	// savings is how long a process can save up its budget, to pay for a burst.
	savings = float64(100 * time.Millisecond)
	// rareCalls is how many calls of a function any process may make before that function is sampled.
	rareCalls = 256
	// A function must be affordable in this many windows in a row, twice as many after each relapse.
	firstPatience, maxPatience = 3, 64
	// forgiven is how long a process must stay exact to start with the first patience again.
	forgiven = int64(time.Minute)
)

// A Load is what probing one function has cost the busiest thread of a process.
type Load struct {
	Function uint16
	Calls    int
	Cost     float64
	// Polls marks a function that is sampled before any other, and Essential one that never is.
	Polls, Essential bool
}

// An Account holds one process to its budget.
type Account struct {
	budget, balance float64
	charged         int64
	// owing adds up the loads since the given time, when the process last spent within its budget.
	owing      map[uint16]Load
	owingSince int64
	// exact is the recent cost of the functions that are not sampled, as a share of time.
	exact float64
	// calm counts, for each sampled function, the windows in a row in which it was affordable.
	calm     map[uint16]int
	patience int
	restored int64
}

// NewAccount takes the share of a thread's time that probes may cost.
func NewAccount(budget float64, now int64) *Account {
	return &Account{
		budget: budget, balance: budget * savings, charged: now, owingSince: now,
		owing: map[uint16]Load{}, calm: map[uint16]int{}, patience: firstPatience,
	}
}

func total(loads []Load) (cost float64) {
	for _, load := range loads {
		cost += load.Cost
	}
	return cost
}

// Charge books the exact calls since the last charge, and returns the functions to sample from now on.
func (a *Account) Charge(now int64, loads []Load) (shed []uint16) {
	elapsed, cost := float64(max(now-a.charged, 1)), total(loads)
	a.charged = now
	a.exact += (cost/elapsed - a.exact) * min(1, elapsed/savings)
	a.Pay(cost - a.budget*elapsed)
	for _, load := range loads {
		owed := a.owing[load.Function]
		load.Calls, load.Cost = load.Calls+owed.Calls, load.Cost+owed.Cost
		a.owing[load.Function] = load
	}
	if len(a.owing) == 0 {
		a.owingSince = now
		return nil
	}
	allowed := a.budget
	if len(a.calm) > 0 {
		allowed *= aimShare - leastWindowShare
	}
	owing, period := slices.Collect(maps.Values(a.owing)), float64(max(now-a.owingSince, 1))
	excess := total(owing) - allowed*period
	if excess > a.budget*savings || excess > 0 && len(a.calm) == 0 && a.balance < 0 {
		// A burst may have begun late in the period, so its last pace says more of what is to come.
		shed = a.choose(now, owing, min(period, total(owing)*elapsed/max(cost, 1)))
	}
	if excess <= 0 || len(shed) > 0 {
		clear(a.owing)
		a.owingSince = now
	}
	return shed
}

func (a *Account) choose(now int64, loads []Load, period float64) (shed []uint16) {
	slices.SortFunc(loads, func(x, y Load) int {
		return cmp.Or(compareBools(y.Polls, x.Polls), cmp.Compare(y.Cost, x.Cost), cmp.Compare(x.Function, y.Function))
	})
	// The job will speed up without these probes, and call the other functions that much more often.
	left := total(loads)
	unprobed := max(period-1.5*left, period/6)
	target := a.budget * (aimShare - leastWindowShare) // This is enough if only polls have to go.
	for _, load := range loads {
		if left <= target*unprobed {
			break
		}
		if load.Essential || load.Calls < rareCalls {
			continue
		}
		if !load.Polls {
			target = a.budget * exactShare
		}
		shed, left = append(shed, load.Function), left-load.Cost
		a.calm[load.Function] = 0
	}
	if len(shed) == 0 {
		return nil
	}
	if a.exact = left / period; a.restored != 0 && now-a.restored < forgiven {
		a.patience = min(2*a.patience, maxPatience)
	} else if a.restored != 0 {
		a.patience = firstPatience
	}
	a.restored = 0
	return shed
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// Pay books a cost. No debt is greater than one second's budget, so none keeps a calm job sampled for long.
func (a *Account) Pay(cost float64) {
	a.balance = max(min(a.balance-cost, a.budget*savings), -a.budget*float64(time.Second))
}

// Pause returns how long to wait after a window of the given cost.
func (a *Account) Pause(cost float64) int64 {
	return int64(cost / max(a.budget*sampledShare-a.exact, a.budget*leastWindowShare))
}

// Review takes what the sampled functions cost in a window of the given length, and returns those to make exact again.
func (a *Account) Review(now int64, loads []Load, length float64) (restored []uint16) {
	allAffordable := a.exact+total(loads)/length <= a.budget*aimShare
	for _, load := range loads {
		// While others are hot, the job is slowed and a window too short to prove a function rare.
		if !allAffordable && load.Cost > 0 {
			a.calm[load.Function] = 0
			continue
		}
		patience := a.patience
		if !allAffordable {
			patience *= 4
		}
		if a.calm[load.Function]++; a.calm[load.Function] >= patience && a.balance >= 0 {
			delete(a.calm, load.Function)
			restored, a.restored = append(restored, load.Function), now
		}
	}
	return restored
}
