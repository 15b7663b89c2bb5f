package findings

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/dmbpf/dmbpf/trace"
)

const (
	settleEvery = 250 * millisecond
	// Past maxPending waits, the older half is settled early.
	maxPending = 1 << 17
	// maxHoldups of a thread can explain why it was late.
	maxHoldups = 32
)

// A ledger charges each wait to the ranks where the delay began.
type ledger struct {
	// holdups is indexed by thread, and accounts by process.
	holdups  [][]holdup
	accounts []*account
	shares   []holdup
}

// A holdup is the part of a wait that one origin caused.
type holdup struct {
	start, end, amount int64
	origin             *process
	place              place
}

type account struct {
	// waited is by the process's own threads.
	waited [len(stateNames)]int64

	// The rest is of the waits that it caused.
	victims map[*thread]loss
	places  map[place]int64
	// delays sums the direct ones by their order of size.
	delays      map[int]delays
	caused      [len(stateNames)]int64
	passedOn    int64
	first, last int64
}

// A loss is what one thread lost to one origin, and the two greatest parts of that.
type loss struct{ total, greatest, second int64 }

func (l *loss) add(part int64) {
	l.total, l.greatest, l.second = l.total+part, max(l.greatest, part), max(l.second, min(l.greatest, part))
}

type delays struct{ count, total int64 }

// settle charges the waits that nothing can change any more.
func (d *Detector) settle(now int64) {
	d.due = now - now%settleEvery + settleEvery
	until := now - hindsight
	if len(d.pending) >= maxPending {
		until = max(until, d.pending[maxPending/2].end+1)
	}
	d.settled = d.settled[:0]
	d.pending = slices.DeleteFunc(d.pending, func(w *wait) bool {
		if w.end < until {
			d.settled = append(d.settled, w)
		}
		return w.end < until
	})
	slices.SortFunc(d.settled, byEnd)
	d.charge(&d.ledger, d.settled)
	d.forgetExited(now - hindsight)
}

func byEnd(a, b *wait) int {
	if a.end != b.end {
		return cmp.Compare(a.end, b.end)
	}
	return a.waiter.index - b.waiter.index
}

// currentLedger is a copy of the ledger with the pending waits charged too.
func (d *Detector) currentLedger() *ledger {
	l := &ledger{holdups: make([][]holdup, len(d.ledger.holdups)), accounts: slices.Clone(d.ledger.accounts)}
	for i, holdups := range d.ledger.holdups {
		l.holdups[i] = slices.Clone(holdups)
	}
	for i, a := range l.accounts {
		if a != nil {
			own := *a
			own.victims, own.places, own.delays = maps.Clone(a.victims), maps.Clone(a.places), maps.Clone(a.delays)
			l.accounts[i] = &own
		}
	}
	// In a process that has been sampled, a gap may have begun that is yet to be reported.
	unsure := func(p *process) bool { return len(p.gaps) > 0 && p.End == 0 }
	waits := slices.DeleteFunc(slices.Clone(d.pending), func(w *wait) bool {
		return w.end >= d.now-hindsight && (unsure(w.waiter.process) || unsure(w.delayer.process))
	})
	slices.SortFunc(waits, byEnd)
	d.charge(l, waits)
	return l
}

func (d *Detector) charge(l *ledger, waits []*wait) {
	l.holdups = append(l.holdups, make([][]holdup, d.threads-len(l.holdups))...)
	l.accounts = append(l.accounts, make([]*account, len(d.processes)-len(l.accounts))...)
	for _, w := range waits {
		if since := min(w.since, w.start); !d.blind(w.waiter.process, since, w.end) && !d.blind(w.delayer.process, since, w.end) {
			l.add(w)
		}
	}
}

func (l *ledger) account(p *process) *account {
	if l.accounts[p.index] == nil {
		l.accounts[p.index] = &account{victims: map[*thread]loss{}, places: map[place]int64{}, delays: map[int]delays{}, first: math.MaxInt64}
	}
	return l.accounts[p.index]
}

// add charges the direct part of a wait to the delayer, and the rest to those
// that the delayer had waited for. What they do not explain is nobody's.
func (l *ledger) add(w *wait) {
	l.account(w.waiter.process).waited[w.state] += w.end - w.start
	l.shares = l.shares[:0]
	var held int64
	if w.direct < w.end-w.start {
		held = l.gatherShares(w)
	}
	inherited := min(w.end-w.start-w.direct, held)
	for _, share := range l.shares {
		share.amount = int64(float64(share.amount) * (float64(inherited) / float64(held)))
		if a := l.blame(w, share); a != nil {
			a.passedOn += share.amount
		}
	}
	if a := l.blame(w, holdup{amount: w.direct, origin: w.delayer.process, place: w.late}); a != nil {
		const ordersPerDoubling = 4
		order := int(ordersPerDoubling * math.Log2(float64(w.direct)))
		a.delays[order] = delays{a.delays[order].count + 1, a.delays[order].total + w.direct}
	}
}

// gatherShares sums by origin what held the delayer up since it was in step with the waiter.
func (l *ledger) gatherShares(w *wait) (total int64) {
	for _, h := range slices.Backward(l.holdups[w.delayer.index]) {
		if h.end <= w.since {
			break
		}
		if h.start < w.since {
			h.amount = int64(float64(h.amount) * float64(h.end-w.since) / float64(h.end-h.start))
		}
		total += h.amount
		if i := slices.IndexFunc(l.shares, func(share holdup) bool { return share.origin == h.origin }); i >= 0 {
			l.shares[i].amount += h.amount
		} else if h.amount > 0 {
			l.shares = append(l.shares, h)
		}
	}
	return total
}

// blame returns the origin's account, or nil if it was not charged.
func (l *ledger) blame(w *wait, h holdup) *account {
	if h.amount < grain {
		return nil
	}
	h.start, h.end = w.start, w.end
	holdups := l.holdups[w.waiter.index]
	if len(holdups) == 2*maxHoldups {
		holdups = append(holdups[:0], holdups[maxHoldups:]...)
	}
	l.holdups[w.waiter.index] = append(holdups, h)
	if h.origin == w.waiter.process {
		return nil
	}
	a := l.account(h.origin)
	lost := a.victims[w.waiter]
	lost.add(h.amount)
	a.victims[w.waiter] = lost
	a.places[h.place] += h.amount
	a.caused[w.state] += h.amount
	a.first, a.last = min(a.first, w.start), max(a.last, w.end, w.returned)
	return a
}

// Waits totals the proven waits of one process, in seconds.
type Waits struct {
	Process trace.ProcessID `json:"-"`
	// Seconds is the sum of States.
	Seconds float64            `json:"seconds"`
	States  map[string]float64 `json:"states"`
	// CausedSeconds adds up the waits of all others that began with this process.
	CausedSeconds float64 `json:"caused_seconds"`
}

func (l *ledger) waits(processes []*process) (rows []Waits) {
	for i, a := range l.accounts {
		if a == nil {
			continue
		}
		row := Waits{Process: processes[i].ID, Seconds: seconds(sum(a.waited[:])), States: map[string]float64{}, CausedSeconds: seconds(sum(a.caused[:]))}
		for s, waited := range a.waited {
			if waited > 0 {
				row.States[stateNames[s]] = seconds(waited)
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func sum(values []int64) (total int64) {
	for _, value := range values {
		total += value
	}
	return total
}
