// Every wait and test, over wildcard receives whose sizes and tags all differ.
#include "truth.h"

enum { FEW = 3, MANY = 300 };

// A null request stands first, then sends and receives alternate.
static MPI_Request requests[1 + 2 * MANY];

static int begin_messages(int messages) {
  requests[0] = MPI_REQUEST_NULL;
  for (int i = 0; i < messages; i++) {
    CALL(MPI_Irecv, slot(i), ROOM, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[1 + 2 * i]);
    RECEIVED(previous, 100 + i, 4 * (1 + 3 * i + previous));
    CALL(MPI_Isend, out, 1 + 3 * i + rank, MPI_INT, next, 100 + i, WORLD, &requests[2 + 2 * i]);
    SENT(next, 100 + i, 4 * (1 + 3 * i + rank));
  }
  return 1 + 2 * messages;
}

static void one_at_a_time(int messages, MPI_Status *status) {
  int done, index, count = begin_messages(messages);
  for (int i = count - 1; i >= 0; i--) CALL(MPI_Wait, &requests[i], status);
  begin_messages(messages);
  for (int i = 0; i < count; i++) POLL(done, MPI_Test, &requests[i], &done, status);
  begin_messages(messages);
  do CALL(MPI_Waitany, count, requests, &index, status);
  while (index != MPI_UNDEFINED);
  begin_messages(messages);
  POLL(done && index == MPI_UNDEFINED, MPI_Testany, count, requests, &index, &done, status);
}

static void several_at_a_time(int messages, MPI_Status *statuses) {
  int done, indices[1 + 2 * MANY], count = begin_messages(messages);
  CALL(MPI_Waitall, count, requests, statuses);
  begin_messages(messages);
  POLL(done, MPI_Testall, count, requests, &done, statuses);
  begin_messages(messages);
  do CALL(MPI_Waitsome, count, requests, &done, indices, statuses);
  while (done != MPI_UNDEFINED);
  begin_messages(messages);
  POLL(done == MPI_UNDEFINED, MPI_Testsome, count, requests, &done, indices, statuses);
}

// No test can succeed before the barrier, and none may be taken for the arrival.
static void fruitless_tests(void) {
  int done, index;
  MPI_Request request;
  CALL(MPI_Irecv, in, ROOM, MPI_INT, previous, 7, WORLD, &request);
  RECEIVED(previous, 7, 4 * (6 + previous));
  CALL(MPI_Test, &request, &done, MPI_STATUS_IGNORE);
  CALL(MPI_Testall, 1, &request, &done, MPI_STATUSES_IGNORE);
  CALL(MPI_Testany, 1, &request, &index, &done, MPI_STATUS_IGNORE);
  CALL(MPI_Testsome, 1, &request, &done, &index, MPI_STATUSES_IGNORE);
  CALL(MPI_Barrier, WORLD);
  CALL(MPI_Send, out, 6 + rank, MPI_INT, next, 7, WORLD);
  SENT(next, 7, 4 * (6 + rank));
  CALL(MPI_Wait, &request, MPI_STATUS_IGNORE);
}

static void cancelled_receive(MPI_Status *status) {
  MPI_Request request;
  CALL(MPI_Irecv, in, ROOM, MPI_INT, previous, 8, WORLD, &request);
  MPI_Cancel(&request);
  CALL(MPI_Wait, &request, status);
}

static void send_that_nobody_waits_for(void) {
  MPI_Request request;
  CALL(MPI_Issend, out, 9 + rank, MPI_INT, next, 9, WORLD, &request);
  SENT(next, 9, 4 * (9 + rank));
  MPI_Request_free(&request);
  CALL(MPI_Recv, in, ROOM, MPI_INT, previous, 9, WORLD, MPI_STATUS_IGNORE);
  RECEIVED(previous, 9, 4 * (9 + previous));
}

void completions(void) {
  static MPI_Status statuses[1 + 2 * MANY];
  one_at_a_time(FEW, statuses);
  one_at_a_time(FEW, MPI_STATUS_IGNORE);
  one_at_a_time(40, MPI_STATUS_IGNORE);
  several_at_a_time(FEW, statuses);
  several_at_a_time(FEW, MPI_STATUSES_IGNORE);
  several_at_a_time(MANY, statuses);
  several_at_a_time(MANY, MPI_STATUSES_IGNORE);
  fruitless_tests();
  cancelled_receive(statuses);
  cancelled_receive(MPI_STATUS_IGNORE);
  send_that_nobody_waits_for();
}
