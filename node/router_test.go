package node

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/probes/follow"
	"github.com/dmbpf/dmbpf/trace"
)

// A scene is a node whose history the test writes.
type scene struct {
	*Router
	t       rapid.TB
	origins map[trace.ProcessID]follow.Origin
	now     int64
}

func newScene(t rapid.TB, history time.Duration, bytes int) *scene {
	s := &scene{t: t, origins: map[trace.ProcessID]follow.Origin{}}
	s.Router = NewRouter(Options{Origin: func(id trace.ProcessID) follow.Origin { return s.origins[id] }, History: history, HistoryBytes: bytes})
	s.now = probes.Now() + int64(time.Minute) // Ahead of the clock, so that every subscription is older than every row.
	return s
}

func (s *scene) add(after time.Duration, batch trace.Batch) {
	s.now += int64(after)
	batch.Until = s.now
	if err := s.Add(&batch); err != nil {
		s.t.Fatal(err)
	}
}

// own starts a process in Slurm's job 7, or gives it another owner.
func (s *scene) own(id trace.ProcessID, owner uint32) {
	if s.origins[id].Owner != owner {
		s.origins[id] = follow.Origin{Owner: owner, OwnedSince: s.now + 1, Cgroups: "0::/slurmstepd.scope/job_7/step_0"}
		s.add(2, trace.Batch{Processes: []trace.Process{{ID: id, Name: fmt.Sprint(owner), Rank: trace.None, Start: s.now}}})
	}
}

// call makes an event whose tag, site, caller and region all name its owner.
func (s *scene) call(after time.Duration, id trace.ProcessID) {
	owner := s.origins[id].Owner
	name, site, path, region := fmt.Sprint(owner), trace.SiteID(owner), trace.PathID(2*owner), trace.RegionID(owner)
	s.add(after, trace.Batch{
		Ops: []trace.Op{{ID: 1, API: "mpi", Name: "MPI_Wait"}}, Sites: []trace.Site{{ID: site, File: name}}, Regions: []trace.Region{{ID: region, Name: name}},
		Paths:  []trace.Path{{ID: path - 1, Site: site}, {ID: path, Caller: path - 1, Site: site}},
		Events: []trace.Event{{End: s.now, Process: id, Tag: int32(owner), Op: 1, Site: site, Path: path, Region: region}},
	})
}

type collected struct{ trace.Batch }

func (c *collected) Add(b *trace.Batch) error {
	c.Events, c.Processes, c.Losses = append(c.Events, b.Events...), append(c.Processes, b.Processes...), append(c.Losses, b.Losses...)
	c.Sites, c.Paths, c.Regions = append(c.Sites, b.Sites...), append(c.Paths, b.Paths...), append(c.Regions, b.Regions...)
	return nil
}

func (s *scene) read(subscription *Subscription) (c collected) {
	if err := s.Close(); err != nil {
		s.t.Fatal(err)
	}
	if err := subscription.Run(context.Background(), &c); err != nil {
		s.t.Fatal(err)
	}
	return c
}

func (s *scene) watch(viewer Viewer) *Subscription {
	subscription, err := s.WatchJob(viewer, "7", true)
	if err != nil {
		s.t.Fatal(err)
	}
	return subscription
}

