package trace

import (
	"cmp"
	"math"
	"net/netip"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// eachTable visits the slices of a batch, so that these tests cover a new table or field unasked.
func eachTable(batch *Batch, visit func(name string, rows reflect.Value)) {
	for field, rows := range reflect.ValueOf(batch).Elem().Fields() {
		if rows.Kind() == reflect.Slice {
			visit(field.Name, rows)
		}
	}
}

// readRange joins the replayed batches, and checks that each keeps the promise of those before.
func readRange(t fataler, dir string, from, to int64) (*Recording, *Batch) {
	t.Helper()
	recording, err := Open(dir)
	check(t, err)
	defer recording.Close()
	all := new(Batch)
	check(t, recording.ReplayRange(from, to, SinkFunc(func(batch *Batch) error {
		for _, e := range batch.Events {
			if e.End < all.Until && !e.Flags.Has(Late) {
				t.Fatalf("an event ends at %d, after a batch until %d", e.End, all.Until)
			}
		}
		if batch.Until < all.Until {
			t.Fatalf("Until went back from %d to %d", all.Until, batch.Until)
		}
		all.Until = batch.Until
		eachTable(all, func(name string, rows reflect.Value) {
			rows.Set(reflect.AppendSlice(rows, reflect.ValueOf(batch).Elem().FieldByName(name)))
		})
		return nil
	})))
	return recording, all
}

func readAll(t fataler, dir string) (*Recording, *Batch) {
	t.Helper()
	return readRange(t, dir, math.MinInt64, math.MaxInt64)
}

func create(t testing.TB) (*Writer, string) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "recording")
	w, err := Create(dir, Info{})
	check(t, err)
	t.Cleanup(func() { _ = w.Close() })
	return w, dir
}

func record(t testing.TB, batch *Batch) string {
	t.Helper()
	w, dir := create(t)
	check(t, w.Add(batch))
	check(t, w.Close())
	return dir
}

// fill draws every field, but gives row number n an ID and an end that keep it distinct and in order.
func fill(t *rapid.T, name string, v reflect.Value, n int) {
	switch {
	case v.Type() == reflect.TypeFor[netip.AddrPort]():
		address, _ := netip.ParseAddrPort(rapid.SampledFrom([]string{"", "127.0.0.1:80", "[::1]:65535"}).Draw(t, name))
		v.Set(reflect.ValueOf(address))
	case v.Type() == reflect.TypeFor[Role]():
		v.SetUint(uint64(rapid.IntRange(0, len(RoleNames)-1).Draw(t, name)))
	case name == "ID" && v.CanUint():
		v.SetUint(uint64(n + 1))
	case name == "End" || name == "Time":
		v.SetInt(int64(n + 1))
	case v.CanInt():
		v.SetInt(rapid.OneOf(rapid.Int64Range(Any-1, 2), rapid.Int64()).Draw(t, name))
	case v.CanUint():
		v.SetUint(rapid.Uint64().Draw(t, name))
	case v.CanFloat():
		v.SetFloat(rapid.Float64().Draw(t, name))
	case v.Kind() == reflect.Bool:
		v.SetBool(rapid.Bool().Draw(t, name))
	case v.Kind() == reflect.String:
		v.SetString(rapid.String().Draw(t, name))
	case v.Kind() == reflect.Slice:
		for i := range rapid.IntRange(0, 5).Draw(t, name) {
			v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
			fill(t, name, v.Index(i), i)
		}
	default:
		for field, value := range v.Fields() {
			fill(t, field.Name, value, n)
		}
	}
}

func sameTables(t fataler, got, want *Batch) {
	t.Helper()
	eachTable(got, func(name string, rows reflect.Value) {
		if wanted := reflect.ValueOf(want).Elem().FieldByName(name); !reflect.DeepEqual(rows.Interface(), wanted.Interface()) {
			t.Fatalf("%s:\n got %+v\nwant %+v", name, rows, wanted)
		}
	})
}

func TestEveryFieldRoundTrips(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		var want Batch
		eachTable(&want, func(name string, rows reflect.Value) { fill(rt, name, rows, 0) })
		for i := range want.Estimates {
			want.Estimates[i].Posted, want.Estimates[i].Match = 0, 0
		}
		_, got := readAll(rt, record(t, &want))
		sameTables(rt, got, &want)
	})
}

