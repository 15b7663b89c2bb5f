package findings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A straggler must cost standsOut times what the middle one of the other ranks does.
const standsOut = 3

// worst gives the thread that lost most to the account's process.
func (a *account) worst() (victim *thread, lost loss) {
	if a == nil {
		return nil, lost
	}
	for t, l := range a.victims {
		if l.total > lost.total || l.total == lost.total && t.index < victim.index {
			victim, lost = t, l
		}
	}
	return victim, lost
}

// typicalDelay is the mean of the delays around the median, by time.
func (a *account) typicalDelay() int64 {
	var rest int64
	for _, d := range a.delays {
		rest += d.total
	}
	half := rest / 2
	for _, order := range slices.Sorted(maps.Keys(a.delays)) {
		if rest -= a.delays[order].total; rest <= half {
			below, at, above := a.delays[order-1], a.delays[order], a.delays[order+1]
			return (below.total + at.total + above.total) / (below.count + at.count + above.count)
		}
	}
	return 0
}

// among gives the value that lies a share of the way up the others' values.
func among(values []int64, own int, share float64) int64 {
	others := slices.Delete(slices.Clone(values), own, own+1)
	slices.Sort(others)
	return others[int(share*float64(len(others)))]
}

// byChance reports whether a cost may only come of ranks taking the CPUs from each other, where chance decides which is late.
func byChance(cost, least int64, queued []int64, own int) bool {
	return cost-queued[own] < least && queued[own] < standsOut*among(queued, own, 0.75)
}

func (d *Detector) stragglers(j *job, callers []*process, l *ledger) (found []Finding) {
	if len(callers) < 2 {
		return nil
	}
	costs, queued := make([]int64, len(callers)), make([]int64, len(callers))
	for i, p := range callers {
		_, lost := l.accounts[p.index].worst()
		costs[i], queued[i] = lost.total, p.strain.queued
	}
	least := threshold(j.last - j.first)
	for i, p := range callers {
		if costs[i] < least || costs[i] < standsOut*among(costs, i, 0.5) || byChance(costs[i], least, queued, i) {
			continue
		}
		f := d.straggler(p, l.accounts[p.index], j.last-j.first)
		if _, lost := l.accounts[p.index].worst(); lost.total-lost.greatest-lost.second < least/2 {
			if lost.greatest < second {
				continue
			}
			f.Kind, f.DelaySeconds = Stall, 0
			f.Text = fmt.Sprintf("%s held others up for %s in one stretch before %s", names(p), duration(lost.greatest), f.Op)
		}
		found = append(found, f)
	}
	return found
}

func (d *Detector) straggler(p *process, a *account, span int64) Finding {
	victim, lost := a.worst()
	var victims []*process
	for t, l := range a.victims {
		if l.total*leastShare >= lost.total {
			victims = append(victims, t.process)
		}
	}
	late, delay, caused := greatest(a.places, place.compare), a.typicalDelay(), sum(a.caused[:])
	f := Finding{
		Kind: Straggler, Seconds: seconds(lost.total), DelaySeconds: seconds(delay),
		Culprit: p.ID, Witness: p.ID, Ranks: ranksOf(append(victims, p)...), Op: d.name(late.op), Site: late.site, From: a.first, To: a.last,
		Text: fmt.Sprintf("%s keeps %s waiting: it comes to %s about %s late", names(p), names(victims...), d.name(late.op), duration(delay)),
		Evidence: []string{
			fmt.Sprintf("%s lost %s, or %s of the job's time", names(victim.process), duration(lost.total), percent(lost.total, span)),
			fmt.Sprintf("all ranks together waited %s: %s", duration(caused), statesOf(a.caused[:])),
		},
		Advice: "Profile the code that this rank runs before the call, and give it less of the work.",
	}
	if a.passedOn*leastShare >= caused {
		f.Evidence = append(f.Evidence, percent(a.passedOn, caused)+" of that was passed on by ranks that were late only because they had waited")
	}
	p.strain.explain(&f, lost.total)
	return f
}

func statesOf(amounts []int64) string {
	var states []int
	total := sum(amounts)
	for s, amount := range amounts {
		if amount*100 >= total {
			states = append(states, s)
		}
	}
	slices.SortStableFunc(states, func(a, b int) int { return cmp.Compare(amounts[b], amounts[a]) })
	var parts []string
	for _, s := range states {
		parts = append(parts, percent(amounts[s], total)+" "+strings.ReplaceAll(stateNames[s], "_", " "))
	}
	return strings.Join(parts, ", ")
}
