// The bytes of a collective: what this rank's send arguments describe or, if it only receives, what it gets.
#pragma once

#include "mpi_comm.h"

#define MAX_ATTRIBUTES 32

enum { MPICH_GRAPH = 1, MPICH_CART, MPICH_DIST_GRAPH };
enum { OPEN_MPI_CART = 0x100, OPEN_MPI_GRAPH = 0x200, OPEN_MPI_DIST_GRAPH = 0x400 };

static __always_inline __s32 graph_degree(__u64 index, __s32 rank) {
  __s32 before = rank ? read_int(index + 4 * (rank - 1), UNKNOWN) : 0,
        upto = read_int(index + 4 * rank, UNKNOWN);
  return before < 0 || upto < 0 ? UNKNOWN : upto - before;
}

static __always_inline __s32 cart_degree(__u64 dimensions) {
  __s32 count = read_int(dimensions, UNKNOWN);
  return count < 0 ? UNKNOWN : 2 * count;
}

static __always_inline __u64 mpich_topology(const struct library *library, __u64 comm) {
  __s32 keyval = read_int(library->topology_keyval, 0);
  __u64 attribute = read_word(comm + library->comm_topology);
  for (int i = 0; i < MAX_ATTRIBUTES && attribute; i++, attribute = read_word(attribute + 16))
    if (read_int(read_word(attribute + 8), ~keyval) == keyval)
      return read_word(attribute + library->topology_value);
  return 0;
}

// Returns the number of out-neighbours, or UNKNOWN.
__noinline __s32 out_degree(const struct library *library, __u64 comm, __s32 rank) {
  if (!library || !library->comm_topology) return UNKNOWN;
  if (is_open_mpi(library)) {
    __u64 topology = read_word(read_word(comm + library->comm_topology) + library->topology_value);
    __u32 flags = read_int(comm + library->comm_rank + 4, 0);
    if (flags & OPEN_MPI_CART) return cart_degree(topology + 16);
    if (flags & OPEN_MPI_GRAPH) return graph_degree(read_word(topology + 24), rank);
    return flags & OPEN_MPI_DIST_GRAPH ? read_int(topology + 52, UNKNOWN) : UNKNOWN;
  }
  __u64 topology = mpich_topology(library, comm);
  __s32 kind = read_int(topology, 0);
  if (kind == MPICH_CART) return cart_degree(topology + 12);
  if (kind == MPICH_GRAPH) return graph_degree(read_word(topology + 16), rank);
  return kind == MPICH_DIST_GRAPH ? read_int(topology + 32, UNKNOWN) : UNKNOWN;
}

// One side of a call: a count or an array of them, and a type or an array of them.
struct side {
  __u64 count, type;
  __s64 total;
  __u16 counts_vary, types_vary;
  __u32 large;
};

static __always_inline __s64 count_at(const struct side *side, __u32 i) {
  if (!side->counts_vary) return side->large ? side->count : (__s32)side->count;
  __s64 count;
  if (!side->large) return read_int(side->count + 4 * i, UNKNOWN);
  return read_user(&count, sizeof(count), side->count + 8 * i) ? count : UNKNOWN;
}

// Adds elements, or with varying types bytes.
__noinline int add_block(struct library *library, struct side *side, __u32 i) {
  if (!library || !side || side->total < 0) return 0;
  __s64 amount = count_at(side, i);
  if (side->types_vary)
    amount = bytes_in(library, amount, read_handle(library, side->type + i * handle_size(library)));
  side->total = amount < 0 ? UNKNOWN : side->total + amount;
  return 0;
}
DEFINE_LOOP(add_blocks, struct library, struct side, add_block)

// Which blocks of which side of a call are meant.
struct blocks {
  __u32 receiving;
  // With count 1, the block of this rank.
  __s32 first;
  __s32 count;
};

__noinline __s64 side_bytes(struct library *library, const struct call *call, const struct function *function,
                            const struct blocks *blocks) {
  if (!call || !function || !blocks || blocks->count < 0 || blocks->count > MAX_TURNS) return UNKNOWN;
  int from = blocks->receiving ? ARG_RECEIVE_COUNT - ARG_COUNT : 0;
  struct side side = {
      .counts_vary = has_argument(function, from + ARG_COUNTS),
      .types_vary = has_argument(function, from + ARG_TYPES),
      .large = function->traits & TRAIT_LARGE_COUNT,
  };
  side.count = argument(call, function, from + (side.counts_vary ? ARG_COUNTS : ARG_COUNT));
  side.type = argument(call, function, from + (side.types_vary ? ARG_TYPES : ARG_TYPE));
  if (function->traits & TRAIT_ONE_ELEMENT) side.count = 1;
  if (!side.counts_vary || (blocks->count == 1 && !side.types_vary))
    return bytes_in(library, count_at(&side, blocks->first) * blocks->count, side.type);
  add_blocks(library, &side, blocks->count);
  return side.types_vary ? side.total : bytes_in(library, side.total, side.type);
}

// Says which blocks count for a call of any shape, on a communicator that may be unknown.
static __always_inline struct blocks blocks_of(const struct library *library, const struct call *call,
                                               const struct function *function, const struct comm *comm,
                                               __s32 root) {
  if (function->shape == SHAPE_PLAIN || function->shape == SHAPE_FILE) return (struct blocks){.count = 1};
  if (!comm) return (struct blocks){.count = UNKNOWN};
  bool own = has_argument(function, ARG_BUFFER) && argument(call, function, ARG_BUFFER) == in_place(library);
  __s32 peers = comm->remote_size ?: comm->size;
  switch (function->shape) {
    case SHAPE_GATHER:
      if (root == RANK_ROOT) return (struct blocks){true, 0, peers};
      return (struct blocks){own, comm->rank, 1};
    case SHAPE_SCATTER:
      if (root == RANK_ROOT || (!comm->remote_size && root == comm->rank))
        return (struct blocks){false, 0, peers};
      return (struct blocks){true, 0, 1};
    case SHAPE_ALLTOALL:
      return (struct blocks){own, 0, peers};
    case SHAPE_NEIGHBOR_ALLTOALL:
      return (struct blocks){false, 0, out_degree(library, comm->object, comm->rank)};
    default:
      return (struct blocks){false, 0, comm->size};
  }
}
