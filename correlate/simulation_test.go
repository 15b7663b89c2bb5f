package correlate

import (
	"math/rand/v2"
	"slices"

	"github.com/dmbpf/dmbpf/trace"
)

// A simulation is an MPI library in miniature, running a random program. Each
// row's Stream holds the truth: the number of its message or collective.
type simulation struct {
	*rand.Rand
	now, tick int64
	// sizes is the number of different message sizes.
	sizes  int64
	ranks  []*simRank
	rounds []*simRound
	truth  uint64
	events []trace.Event
}

type simRank struct {
	number int32
	// call, while the rank is in one, reports whether it has returned.
	call                func() bool
	transit, unexpected []trace.Event
	requests            []*simRequest
	// creditors are blocked in a receive from this rank, which serves them before it blocks.
	creditors []*simRequest
	rounds    int
}

type simRequest struct {
	trace.Event
	owner   int32
	message *trace.Event
}

type simRound struct {
	op      trace.OpID
	truth   uint64
	entered int
}

const (
	opBarrier trace.OpID = 1 + iota
	opAllreduce
	opBcast
)

func processID(rank int32) trace.ProcessID { return trace.ProcessID(100 + rank) }

func simulate(seed uint64, ranks, steps int, tick, sizes int64) []trace.Event {
	s := &simulation{Rand: rand.New(rand.NewPCG(seed, 0)), now: 1000, tick: tick, sizes: sizes}
	for number := range int32(ranks) {
		s.ranks = append(s.ranks, &simRank{number: number})
	}
	for range steps {
		s.now += 1 + s.Int64N(tick)
		r := s.ranks[s.IntN(ranks)]
		s.deliver(r)
		if r.call == nil {
			s.begin(r)
		} else if r.call() {
			r.call = nil
		}
	}
	for _, r := range s.ranks {
		s.cancelOrWait(r, len(r.requests))
	}
	return s.events
}

func (r *simRequest) takes(message *trace.Event) bool {
	return r.message == nil && r.Comm == message.Comm &&
		(r.Peer == trace.Any || processID(r.Peer) == message.Process) && (r.Tag == trace.Any || r.Tag == message.Tag)
}

// deliver lets some messages arrive, each at the oldest request that takes it.
func (s *simulation) deliver(r *simRank) {
	for len(r.transit) > 0 && s.IntN(4) > 0 {
		message := r.transit[0]
		r.transit = r.transit[1:]
		if i := slices.IndexFunc(r.requests, func(q *simRequest) bool { return q.takes(&message) }); i >= 0 {
			r.requests[i].message = &message
		} else {
			r.unexpected = append(r.unexpected, message)
		}
	}
}

func (s *simulation) emit(e trace.Event, start int64) {
	e.End, e.Duration = s.now, s.now-start
	s.events = append(s.events, e)
}

func (s *simulation) begin(r *simRank) {
	e := trace.Event{
		Device:  trace.None,
		Process: processID(r.number), Thread: r.number, Posted: s.now,
		Comm: trace.CommID(1 + s.IntN(2)), Peer: s.Int32N(int32(len(s.ranks))), Tag: s.Int32N(2),
	}
	r.creditors = slices.DeleteFunc(r.creditors, func(q *simRequest) bool { return q.message != nil })
	switch choice := s.IntN(20); {
	case len(r.creditors) > 0:
		e.Comm, e.Peer, e.Tag = r.creditors[0].Comm, r.creditors[0].owner, max(r.creditors[0].Tag, 0)
		s.send(r, e)
	case r.rounds < len(s.rounds) || choice == 0:
		s.collective(r, e)
	case choice < 6:
		s.send(r, e)
	case choice < 15:
		s.receive(r, e, choice < 9 && e.Peer != r.number && s.ranks[e.Peer].call == nil)
	default:
		s.Shuffle(len(r.requests), func(i, j int) { r.requests[i], r.requests[j] = r.requests[j], r.requests[i] })
		s.cancelOrWait(r, s.IntN(len(r.requests)+1))
		slices.SortFunc(r.requests, func(a, b *simRequest) int { return int(a.Posted - b.Posted) })
	}
}

func (s *simulation) send(r *simRank, e trace.Event) {
	s.truth++
	e.Role, e.Bytes, e.Stream = trace.Send, s.Int64N(s.sizes), s.truth
	s.ranks[e.Peer].transit = append(s.ranks[e.Peer].transit, e)
	r.call = func() bool { s.emit(e, e.Posted); return true }
}

func (s *simulation) receive(r *simRank, e trace.Event, blocking bool) {
	peer := s.ranks[e.Peer]
	if s.IntN(5) == 0 {
		e.Peer = trace.Any
	}
	if s.IntN(5) == 0 {
		e.Tag = trace.Any
	}
	request := &simRequest{Event: e, owner: r.number}
	if i := slices.IndexFunc(r.unexpected, func(m trace.Event) bool { return request.takes(&m) }); i >= 0 {
		request.message = new(r.unexpected[i])
		r.unexpected = slices.Delete(r.unexpected, i, i+1)
	}
	r.requests = append(r.requests, request)
	if !blocking {
		e.Role, e.Flags = trace.PostReceive, trace.Async
		s.emit(e, e.Posted)
		request.Flags = trace.Part
		return
	}
	peer.creditors = append(peer.creditors, request)
	r.call = func() bool {
		if request.message != nil {
			s.finish(request, e.Posted)
			r.requests = r.requests[:len(r.requests)-1]
		}
		return request.message != nil
	}
}

// cancelOrWait ends the rank's first count requests.
func (s *simulation) cancelOrWait(r *simRank, count int) {
	for _, request := range r.requests[:count] {
		s.finish(request, s.now)
	}
	r.requests = r.requests[count:]
}

func (s *simulation) finish(request *simRequest, start int64) {
	e := request.Event
	e.Role = trace.Complete
	if m := request.message; m != nil {
		e.Role, e.Peer, e.Tag, e.Bytes, e.Stream = trace.Receive, m.Thread, m.Tag, m.Bytes, m.Stream
	}
	s.emit(e, start)
}

func (s *simulation) collective(r *simRank, e trace.Event) {
	if r.rounds == len(s.rounds) {
		for op := opBarrier + trace.OpID(s.IntN(3)); len(s.rounds) == r.rounds || s.IntN(2) == 0; {
			s.truth++
			s.rounds = append(s.rounds, &simRound{op: op, truth: s.truth})
		}
	}
	round := s.rounds[r.rounds]
	r.rounds++
	round.entered++
	e.Role, e.Comm, e.Op, e.Stream = trace.Collective, 1, round.op, round.truth
	if round.op != opBcast {
		e.Flags = trace.Synchronizing
	}
	r.call = func() bool {
		done := round.op == opBcast || round.entered == len(s.ranks)
		if done {
			s.emit(e, e.Posted)
		}
		return done
	}
}
