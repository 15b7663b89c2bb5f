package node

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/node/jobs"
	"github.com/dmbpf/dmbpf/node/stream"
)

const (
	// A user's jobs past maxRunning share one job, whose ID is crowded. Of ended ones, maxEnded are remembered.
	maxRunning, maxEnded = 128, 32
	crowded              = "others"
	// lastRows is how long after an exit a process's last rows have come.
	lastRows = int64(250 * time.Millisecond)
)

type job struct {
	key     jobs.Key
	program string
	members map[*process]bool
	// feed is nil once it has ended. A Slurm job begins again with its next step.
	feed          *feed
	subscriptions map[*Subscription]bool
	tape          stream.Tape
	// start is when it was first seen, and left when its last process was.
	start, left int64

	totals          analyze.Running
	last, perSecond jobs.Amounts
	measured        int64
}

func (j *job) note(p *process) {
	if j.program == "" || p.End == 0 && p.origin.Probed {
		j.program = p.Name
	}
	j.left = max(j.left, p.End)
}

func (j *job) count() (processes, ranks, probed int) {
	type rank struct {
		world uint64
		rank  int32
	}
	seen := map[rank]bool{}
	for p := range j.members {
		if p.End != 0 {
			continue
		}
		if p.origin.Probed {
			probed++
		}
		if processes++; p.Rank >= 0 {
			seen[rank{p.World, p.Rank}] = true
		}
	}
	return processes, len(seen), probed
}

func (r *Router) jobsOf(uid uint32, running bool) []*job {
	return slices.DeleteFunc(slices.Collect(maps.Values(r.jobs)), func(j *job) bool { return j.key.UID != uid || running != (j.feed != nil) })
}

func (r *Router) joinJob(p *process, key jobs.Key) {
	if j := r.jobs[key]; (j == nil || j.feed == nil) && len(r.jobsOf(key.UID, true)) >= maxRunning {
		key.Kind, key.ID = jobs.Launcher, crowded
	}
	j := r.jobs[key]
	if j == nil {
		j = &job{key: key, start: r.until, measured: r.until, members: map[*process]bool{}, subscriptions: map[*Subscription]bool{}}
		r.jobs[key] = j
	}
	if j.feed == nil {
		r.begin(j)
	}
	p.job, j.members[p] = j, true
	r.seat(p, j.feed)
	for s := range j.subscriptions {
		r.seat(p, s.feed)
	}
}

func (r *Router) begin(j *job) {
	f := &feed{Encoder: stream.NewEncoder(r.catalog, r.until), job: j}
	f.deliver = func(until int64) error {
		_ = j.totals.Add(&f.Batch) // It never fails.
		frame, err := f.Flush(until)
		j.tape.Add(frame)
		return err
	}
	j.feed, r.feeds[f] = f, true
	if r.options.Began != nil {
		s := r.subscribe(Viewer(j.key.UID), r.until)
		s.feed.job, j.subscriptions[s] = j, true
		r.options.Began(j.key, s)
	}
}

func (r *Router) leaveJob(p *process, time int64) {
	j := p.job
	if j == nil {
		return
	}
	delete(j.members, p)
	p.job, j.left = nil, max(j.left, time)
	p.unseat(time, func(f *feed) bool { return f.job == j })
}

func (r *Router) finish(j *job) (err error) {
	if j.feed == nil {
		return nil
	}
	for s := range j.subscriptions {
		err = errors.Join(err, r.end(s))
	}
	err = errors.Join(err, r.retire(j.feed))
	j.feed, j.perSecond = nil, jobs.Amounts{}
	j.tape.Pack()
	if ended := r.jobsOf(j.key.UID, false); len(ended) > maxEnded {
		delete(r.jobs, slices.MinFunc(ended, func(a, b *job) int { return cmp.Compare(a.left, b.left) }).key)
	}
	return err
}

func (r *Router) tidyJobs() (err error) {
	history := int64(r.options.History)
	for key, j := range r.jobs {
		if j.feed == nil {
			if r.until-j.left > history {
				delete(r.jobs, key)
			}
			continue
		}
		j.measure(r.until)
		j.tape.DropBefore(r.until - history)
		if processes, _, _ := j.count(); processes == 0 && r.until-j.left > lastRows {
			err = errors.Join(err, r.finish(j))
		}
	}
	r.shortenTapes()
	return err
}

// shortenTapes takes from the user who has most, so that a busy job costs no other user's history.
func (r *Router) shortenTapes() {
	for {
		total, used := 0, map[uint32]int{}
		for _, j := range r.jobs {
			total, used[j.key.UID] = total+j.tape.Bytes(), used[j.key.UID]+j.tape.Bytes()
		}
		if total <= r.options.HistoryBytes {
			return
		}
		long := slices.DeleteFunc(slices.Collect(maps.Values(r.jobs)), func(j *job) bool { return !j.tape.CanDrop() })
		if len(long) == 0 {
			return
		}
		slices.MaxFunc(long, func(a, b *job) int {
			return cmp.Or(cmp.Compare(used[a.key.UID], used[b.key.UID]), cmp.Compare(a.tape.Bytes(), b.tape.Bytes()))
		}).tape.Drop()
	}
}
