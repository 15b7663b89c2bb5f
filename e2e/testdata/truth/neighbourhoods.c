#include "forms.h"

typedef struct {
  int count, ranks[RANKS];
} Neighbours;

// A missing neighbour at the edge of a Cartesian grid still has its block.
static int block_count(int from, int to) {
  return from == MPI_PROC_NULL || to == MPI_PROC_NULL ? 1 : 1 + 2 * from + to;
}

static void exchange_with(MPI_Comm comm, Neighbours sources, Neighbours destinations) {
  int me;
  MPI_Comm_rank(comm, &me);
  Blocks gathered = {0}, sent = {0}, got = {0}, mixed_sent = {0}, mixed_got = {0};
  for (int i = 0; i < destinations.count; i++) {
    int to = destinations.ranks[i];
    set_block(&sent, i, block_count(me, to), MPI_INT);
    set_block(&mixed_sent, i, block_count(me, to), type_between(me, to));
  }
  for (int i = 0; i < sources.count; i++) {
    int from = sources.ranks[i];
    set_block(&gathered, i, block_count(from, 0), MPI_INT);
    set_block(&got, i, block_count(from, me), MPI_INT);
    set_block(&mixed_got, i, block_count(from, me), type_between(from, me));
  }
  const MPI_Aint places[RANKS] = {0, 1024, 2048, 3072};

  FORMS(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, 48, out, 2, holey, in, 12, MPI_INT, comm);
  FORMS(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, 4 * block_count(me, 0), out, block_count(me, 0),
        MPI_INT, in, gathered.counts, gathered.places, MPI_INT, comm);
  FORMS(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, 40 * destinations.count, out, 5, MPI_DOUBLE, in, 5,
        MPI_DOUBLE, comm);
  FORMS(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, sent.bytes, out, sent.counts, sent.places, MPI_INT,
        in, got.counts, got.places, MPI_INT, comm);
  FORMS(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, mixed_sent.bytes, out, mixed_sent.counts, places,
        mixed_sent.types, in, mixed_got.counts, places, mixed_got.types, comm);
}

void SIZED(neighbourhoods)(void) {
  Neighbours grid = {.count = 4}, star, sources, destinations;
  for (int axis = 0; axis < 2; axis++)
    MPI_Cart_shift(cartesian, axis, 1, &grid.ranks[2 * axis], &grid.ranks[2 * axis + 1]);
  exchange_with(cartesian, grid, grid);

  MPI_Graph_neighbors_count(graph, rank, &star.count);
  MPI_Graph_neighbors(graph, rank, star.count, star.ranks);
  exchange_with(graph, star, star);

  int weighted, weights[2][RANKS];
  MPI_Dist_graph_neighbors_count(distributed_graph, &sources.count, &destinations.count, &weighted);
  MPI_Dist_graph_neighbors(distributed_graph, sources.count, sources.ranks, weights[0], destinations.count,
                           destinations.ranks, weights[1]);
  exchange_with(distributed_graph, sources, destinations);
}
