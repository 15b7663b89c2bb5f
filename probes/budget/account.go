// Package budget decides which calls to sample so that probes stay within a
// share of each thread's time, and estimates the calls that went unseen. It
// touches no probe and reads no clock. Times are in nanoseconds.
package budget

import (
	"cmp"
	"slices"
	"time"
)

// Shares of the budget.
const (
	// exactShare is for the functions that stay exact beside sampled ones, and windowShare for the windows.
	exactShare  = 0.3
	windowShare = 0.45
	// calmShare is what all functions together may cost for a process to become exact again.
	calmShare = 0.7
)

const (
	// savings is how long a process can save up its budget, to pay for a burst.
	savings = float64(200 * time.Millisecond)
	// A process must be calm in this many windows in a row, twice as many after each relapse.
	firstPatience, maxPatience = 3, 64
	// forgiven is how long after its last relapse a process starts with the first patience again.
	forgiven = int64(time.Minute)
)

// A Load is what probing one function costs the busiest thread of a process.
type Load struct {
	Function uint16
	// Share is of that thread's time.
	Share float64
	// Polls marks a function that is sampled before any other.
	Polls bool
	// Essential marks one that never is.
	Essential bool
}

// An Account holds one process to its budget.
type Account struct {
	budget, balance float64
	// exact is the recent cost of the functions that are not sampled, as a share of time.
	exact float64
	// calm counts, for each sampled function, the windows in a row in which it was affordable.
	calm     map[uint16]int
	patience int
	restored int64
}

// NewAccount takes the share of a thread's time that probes may cost.
func NewAccount(budget float64) *Account {
	return &Account{budget: budget, balance: budget * savings, calm: map[uint16]int{}, patience: firstPatience}
}

func total(loads []Load) (share float64) {
	for _, load := range loads {
		share += load.Share
	}
	return share
}

// Charge books the last stretch of exact tracing, and returns the functions to sample from now on.
func (a *Account) Charge(now, elapsed int64, loads []Load) (shed []uint16) {
	spent := total(loads)
	a.exact += (spent - a.exact) * min(1, float64(elapsed)/savings)
	a.Pay((spent - a.budget) * float64(elapsed))
	allowed := a.budget
	if len(a.calm) > 0 {
		allowed *= 1 - windowShare
	}
	// Debts from before are paid off by rarer windows, not by functions that were not to blame.
	if a.balance >= 0 || spent <= allowed || len(a.calm) > 0 && a.exact <= allowed {
		return nil
	}
	slices.SortFunc(loads, func(x, y Load) int {
		if x.Polls != y.Polls && x.Polls {
			return -1
		} else if x.Polls != y.Polls {
			return 1
		}
		return cmp.Compare(y.Share, x.Share)
	})
	for _, load := range loads {
		// Rare calls stay exact, and the rest do if shedding the polls was enough.
		rare := load.Share < a.budget/100
		if spent <= a.budget*exactShare || !load.Polls && len(shed) > 0 && onlyPolls(loads, shed) && spent <= a.budget*(1-windowShare) {
			break
		}
		if !load.Essential && !rare {
			shed, spent = append(shed, load.Function), spent-load.Share
			a.calm[load.Function] = 0
		}
	}
	if a.exact = spent; len(shed) > 0 && a.restored != 0 {
		if a.patience = min(2*a.patience, maxPatience); now-a.restored > forgiven {
			a.patience = firstPatience
		}
		a.restored = 0
	}
	return shed
}

func onlyPolls(loads []Load, shed []uint16) bool {
	return !slices.ContainsFunc(loads, func(l Load) bool { return !l.Polls && slices.Contains(shed, l.Function) })
}

// Pay books a cost. No debt is greater than one second's budget, so none keeps a calm job sampled for long.
func (a *Account) Pay(cost float64) {
	a.balance = max(min(a.balance-cost, a.budget*savings), -a.budget*float64(time.Second))
}

// Pause returns how long to wait after windows of the given cost.
func (a *Account) Pause(cost float64) int64 {
	pause := cost / (a.budget * windowShare)
	if a.balance < 0 {
		pause *= 1.5
	}
	return int64(pause)
}

// Review takes what a window says the sampled functions would cost, and returns those to make exact again.
func (a *Account) Review(now int64, loads []Load) (restored []uint16) {
	allowed := a.budget * exactShare
	if a.exact+total(loads) <= a.budget*calmShare {
		allowed = a.budget * calmShare
	}
	slices.SortFunc(loads, func(x, y Load) int { return cmp.Compare(x.Share, y.Share) })
	spent := a.exact
	for _, load := range loads {
		// A window is too short to prove a function rare while others are hot, unless it was not seen at all.
		if spent += load.Share; spent > allowed || allowed < a.budget*calmShare && load.Share > 0 {
			a.calm[load.Function] = 0
			continue
		}
		if a.calm[load.Function]++; a.calm[load.Function] >= a.patience && a.balance >= 0 {
			delete(a.calm, load.Function)
			restored, a.restored = append(restored, load.Function), now
		}
	}
	return restored
}
