package findings

import (
	"fmt"
	"slices"

	"github.com/dmbpf/dmbpf/trace"
)

const (
	// An estimated cost must be twice the share of the time that a proven one must.
	estimateMargin = 2
	// Ranks are compared only if neither makes more than likeCalls times the other's calls. Probes slow a busier one more.
	likeCalls = 4.0 / 3
)

// blockage is how long a process was in MPI calls that can wait for another.
type blockage struct {
	// seen has the calls that were traced, and estimated those that were not.
	seen      loss
	estimated int64
	// doubtful is the time in calls that may be waiting, or a pause in work: polls and MPI_Finalize.
	doubtful int64
	calls    int64
	// places is kept from its first gap on.
	places map[place]int64
	// hiddenUntil is the end of the last gap in which it may have waited.
	hiddenUntil int64
	sampled     bool
}

func (b *blockage) addGap(gap trace.Gap, f *function) {
	if gap.Op == 0 || f.blocks || f.habit == polls {
		b.hiddenUntil = max(b.hiddenUntil, gap.End)
	}
	if b.sampled = b.sampled || gap.Cause == trace.Sampled && f.communicates; b.sampled && b.places == nil {
		b.places = map[place]int64{}
	}
}

// add takes count calls like e, and returns the time for which they blocked.
func (b *blockage) add(e *trace.Event, f *function, count int64) int64 {
	time := max(e.Duration, 0) * count
	switch b.calls += count; {
	case f.habit == polls || f.habit == finalizes:
		b.doubtful += time
	case f.blocks:
		if b.sampled && time >= grain {
			b.places[place{e.Site, callOf(e)}] += time
		}
		return time
	}
	return 0
}

func (d *Detector) addEstimates(rows []trace.Estimate) {
	for _, e := range rows {
		since, end := max(e.Since, d.from), min(e.End, d.to)
		if f := d.function(e.Op); f.communicates && e.Within == 0 && !e.Flags.Has(trace.Part) && since < end {
			e.Cut(since, end)
			b := &d.process(e.Process).blocking
			b.estimated += b.add(&e.Event, f, e.Count)
		}
	}
}

// blockedBeside gives how long a process blocked, as far as the same waits would have shown in suspect.
// A wait that is longer than a window is in no estimate.
func (p *process) blockedBeside(suspect *process) int64 {
	b := &p.blocking
	if suspect.blocking.hiddenUntil > suspect.first {
		return b.estimated
	}
	repeated := b.seen.total - b.seen.greatest - b.seen.second
	if suspect.End == 0 {
		repeated = max(repeated-hindsight, 0) // It may be in a gap that is yet to be reported.
	}
	return b.estimated + repeated
}

func (p *process) hasOneCaller() bool {
	callers := 0
	for _, t := range p.threads {
		if t.communicated != 0 {
			callers++
		}
	}
	return callers == 1
}

// imbalance names the stragglers of a sampled job. Most single waits are hidden there, but a straggler still blocks far less than the others.
func (d *Detector) imbalance(j *job, callers []*process) (found []Finding) {
	var ranks []*process
	sampled := false
	for _, p := range callers {
		if p.Rank >= 0 && p.hasOneCaller() {
			ranks, sampled = append(ranks, p), sampled || p.blocking.sampled
		}
	}
	if len(ranks) < 2 || !sampled || d.losses.touch(j.first, j.last) {
		return nil
	}
	least := estimateMargin * threshold(j.last-j.first)
	blocked, calls, queued := make([]int64, len(ranks)), make([]int64, len(ranks)), make([]int64, len(ranks))
	for i, p := range ranks {
		blocked[i], calls[i], queued[i] = p.blocking.seen.total+p.blocking.estimated, p.blocking.calls, p.strain.queued
	}
	most := slices.Sorted(slices.Values(blocked))[len(ranks)/2] // No suspect finds the others' middle above it.
	const lowerMiddle = 0.49
	for i, p := range ranks {
		own := p.blocking.seen.total + p.blocking.estimated + p.blocking.doubtful
		if most < max(2*own, own+least) {
			continue
		}
		for k, other := range ranks {
			blocked[k] = other.blockedBeside(p)
		}
		usual, pace := among(blocked, i, lowerMiddle), float64(calls[i])/float64(among(calls, i, lowerMiddle))
		if usual < max(2*own, own+least) || pace > likeCalls || pace < 1/likeCalls || byChance(usual-own, least, queued, i) {
			continue
		}
		var victims []*process
		for k, other := range ranks {
			if k != i && blocked[k] >= own+least {
				victims = append(victims, other)
			}
		}
		found = append(found, d.estimatedStraggler(j, p, victims, own, usual))
	}
	return found
}

func (d *Detector) estimatedStraggler(j *job, p *process, victims []*process, own, usual int64) Finding {
	span := j.last - j.first
	f := Finding{
		Kind: Straggler, Seconds: seconds(usual - own), Estimated: true,
		Culprit: p.ID, Witness: p.ID, Ranks: ranksOf(append(victims, p)...), From: j.first, To: j.last,
		Text: fmt.Sprintf("%s seems to keep %s waiting", names(p), names(victims...)),
		Evidence: []string{
			fmt.Sprintf("it blocks in MPI for about %s of the job's time, and the others for about %s, with as many calls", percent(own, span), percent(usual, span)),
			"the cost is an estimate, since calls were sampled; --exact follows each wait",
		},
		Advice: "Profile the code that this rank runs between its calls, and give it less of the work.",
	}
	if places := victims[0].blocking.places; len(places) > 0 {
		most := greatest(places, place.compare)
		f.Op, f.Site = d.name(most.op), most.site
		f.Text += ", mostly in " + f.Op
	}
	p.strain.explain(&f, usual-own)
	return f
}
