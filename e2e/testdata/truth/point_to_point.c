#include "truth.h"

// Each mode sends to a receive that is already posted, as ready mode requires.
#define SEND_IN_MODE(blocking, immediate, tag)                                             \
  do {                                                                                     \
    MPI_Request requests[3];                                                               \
    for (int i = 0; i < 2; i++) {                                                          \
      CALL(SIZED(MPI_Irecv), slot(i), ROOM, MPI_INT, previous, tag, WORLD, &requests[i]);  \
      RECEIVED(previous, tag, 4 * (tag + 20 * i + previous));                              \
    }                                                                                      \
    CALL(MPI_Barrier, WORLD);                                                              \
    CALL(SIZED(blocking), out, tag + rank, MPI_INT, next, tag, WORLD);                     \
    SENT(next, tag, 4 * (tag + rank));                                                     \
    CALL(SIZED(immediate), out, tag + 20 + rank, MPI_INT, next, tag, WORLD, &requests[2]); \
    SENT(next, tag, 4 * (tag + 20 + rank));                                                \
    MPI_Status statuses[3];                                                                \
    CALL(MPI_Waitall, 3, requests, statuses);                                              \
  } while (0)

static void send_modes(void) {
  SEND_IN_MODE(MPI_Send, MPI_Isend, 1);
  SEND_IN_MODE(MPI_Ssend, MPI_Issend, 2);
  SEND_IN_MODE(MPI_Bsend, MPI_Ibsend, 3);
  SEND_IN_MODE(MPI_Rsend, MPI_Irsend, 4);
}

