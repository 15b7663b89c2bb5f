#include "truth.h"

// Enough that MPICH's handles go beyond its table of direct objects.
enum { FILLERS = 300 };

MPI_Comm permuted, strided, inter, cartesian, graph, distributed_graph;
static MPI_Comm duplicate, early_indirect, fillers[FILLERS];

static MPI_Comm split(MPI_Comm parent, int colour, int key) {
  MPI_Comm comm;
  MPI_Comm_split(parent, colour, key, &comm);
  return comm;
}

// Joins the world rank `alone` to the other three, which stand in falling order.
static MPI_Comm one_against_three(int alone) {
  MPI_Comm side = split(WORLD, rank == alone, -rank), comm;
  MPI_Intercomm_create(side, 0, WORLD, rank == alone ? 3 : alone, 700, &comm);
  MPI_Comm_free(&side);
  return comm;
}

static void prepare_topologies(void) {
  MPI_Cart_create(permuted, 2, (int[]){2, 2}, (int[]){0, 0}, 0, &cartesian);
  MPI_Graph_create(WORLD, RANKS, (int[]){3, 4, 5, 6}, (int[]){1, 2, 3, 0, 0, 0}, 0, &graph);
  // Each rank sends to all higher ones and the last to the first, so the two degrees differ.
  int sources[RANKS], destinations[RANKS], in_degree = 0, out_degree = 0;
  for (int other = 0; other < RANKS; other++) {
    if (other < rank || (rank == 0 && other == RANKS - 1)) sources[in_degree++] = other;
    if (other > rank || (rank == RANKS - 1 && other == 0)) destinations[out_degree++] = other;
  }
  const int weights[RANKS] = {1, 1, 1, 1};
  MPI_Dist_graph_create_adjacent(WORLD, in_degree, sources, weights, out_degree, destinations, weights,
                                 MPI_INFO_NULL, 0, &distributed_graph);
}

void prepare_communicators(void) {
  permuted = split(WORLD, 0, (int[]){1, 3, 0, 2}[rank]);
  strided = split(WORLD, rank % 2, rank);
  inter = one_against_three(1);
  MPI_Comm_dup(WORLD, &duplicate);
  prepare_topologies();
  for (int i = 0; i < FILLERS; i++) MPI_Comm_dup(MPI_COMM_SELF, &fillers[i]);
  early_indirect = split(WORLD, rank / 2, -rank);
}

// Every member sends to every peer and receives from any, under a tag that names the communicator.
static void talk(MPI_Comm comm, int tag) {
  int is_inter, peers;
  MPI_Comm_test_inter(comm, &is_inter);
  (is_inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &peers);
  MPI_Request requests[RANKS];
  for (int peer = 0; peer < peers; peer++) {
    CALL(MPI_Isend, out, 1 + rank, MPI_INT, peer, tag, comm, &requests[peer]);
    SENT(world_rank(comm, peer), tag, 4 * (1 + rank));
  }
  for (int peer = 0; peer < peers; peer++) {
    CALL(MPI_Recv, in, ROOM, MPI_INT, MPI_ANY_SOURCE, tag, comm, MPI_STATUS_IGNORE);
    RECEIVED(world_rank(comm, peer), tag, 4 * (1 + world_rank(comm, peer)));
  }
  CALL(MPI_Waitall, peers, requests, MPI_STATUSES_IGNORE);
  CALL(MPI_Barrier, comm);
}

static void lasting(void) {
  MPI_Comm merged, late_duplicate, node, from_group, row;
  MPI_Intercomm_merge(inter, rank == 1, &merged);
  MPI_Comm_dup(permuted, &late_duplicate);
  MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &node);
  MPI_Cart_sub(cartesian, (int[]){1, 0}, &row);
  MPI_Group world, three;
  MPI_Comm_group(WORLD, &world);
  MPI_Group_incl(world, 3, (int[]){3, 0, 1}, &three);
  MPI_Comm_create(WORLD, three, &from_group);

  const MPI_Comm comms[] = {
      WORLD,          MPI_COMM_SELF, duplicate,      permuted, strided,
      cartesian,      graph,         early_indirect, merged,   fillers[FILLERS - 1],
      late_duplicate, node,          from_group,     row,      split(permuted, rank < 3, 0)};
  int tag = LASTING_COMM_TAGS;
  for (unsigned i = 0; i < sizeof comms / sizeof *comms; i++, tag += RANKS)
    if (comms[i] != MPI_COMM_NULL) talk(comms[i], tag + world_rank(comms[i], 0));
  talk(inter, tag++);
  talk(one_against_three(2), tag++);
}

// One handle stands for other members each time.
static void passing(void) {
  for (int i = 0; i < 12; i++) {
    MPI_Comm comm = split(WORLD, (rank + i) % RANKS < 1 + i % 3, i % 2 ? rank : -rank);
    talk(comm, PASSING_COMM_TAGS + RANKS * i + world_rank(comm, 0));
    MPI_Comm_free(&comm);
  }
}

static void freed_while_in_use(void) {
  MPI_Comm comm = split(WORLD, 0, -rank);
  MPI_Request requests[2];
  CALL(MPI_Irecv, in, ROOM, MPI_INT, MPI_ANY_SOURCE, 701, comm, &requests[0]);
  RECEIVED(previous, 701, 4 * (1 + previous));
  CALL(MPI_Isend, out, 1 + rank, MPI_INT, ranks - 1 - next, 701, comm, &requests[1]);
  SENT(next, 701, 4 * (1 + rank));
  MPI_Comm_free(&comm);
  CALL(MPI_Waitall, 2, requests, MPI_STATUSES_IGNORE);
}

void communicators(void) {
  lasting();
  passing();
  freed_while_in_use();
}
