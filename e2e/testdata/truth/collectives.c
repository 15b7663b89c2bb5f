#include "forms.h"

// A rank's view of a communicator. Its peers are the remote group of an intercommunicator.
typedef struct {
  MPI_Comm comm;
  int me, size, peers, is_inter;
} View;

static View view_of(MPI_Comm comm) {
  View view = {.comm = comm};
  MPI_Comm_rank(comm, &view.me);
  MPI_Comm_size(comm, &view.size);
  MPI_Comm_test_inter(comm, &view.is_inter);
  (view.is_inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &view.peers);
  return view;
}

// Rank i's block has i + 2 ints.
static Blocks growing_blocks(int peers) {
  Blocks blocks = {0};
  for (int peer = 0; peer < peers; peer++) set_block(&blocks, peer, peer + 2, MPI_INT);
  return blocks;
}

// The root has arguments that the others leave invalid.
static void as_root(View v, int root) {
  Blocks all = growing_blocks(v.peers);
  int own = v.me + 2;
  FORMS(MPI_Bcast, MPI_Ibcast, size_of(5, holey), in, 5, holey, root, v.comm);
  FORMS(MPI_Reduce, MPI_Ireduce, 48, out, in, 6, MPI_DOUBLE, MPI_SUM, root, v.comm);
  FORMS(MPI_Gather, MPI_Igather, v.is_inter ? 48 * v.peers : 48, out, v.is_inter ? 77 : 12, MPI_INT, in, 2,
        holey, root, v.comm);
  FORMS(MPI_Gatherv, MPI_Igatherv, v.is_inter ? all.bytes : 4 * own, out, own, MPI_INT, in, all.counts,
        all.places, MPI_INT, root, v.comm);
  FORMS(MPI_Scatter, MPI_Iscatter, 72 * v.peers, out, 3, holey, in, 18, MPI_INT, root, v.comm);
  FORMS(MPI_Scatterv, MPI_Iscatterv, all.bytes, out, all.counts, all.places, MPI_INT, in, own, MPI_INT, root,
        v.comm);
}

static void as_root_in_place(View v, int root) {
  Blocks all = growing_blocks(v.peers);
  FORMS(MPI_Bcast, MPI_Ibcast, size_of(5, holey), in, 5, holey, root, v.comm);
  FORMS(MPI_Reduce, MPI_Ireduce, 48, MPI_IN_PLACE, in, 6, MPI_DOUBLE, MPI_SUM, root, v.comm);
  FORMS(MPI_Gather, MPI_Igather, 48, MPI_IN_PLACE, IGNORED, in, 2, holey, root, v.comm);
  FORMS(MPI_Gatherv, MPI_Igatherv, 4 * (v.me + 2), MPI_IN_PLACE, IGNORED, in, all.counts, all.places, MPI_INT,
        root, v.comm);
  FORMS(MPI_Scatter, MPI_Iscatter, 72 * v.peers, out, 3, holey, MPI_IN_PLACE, IGNORED, root, v.comm);
  FORMS(MPI_Scatterv, MPI_Iscatterv, all.bytes, out, all.counts, all.places, MPI_INT, MPI_IN_PLACE, IGNORED,
        root, v.comm);
}

// With MPI_PROC_NULL as the root, the rank is in the root's group of an intercommunicator and takes no part.
static void as_leaf(View v, int root) {
  int part = root != MPI_PROC_NULL, own = v.me + 2;
  FORMS(MPI_Bcast, MPI_Ibcast, part * size_of(5, holey), in, 5, holey, root, v.comm);
  FORMS(MPI_Reduce, MPI_Ireduce, part * 48, out, in, 6, MPI_DOUBLE, MPI_SUM, root, v.comm);
  FORMS(MPI_Gather, MPI_Igather, part * 48, out, 12, MPI_INT, NULL, IGNORED, root, v.comm);
  FORMS(MPI_Gatherv, MPI_Igatherv, part * 4 * own, out, own, MPI_INT, NULL, NULL, NULL, MPI_DATATYPE_NULL,
        root, v.comm);
  FORMS(MPI_Scatter, MPI_Iscatter, part * 72, NULL, IGNORED, in, 18, MPI_INT, root, v.comm);
  FORMS(MPI_Scatterv, MPI_Iscatterv, part * 4 * own, NULL, NULL, NULL, MPI_DATATYPE_NULL, in, own, MPI_INT,
        root, v.comm);
}