// Libraries take other paths for empty, eager and rendezvous messages, and for those that arrive early.
static void blocking_receives(void) {
  const int sizes[] = {0, 1, 700, 1 << 20};
  for (int variant = 0; variant < 32; variant++) {
    int wildcard = variant & 1, ignore = variant & 2, arrives_early = variant & 4, size = sizes[variant / 8];
    MPI_Request request;
    MPI_Status status;
    if (!arrives_early && rank == 0) usleep(1000);
    CALL(SIZED(MPI_Isend), out, size * (1 + rank), MPI_BYTE, next, 10 + variant + rank, WORLD, &request);
    SENT(next, 10 + variant + rank, size * (1 + rank));
    if (arrives_early) CALL(MPI_Probe, previous, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    CALL(SIZED(MPI_Recv), in, BUFFER_BYTES, MPI_BYTE, wildcard ? MPI_ANY_SOURCE : previous,
         wildcard ? MPI_ANY_TAG : 10 + variant + previous, WORLD, ignore ? MPI_STATUS_IGNORE : &status);
    RECEIVED(previous, 10 + variant + previous, size * (1 + previous));
    CALL(MPI_Wait, &request, MPI_STATUS_IGNORE);
  }
}

static void many_senders_one_receiver(void) {
  if (rank != 2) {
    CALL(SIZED(MPI_Send), out, 5 + rank, MPI_DOUBLE, 2, 50 + rank, WORLD);
    SENT(2, 50 + rank, 8 * (5 + rank));
  }
  for (int sender = 0; rank == 2 && sender < ranks; sender++) {
    if (sender == rank) continue;
    CALL(SIZED(MPI_Recv), in, ROOM, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    RECEIVED(sender, 50 + sender, 8 * (5 + sender));
  }
  CALL(MPI_Barrier, WORLD);
}

static void exchanges(void) {
  for (int ignore = 0; ignore < 2; ignore++) {
    MPI_Status kept, *status = ignore ? MPI_STATUS_IGNORE : &kept;
    CALL(SIZED(MPI_Sendrecv), out, 3 + rank, MPI_DOUBLE, next, 60 + rank, in, ROOM, MPI_DOUBLE,
         MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, status);
    SENT(next, 60 + rank, 8 * (3 + rank));
    RECEIVED(previous, 60 + previous, 8 * (3 + previous));
    CALL(SIZED(MPI_Sendrecv_replace), in, 7, holey, next, 65, previous, 65, WORLD, status);
    SENT(next, 65, size_of(7, holey));
    RECEIVED(previous, 65, size_of(7, holey));
  }
  CALL(SIZED(MPI_Sendrecv), out, 9, MPI_SHORT, rank, 66, in, ROOM, MPI_SHORT, rank, 66, WORLD,
       MPI_STATUS_IGNORE);
  SENT(rank, 66, 18);
  RECEIVED(rank, 66, 18);
#if MPI_VERSION >= 4
  MPI_Request request;
  CALL(SIZED(MPI_Isendrecv), out, 11 + rank, MPI_INT, next, 67, in, 11 + previous, MPI_INT, previous, 67,
       WORLD, &request);
  SENT(next, 67, 4 * (11 + rank));
  RECEIVED(previous, 67, 4 * (11 + previous));
  CALL(MPI_Wait, &request, MPI_STATUS_IGNORE);
  CALL(SIZED(MPI_Isendrecv_replace), in, 13, MPI_INT, next, 68, previous, 68, WORLD, &request);
  SENT(next, 68, 52);
  RECEIVED(previous, 68, 52);
  CALL(MPI_Wait, &request, MPI_STATUS_IGNORE);
#endif
}

static void null_process(void) {
  MPI_Request requests[2];
  MPI_Message message;
  CALL(SIZED(MPI_Send), out, 10, MPI_INT, MPI_PROC_NULL, 70, WORLD);
  CALL(SIZED(MPI_Recv), in, 10, MPI_INT, MPI_PROC_NULL, 70, WORLD, MPI_STATUS_IGNORE);
  CALL(SIZED(MPI_Isend), out, 10, MPI_INT, MPI_PROC_NULL, 70, WORLD, &requests[0]);
  CALL(SIZED(MPI_Irecv), in, 10, MPI_INT, MPI_PROC_NULL, 70, WORLD, &requests[1]);
  CALL(MPI_Waitall, 2, requests, MPI_STATUSES_IGNORE);
  CALL(MPI_Mprobe, MPI_PROC_NULL, 70, WORLD, &message, MPI_STATUS_IGNORE);
  CALL(SIZED(MPI_Mrecv), in, 10, MPI_INT, &message, MPI_STATUS_IGNORE);

  int first = rank == 0, last = rank == ranks - 1;
  CALL(SIZED(MPI_Sendrecv), out, 2 + rank, MPI_INT, last ? MPI_PROC_NULL : next, 71, in, ROOM, MPI_INT,
       first ? MPI_PROC_NULL : previous, 71, WORLD, MPI_STATUS_IGNORE);
  if (!last) SENT(next, 71, 4 * (2 + rank));
  if (!first) RECEIVED(previous, 71, 4 * (2 + previous));
}

// MPI_Mrecv names no communicator, so these use one whose ranks are not the world's.
static void matched_probes(void) {
  int me, found;
  MPI_Comm_rank(permuted, &me);
  int to = (me + 1) % ranks, from = (me + ranks - 1) % ranks;
  for (int variant = 0; variant < 8; variant++) {
    int poll = variant & 1, immediate = variant & 2;
    MPI_Status kept, *status = variant & 4 ? MPI_STATUS_IGNORE : &kept;
    MPI_Request send, receive;
    MPI_Message message;
    CALL(SIZED(MPI_Isend), out, 1 + variant + me, MPI_FLOAT, to, 80 + variant, permuted, &send);
    SENT(world_rank(permuted, to), 80 + variant, 4 * (1 + variant + me));
    if (poll) {
      POLL(found, MPI_Iprobe, MPI_ANY_SOURCE, MPI_ANY_TAG, permuted, &found, status);
      POLL(found, MPI_Improbe, MPI_ANY_SOURCE, MPI_ANY_TAG, permuted, &found, &message, status);
    } else {
      CALL(MPI_Mprobe, MPI_ANY_SOURCE, MPI_ANY_TAG, permuted, &message, status);
    }
    if (immediate)
      CALL(SIZED(MPI_Imrecv), in, ROOM, MPI_FLOAT, &message, &receive);
    else
      CALL(SIZED(MPI_Mrecv), in, ROOM, MPI_FLOAT, &message, status);
    RECEIVED(world_rank(permuted, from), 80 + variant, 4 * (1 + variant + from));
    if (immediate) CALL(MPI_Wait, &receive, status);
    CALL(MPI_Wait, &send, status);
  }
}

#define RESTART_IN_MODE(init, tag)                                               \
  do {                                                                           \
    MPI_Request send, receive;                                                   \
    CALL(SIZED(init), out, tag + rank, holey, next, tag, WORLD, &send);          \
    CALL(SIZED(MPI_Recv_init), in, ROOM, holey, previous, tag, WORLD, &receive); \
    for (int round = 0; round < 2; round++) {                                    \
      CALL(MPI_Start, &receive);                                                 \
      RECEIVED(previous, tag, size_of(tag + previous, holey));                   \
      CALL(MPI_Barrier, WORLD);                                                  \
      CALL(MPI_Start, &send);                                                    \
      SENT(next, tag, size_of(tag + rank, holey));                               \
      MPI_Status status;                                                         \
      CALL(MPI_Wait, &receive, round ? MPI_STATUS_IGNORE : &status);             \
      CALL(MPI_Wait, &send, round ? MPI_STATUS_IGNORE : &status);                \
    }                                                                            \
    MPI_Request_free(&send);                                                     \
    MPI_Request_free(&receive);                                                  \
  } while (0)

static void persistent_modes(void) {
  RESTART_IN_MODE(MPI_Send_init, 90);
  RESTART_IN_MODE(MPI_Ssend_init, 91);
  RESTART_IN_MODE(MPI_Bsend_init, 92);
  RESTART_IN_MODE(MPI_Rsend_init, 93);
}

void SIZED(point_to_point)(void) {
  send_modes();
  blocking_receives();
  CALL(MPI_Barrier, WORLD);
  many_senders_one_receiver();
  exchanges();
  null_process();
  matched_probes();
  persistent_modes();
}