func TestInfoRoundTrips(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not", "yet", "there")
	want := Info{Host: "node7", Version: "1.2", Mode: "attach", Start: 5, WallStart: time.Unix(1e9, 7).UTC(), Budget: 0.05}
	w, err := Create(dir+"/", want)
	check(t, err)
	check(t, w.Add(&Batch{Until: 90, Events: []Event{{End: 10}, {End: 20}}}))
	check(t, w.Close())
	want.End, want.Closed = 90, true
	for _, typed := range []string{dir, dir + "/", filepath.Join(dir, manifestName)} {
		if got, all := readAll(t, typed); got.Info != want || got.Events != 2 || all.Until != 90 {
			t.Errorf("%s: got %+v with %d events until %d, want %+v", typed, got.Info, got.Events, all.Until, want)
		}
	}
}

// threaded makes events of several threads, some of which end at the same time.
func threaded(first, count int) []Event {
	events := make([]Event, count)
	for i := range events {
		n := int64(first + i)
		events[i] = Event{End: 1000 + n/2*10, Duration: n % 700, Bytes: n, Process: ProcessID(1 + n*n%7%3), Thread: int32(n % 5 % 2)}
	}
	return events
}

// sameHistory allows rows of different threads that end at the same time to change places.
func sameHistory(t fataler, got, want []Event) {
	t.Helper()
	if !slices.IsSortedFunc(got, func(a, b Event) int { return cmp.Compare(a.End, b.End) }) {
		t.Fatalf("events are out of order")
	}
	byThread := func(a, b Event) int {
		return cmp.Or(cmp.Compare(a.Process, b.Process), cmp.Compare(a.Thread, b.Thread))
	}
	if !slices.Equal(slices.SortedStableFunc(slices.Values(got), byThread), slices.SortedStableFunc(slices.Values(want), byThread)) {
		t.Fatalf("the %d events differ from the %d expected", len(got), len(want))
	}
}

func TestRangeHoldsWhatOverlapsIt(t *testing.T) {
	events := threaded(0, 2*groupRows+100)
	last := &events[len(events)-1]
	last.Duration = last.End - 2000 // It reaches back over every row group.
	gap := Gap{Start: 10, End: last.End}
	dir := record(t, &Batch{Ops: []Op{{ID: 1}}, Events: events, Gaps: []Gap{gap}})
	boundary := events[groupRows].End
	for _, r := range [][2]int64{{20, 1500}, {3000, 3000}, {boundary - 50, boundary - 10}, {boundary, boundary + 500}, {last.End, math.MaxInt64}} {
		_, got := readRange(t, dir, r[0], r[1])
		sameHistory(t, got.Events, slices.DeleteFunc(slices.Clone(events), func(e Event) bool { return e.End < r[0] || e.Start() > r[1] }))
		if len(got.Ops) != 1 || !slices.Equal(got.Gaps, []Gap{gap}) {
			t.Errorf("%v: got ops %v and gaps %v", r, got.Ops, got.Gaps)
		}
	}
}

func TestEachProcessIsStoredOnceInItsLastState(t *testing.T) {
	w, dir := create(t)
	check(t, w.Add(&Batch{Processes: []Process{{ID: 1, Rank: None}}}))
	check(t, w.save())
	var brief Batch
	for id := range ProcessID(sealRows) {
		brief.Processes = append(brief.Processes, Process{ID: id + 2, End: 1})
	}
	check(t, w.Add(&brief))
	check(t, w.save())
	final := Process{ID: 1, Rank: 3, End: 9}
	check(t, w.Add(&Batch{Processes: []Process{final}}))
	check(t, w.Close())
	if _, got := readAll(t, dir); !slices.Equal(got.Processes, append(brief.Processes, final)) {
		t.Errorf("got %d processes, the first %+v", len(got.Processes), got.Processes[0])
	}
}

func TestWriterKeepsNothingOfABatch(t *testing.T) {
	w, dir := create(t)
	members := []int32{4, 5}
	check(t, w.Add(&Batch{Comms: []Comm{{ID: 1, Members: members}}}))
	clear(members)
	check(t, w.Close())
	if _, got := readAll(t, dir); !slices.Equal(got.Comms[0].Members, []int32{4, 5}) {
		t.Errorf("got %v", got.Comms)
	}
}