func TestAUserGetsAllTheirRowsAndNothingOfOthers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const user = 2
		s, ids, calls := newScene(t, time.Hour, 1<<30), []trace.ProcessID{1, 2, 3}, 1
		for _, id := range ids {
			s.own(id, uint32(id))
		}
		tree, err := s.WatchTree(user, ids, false)
		if err != nil {
			t.Fatal(err)
		}
		s.call(1, user)
		for range rapid.IntRange(0, 30).Draw(t, "steps") {
			id := rapid.SampledFrom(ids).Draw(t, "process")
			if id != user {
				s.own(id, rapid.Uint32Range(1, 3).Draw(t, "owner"))
			}
			if s.call(time.Duration(rapid.IntRange(1, 3000).Draw(t, "pause"))*time.Millisecond, id); s.origins[id].Owner == user {
				calls++
			}
		}
		for _, subscription := range []*Subscription{s.watch(user), tree} {
			got := s.read(subscription)
			if len(got.Events) != calls || slices.ContainsFunc(got.Events, func(e trace.Event) bool { return e.Tag != user || e.Site != 1 || e.Path != 2 || e.Region != 1 }) {
				t.Fatalf("want %d calls, got %+v", calls, got.Events)
			}
			if !slices.Equal(got.Sites, []trace.Site{{ID: 1, File: "2"}}) || !slices.Equal(got.Regions, []trace.Region{{ID: 1, Name: "2"}}) ||
				!slices.Equal(got.Paths, []trace.Path{{ID: 1, Site: 1}, {ID: 2, Caller: 1, Site: 1}}) ||
				slices.ContainsFunc(got.Processes, func(p trace.Process) bool { return p.Name != "2" }) {
				t.Fatalf("the catalog is %+v", got.Batch)
			}
		}
	})
}

func TestFlightRecorderKeepsTheLastMinute(t *testing.T) {
	s := newScene(t, time.Minute, 1<<30)
	s.own(1, 1)
	for range 600 {
		s.call(time.Second, 1)
	}
	if got := s.read(s.watch(1)); len(got.Events) < 58 || len(got.Events) > 66 || len(got.Sites) != 1 || len(got.Processes) != 1 {
		t.Errorf("it has %d calls, the sites %v and the processes %v", len(got.Events), got.Sites, got.Processes)
	}
}

// flood makes about 5 MB of frames.
func (s *scene) flood(id trace.ProcessID) int {
	events := make([]trace.Event, 100_000)
	for i := range events {
		events[i] = trace.Event{End: s.now, Process: id, Stream: uint64(s.now) * uint64(i*i), Comm: trace.CommID(s.now), Posted: s.now}
	}
	s.add(time.Second, trace.Batch{Events: events})
	return len(events)
}

func TestABusyUserAndASlowReaderCostOnlyThemselves(t *testing.T) {
	const room, rounds = 8 << 20, 10
	s, sent := newScene(t, time.Hour, room), 0
	s.own(1, 1)
	s.own(2, 2)
	slow := s.watch(2)
	for range rounds {
		s.call(time.Second, 1)
		sent += s.flood(2)
	}
	if used := s.Figures(Operator).HistoryBytes; used > room {
		t.Errorf("the flight recorders take %d bytes", used)
	}
	if got := s.read(s.watch(1)); len(got.Events) != rounds || len(got.Losses) != 0 {
		t.Errorf("the quiet user has %d calls and the losses %v", len(got.Events), got.Losses)
	}
	if got := s.read(slow); len(got.Losses) != 1 || len(got.Events)+int(got.Losses[0].Count) != sent {
		t.Errorf("the slow reader has %d of %d calls, and the losses %v", len(got.Events), sent, got.Losses)
	}
}

func TestEndedJobsAreForgotten(t *testing.T) {
	s := newScene(t, time.Minute, 1<<30)
	for id := range trace.ProcessID(2000) {
		s.origins[id+1] = follow.Origin{Owner: 1, Probed: true}
		row := trace.Process{ID: id + 1, Rank: trace.None, Start: s.now}
		ended := row
		ended.End = s.now + 1
		s.add(time.Millisecond, trace.Batch{Processes: []trace.Process{row, ended}, Meters: []trace.Meter{{ID: trace.MeterID(id + 1), Process: row.ID}}})
		if len(s.jobs) > maxRunning+maxEnded+1 {
			t.Fatalf("one user has %d jobs", len(s.jobs))
		}
	}
	s.add(2*time.Minute, trace.Batch{})
	s.add(time.Second, trace.Batch{})
	if left := len(s.jobs) + len(s.processes) + len(s.feeds) + len(s.catalog.Meters); left != 0 {
		t.Errorf("%d jobs, processes, feeds and meters are left", left)
	}
}