static void rootless(View v) {
  Blocks all = growing_blocks(v.peers), sent = {0}, got = {0}, mixed_sent = {0}, mixed_got = {0},
         shares = {0};
  for (int peer = 0; peer < v.peers; peer++) {
    set_block(&sent, peer, 1 + 2 * v.me + peer, MPI_INT);
    set_block(&got, peer, 1 + 2 * peer + v.me, MPI_INT);
    set_block(&mixed_sent, peer, sent.counts[peer], type_between(v.me, peer));
    set_block(&mixed_got, peer, got.counts[peer], type_between(v.me, peer));
  }
  // Both groups of an intercommunicator must reduce a vector of the same length.
  for (int i = 0; i < v.size; i++) set_block(&shares, i, i == 0 ? 20 - (v.size - 1) : 1, MPI_INT);

  FORMS(MPI_Allreduce, MPI_Iallreduce, 56, out, in, 7, MPI_LONG, MPI_MAX, v.comm);
  FORMS(MPI_Allgather, MPI_Iallgather, 96, out, 4, holey, in, 24, MPI_INT, v.comm);
  FORMS(MPI_Allgatherv, MPI_Iallgatherv, 4 * (v.me + 2), out, v.me + 2, MPI_INT, in, all.counts, all.places,
        MPI_INT, v.comm);
  FORMS(MPI_Alltoall, MPI_Ialltoall, 24 * v.peers, out, 1, holey, in, 6, MPI_INT, v.comm);
  FORMS(MPI_Alltoallv, MPI_Ialltoallv, sent.bytes, out, sent.counts, sent.places, MPI_INT, in, got.counts,
        got.places, MPI_INT, v.comm);
  FORMS(MPI_Alltoallw, MPI_Ialltoallw, mixed_sent.bytes, out, mixed_sent.counts, mixed_sent.places,
        mixed_sent.types, in, mixed_got.counts, mixed_got.places, mixed_got.types, v.comm);
  FORMS(MPI_Reduce_scatter, MPI_Ireduce_scatter, shares.bytes, out, in, shares.counts, MPI_INT, MPI_SUM,
        v.comm);
  FORMS(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, 8 * v.peers * v.size, out, in, v.peers,
        MPI_DOUBLE, MPI_SUM, v.comm);
  if (v.is_inter) return;
  FORMS(MPI_Scan, MPI_Iscan, 36, out, in, 9, MPI_INT, MPI_SUM, v.comm);
  FORMS(MPI_Exscan, MPI_Iexscan, 44, out, in, 11, MPI_INT, MPI_SUM, v.comm);
}

static void rootless_in_place(View v) {
  Blocks all = growing_blocks(v.peers), swapped = {0}, mixed = {0};
  for (int peer = 0; peer < v.peers; peer++) {
    set_block(&swapped, peer, 1 + v.me + peer, MPI_INT);
    // MPICH 4.0 truncates an in-place MPI_Ialltoallw whose types differ.
    set_block(&mixed, peer, 1 + v.me + peer, IS_MPICH4 ? MPI_DOUBLE : type_between(v.me, peer));
  }
  FORMS(MPI_Allreduce, MPI_Iallreduce, 104, MPI_IN_PLACE, in, 13, MPI_LONG, MPI_MAX, v.comm);
  FORMS(MPI_Allgather, MPI_Iallgather, 120, MPI_IN_PLACE, IGNORED, in, 5, holey, v.comm);
  FORMS(MPI_Allgatherv, MPI_Iallgatherv, 4 * (v.me + 2), MPI_IN_PLACE, IGNORED, in, all.counts, all.places,
        MPI_INT, v.comm);
  FORMS(MPI_Alltoall, MPI_Ialltoall, 28 * v.peers, MPI_IN_PLACE, IGNORED, in, 7, MPI_INT, v.comm);
  FORMS(MPI_Alltoallv, MPI_Ialltoallv, swapped.bytes, MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, in,
        swapped.counts, swapped.places, MPI_INT, v.comm);
  FORMS(MPI_Alltoallw, MPI_Ialltoallw, mixed.bytes, MPI_IN_PLACE, NULL, NULL, NULL, in, mixed.counts,
        mixed.places, mixed.types, v.comm);
  FORMS(MPI_Reduce_scatter, MPI_Ireduce_scatter, all.bytes, MPI_IN_PLACE, in, all.counts, MPI_INT, MPI_SUM,
        v.comm);
  FORMS(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, 12 * v.size, MPI_IN_PLACE, in, 3, MPI_INT,
        MPI_SUM, v.comm);
  FORMS(MPI_Scan, MPI_Iscan, 60, MPI_IN_PLACE, in, 15, MPI_INT, MPI_SUM, v.comm);
  FORMS(MPI_Exscan, MPI_Iexscan, 68, MPI_IN_PLACE, in, 17, MPI_INT, MPI_SUM, v.comm);
}

static void barriers(MPI_Comm comm) {
  MPI_Request request;
  CALL(MPI_Barrier, comm);
  CALL(MPI_Ibarrier, comm, &request);
  CALL(MPI_Wait, &request, MPI_STATUS_IGNORE);
  PERSISTENT_FORM(MPI_Barrier_init, 0, comm);
}

static void within(MPI_Comm comm) {
  View v = view_of(comm);
  barriers(comm);
  stated_root = world_rank(comm, 1);
  (v.me == 1 ? as_root : as_leaf)(v, 1);
  stated_root = world_rank(comm, 0);
  (v.me == 0 ? as_root_in_place : as_leaf)(v, 0);
  stated_root = 0;
  rootless(v);
  rootless_in_place(v);
}

static void between_groups(void) {
  View v = view_of(inter);
  barriers(inter);
  for (int root_group_size = 1; root_group_size <= 3; root_group_size += 2) {
    int root = root_group_size == 1 ? 0 : 1;
    stated_root = root_group_size == 1 ? 1 : 2;
    if (v.size != root_group_size)
      as_leaf(v, root);
    else if (v.me == root)
      as_root(v, MPI_ROOT);
    else
      as_leaf(v, MPI_PROC_NULL);
  }
  stated_root = 0;
  rootless(v);
}

void SIZED(collectives)(void) {
  within(permuted);
  within(strided);
  between_groups();
}
