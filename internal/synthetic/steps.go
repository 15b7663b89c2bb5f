package synthetic

import (
	"math"
	"slices"
	"time"

	"github.com/dmbpf/dmbpf/trace"
)

const (
	irecv trace.OpID = iota + 1
	isend
	waitall
	allreduce
	toDevice
	toHost
	toPeer
	launch
	synchronize
	ncclSend
	ncclRecv
	ncclAllReduce
)

var functions = [...]struct{ api, name, caller string }{
	irecv:         {"mpi", "MPI_Irecv", "Grid::exchange_halos()"},
	isend:         {"mpi", "MPI_Isend", "Grid::exchange_halos()"},
	waitall:       {"mpi", "MPI_Waitall", "Grid::exchange_halos()"},
	allreduce:     {"mpi", "MPI_Allreduce", "Solver::residual()"},
	toDevice:      {"cuda", "cuMemcpyHtoDAsync", "Loader::next_batch()"},
	toHost:        {"cuda", "cuMemcpyDtoH", "Trainer::log_loss()"},
	toPeer:        {"cuda", "cuMemcpyPeerAsync", "Model::share_activations()"},
	launch:        {"cuda", "cuLaunchKernel", "Model::run_layer()"},
	synchronize:   {"cuda", "cuStreamSynchronize", "Trainer::step()"},
	ncclSend:      {"nccl", "ncclSend", "Pipeline::pass_on()"},
	ncclRecv:      {"nccl", "ncclRecv", "Pipeline::pass_on()"},
	ncclAllReduce: {"nccl", "ncclAllReduce", "Trainer::sum_gradients()"},
}

const (
	mpiComm trace.CommID = iota + 1
	ncclComm
)

const (
	load trace.RegionID = iota + 1
	forward
	backward
)

const faces = 6

// neighbour is the rank behind one face of a cell in a periodic grid. Faces 2n and 2n+1 are opposite.
func (p *player) neighbour(rank, face int) int {
	side := int(math.Ceil(math.Cbrt(float64(p.Ranks))))
	stride := [...]int{1, side, side * side}[face/2] % p.Ranks
	if face%2 == 1 {
		stride = p.Ranks - stride
	}
	return (rank + stride) % p.Ranks
}

// solverStep computes, exchanges six halos and sums a residual: twenty events a rank.
func (p *player) solverStep() {
	match, haloBytes := p.matches(faces*p.Ranks), func(face int) int64 { return 2400 << (face / 2 * 3) }
	posts, sent := make([]trace.Event, faces*p.Ranks), make([]int64, p.Ranks)
	for rank := range p.Ranks {
		// A wave of extra work travels through the ranks.
		wave := math.Sin(2*math.Pi*float64(rank)/float64(p.Ranks) + float64(p.step)/400)
		p.compute(rank, time.Duration((1.5+0.4*wave)*float64(time.Millisecond)))
		for face := range faces {
			e := p.call(rank, irecv, trace.PostReceive, 0, p.about(600))
			e.Peer, e.Tag, e.Comm, e.Flags = int32(p.neighbour(rank, face^1)), int32(face), mpiComm, trace.Async
			posts[faces*rank+face] = *e
		}
		for face := range faces {
			e := p.call(rank, isend, trace.Send, haloBytes(face), p.about(time.Duration(1500+haloBytes(face)/4)))
			e.Peer, e.Tag, e.Comm, e.Flags, e.Match = int32(p.neighbour(rank, face)), int32(face), mpiComm, trace.Async, match+uint64(faces*rank+face)
		}
		sent[rank] = p.clocks[rank]
	}
	for rank := range p.Ranks {
		own, ready := posts[faces*rank:][:faces], p.clocks[rank]
		for _, post := range own {
			ready = max(ready, sent[post.Peer])
		}
		wait := *p.call(rank, waitall, trace.Call, 0, ready-p.clocks[rank]+p.about(30*time.Microsecond))
		for face, e := range own {
			e.End, e.Duration, e.Within, e.Role, e.Flags = wait.End, wait.Duration, waitall, trace.Receive, trace.Part
			e.Bytes, e.Match = haloBytes(face), match+uint64(faces*int(e.Peer)+face)
			p.batch.Events = append(p.batch.Events, e)
		}
		p.clocks[rank] += p.about(200 * time.Microsecond)
	}
	last, match := slices.Max(p.clocks), p.matches(1)
	for rank := range p.Ranks {
		e := p.call(rank, allreduce, trace.Collective, 8, last-p.clocks[rank]+p.about(20*time.Microsecond))
		e.Comm, e.Match, e.Flags = mpiComm, match, trace.Synchronizing
	}
}

const (
	batchBytes      = 48 << 20
	activationBytes = 12 << 20
	gradientBytes   = 200 << 20
	lossBytes       = 4096
	layers          = 4
)

// trainingStep loads a batch, runs layers forward and backward, and sums gradients.
func (p *player) trainingStep() {
	const copyStream, computeStream, ncclStream = 0x7f00a0, 0x7f00b0, 0x7f00c0
	enqueue := func(rank int, op trace.OpID, role trace.Role, bytes int64, stream uint64, d time.Duration) *trace.Event {
		e := p.call(rank, op, role, bytes, p.about(d))
		e.Device, e.Stream, e.Flags = int8(rank%p.gpus()), stream, trace.Async
		return e
	}
	runLayers := func(rank int) {
		for range layers {
			enqueue(rank, launch, trace.Call, 0, computeStream, 40*time.Microsecond)
			p.clocks[rank] += p.about(2 * time.Millisecond)
		}
	}
	passes, sum := p.matches(p.Ranks), p.matches(1)
	for rank := range p.Ranks {
		p.region = load
		p.compute(rank, 6*time.Millisecond)
		enqueue(rank, toDevice, trace.HostToDevice, batchBytes, copyStream, 5*time.Millisecond).Flags |= trace.Pageable

		p.region = forward
		runLayers(rank)
		next, previous := (rank+1)%p.Ranks, (rank+p.Ranks-1)%p.Ranks
		e := enqueue(rank, ncclSend, trace.Send, activationBytes, ncclStream, 90*time.Microsecond)
		e.Peer, e.Comm, e.Match = int32(next), ncclComm, passes+uint64(rank)
		e = enqueue(rank, ncclRecv, trace.Receive, activationBytes, ncclStream, 90*time.Microsecond)
		e.Peer, e.Comm, e.Match = int32(previous), ncclComm, passes+uint64(previous)
		e = enqueue(rank, toPeer, trace.DeviceToDevice, activationBytes/4, copyStream, 60*time.Microsecond)
		e.Device, e.PeerDevice = int8((rank^1)%p.gpus()), e.Device

		p.region = backward
		runLayers(rank)
		e = enqueue(rank, ncclAllReduce, trace.Collective, gradientBytes, ncclStream, 700*time.Microsecond)
		e.Comm, e.Match = ncclComm, sum
	}
	last := slices.Max(p.clocks)
	for rank := range p.Ranks {
		e := enqueue(rank, synchronize, trace.Call, 0, ncclStream, 9*time.Millisecond)
		e.End, e.Duration, e.Flags = e.End+last-e.Posted, e.Duration+last-e.Posted, 0
		p.clocks[rank] = e.End + 1
		enqueue(rank, toHost, trace.DeviceToHost, lossBytes, computeStream, 25*time.Microsecond).Flags = trace.Pinned
	}
}
