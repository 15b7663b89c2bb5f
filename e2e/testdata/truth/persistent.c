// Persistent requests beyond the plain modes of point_to_point.c.
#include "truth.h"

static MPI_Request early[2];

void prepare_persistent(void) {
  CALL(MPI_Recv_init, in, ROOM, MPI_DOUBLE, previous, 500, WORLD, &early[0]);
  CALL(MPI_Send_init, out, 21 + rank, MPI_DOUBLE, next, 500, WORLD, &early[1]);
}

static void made_before_the_gate(void) {
  for (int round = 0; round < 2; round++) {
    CALL(MPI_Startall, 2, early);
    RECEIVED(previous, 500, 8 * (21 + previous));
    SENT(next, 500, 8 * (21 + rank));
    CALL(MPI_Waitall, 2, early, MPI_STATUSES_IGNORE);
  }
  MPI_Request_free(&early[0]);
  MPI_Request_free(&early[1]);
}

static void one_receive_for_different_messages(void) {
  int done;
  MPI_Request request;
  CALL(MPI_Recv_init, in, ROOM, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, strided, &request);
  int me = rank / 2, partner = rank ^ 2;
  for (int round = 0; round < 3; round++) {
    CALL(MPI_Start, &request);
    RECEIVED(partner, 510 + round, 4 * (30 - 7 * round + partner));
    CALL(MPI_Send, out, 30 - 7 * round + rank, MPI_INT, 1 - me, 510 + round, strided);
    SENT(partner, 510 + round, 4 * (30 - 7 * round + rank));
    POLL(done, MPI_Test, &request, &done, MPI_STATUS_IGNORE);
    // The request is inactive now, so these complete nothing.
    CALL(MPI_Wait, &request, MPI_STATUS_IGNORE);
    CALL(MPI_Testall, 1, &request, &done, MPI_STATUSES_IGNORE);
  }
  MPI_Request_free(&request);
}

static void many_at_once(void) {
  enum { MESSAGES = 50, REQUESTS = 2 * MESSAGES + 2 };
  MPI_Request requests[REQUESTS];
  for (int i = 0; i < MESSAGES; i++) {
    CALL(MPI_Recv_init, slot(i), ROOM, MPI_SHORT, previous, 520 + i, WORLD, &requests[2 * i]);
    CALL(MPI_Send_init, out, 1 + i + rank, MPI_SHORT, next, 520 + i, WORLD, &requests[2 * i + 1]);
  }
  CALL(MPI_Recv_init, in, ROOM, MPI_SHORT, MPI_PROC_NULL, 0, WORLD, &requests[REQUESTS - 2]);
  CALL(MPI_Send_init, out, ROOM, MPI_SHORT, MPI_PROC_NULL, 0, WORLD, &requests[REQUESTS - 1]);
  for (int round = 0; round < 2; round++) {
    CALL(MPI_Startall, REQUESTS, requests);
    for (int i = 0; i < MESSAGES; i++) {
      RECEIVED(previous, 520 + i, 2 * (1 + i + previous));
      SENT(next, 520 + i, 2 * (1 + i + rank));
    }
    CALL(MPI_Waitall, REQUESTS, requests, MPI_STATUSES_IGNORE);
  }
  for (int i = 0; i < REQUESTS; i++) MPI_Request_free(&requests[i]);
}

static void collective(void) {
#if HAS_PERSISTENT_COLLECTIVES
  MPI_Request request;
  CALL(MPI_Allreduce_init, out, in, 19, MPI_INT, MPI_SUM, permuted, MPI_INFO_NULL, &request);
  for (int round = 0; round < 2; round++) {
    CALL(MPI_Startall, 1, &request);
    MOVED(76);
    CALL(MPI_Wait, &request, MPI_STATUS_IGNORE);
  }
  MPI_Request_free(&request);
#endif
}

void persistent(void) {
  collective();
  made_before_the_gate();
  one_receive_for_different_messages();
  many_at_once();
}
