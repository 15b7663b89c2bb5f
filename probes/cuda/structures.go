package cuda

import (
	"encoding/binary"
	"unsafe"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/trace"
)

// A structure describes one transfer. Its fields are given by their place in 8-byte words.
type structure struct {
	size uint16
	read func(words []uint64) request
}

// structures is keyed by the argument's name in the tables.
var structures = map[string]*structure{
	"CUDA_MEMCPY2D": {128, func(w []uint64) request {
		return request{src: typedSide(w[2:]), dst: typedSide(w[9:]), bytes: int64(w[14] * w[15])}
	}},
	"CUDA_MEMCPY3D": {200, readDriver3D},
	"CUDA_MEMCPY3D_PEER": {200, func(w []uint64) request {
		r := readDriver3D(w)
		r.src.context, r.dst.context = context(w[8]), context(w[19])
		return r
	}},
	"BATCH_OP": {112, func(w []uint64) request {
		const array = 2
		r := request{src: side{address: w[1]}, dst: side{address: w[6]}}
		return r.withExtent(w[10:], uint32(w[0]) == array, uint32(w[5]) == array)
	}},
	"cudaMemcpy3DParms": {160, func(w []uint64) request {
		r := request{src: side{address: w[4]}, dst: side{address: w[12]}}
		r.state(roleOfKind(w[19]))
		return r.withExtent(w[16:], w[0] != 0, w[8] != 0)
	}},
	"cudaMemcpy3DPeerParms": {168, func(w []uint64) request {
		r := request{src: deviceSide(w[8]), dst: deviceSide(w[17])}
		r.bytes = r.withExtent(w[18:], w[0] != 0, w[9] != 0).bytes
		return r
	}},
}

func readDriver3D(w []uint64) request {
	return request{src: typedSide(w[4:]), dst: typedSide(w[15:]), bytes: int64(w[22] * w[23] * w[24])}
}

// typedSide reads a CUmemorytype, and the host and device pointers after it.
func typedSide(w []uint64) side {
	const host, device, array = 1, 2, 3
	switch uint32(w[0]) {
	case host:
		return side{address: w[1], stated: onHost}
	case device:
		return side{address: w[2], stated: onDevice}
	case array:
		return side{stated: onDevice}
	}
	return side{address: w[2]}
}

// withExtent takes the size from an extent. Beside an array, that counts elements of a size that no argument gives.
func (r request) withExtent(extent []uint64, fromArray, toArray bool) request {
	r.bytes = int64(extent[0] * extent[1] * extent[2])
	if fromArray {
		r.src, r.bytes = side{stated: onDevice}, trace.Unknown
	}
	if toArray {
		r.dst, r.bytes = side{stated: onDevice}, trace.Unknown
	}
	return r
}

// listColumns is the number of words in an item that is not a structure.
const listColumns = 3

// appendWords adds the words of an item's record to its list.
func appendWords(list []uint64, record []byte) []uint64 {
	for words := record[unsafe.Sizeof(bpf.CallsRecord{}):]; len(words) >= 8; words = words[8:] {
		list = append(list, binary.NativeEndian.Uint64(words))
	}
	return list
}
