// Calls that return an error count, and move nothing.
#include "truth.h"

static void invalid_arguments(void) {
  MPI_Request request;
  FAILS(MPI_Send, out, 10, MPI_INT, 99, 0, WORLD);
  FAILS(MPI_Send, out, -1, MPI_INT, next, 0, WORLD);
  FAILS(MPI_Send, out, 10, MPI_DATATYPE_NULL, next, 0, WORLD);
  FAILS(MPI_Send, out, 10, MPI_INT, next, 0, MPI_COMM_NULL);
  FAILS(MPI_Isend, out, 10, MPI_INT, next, -7, WORLD, &request);
  FAILS(MPI_Recv, in, 10, MPI_INT, 99, 0, WORLD, MPI_STATUS_IGNORE);
  FAILS(MPI_Irecv, in, 10, MPI_INT, 99, 0, WORLD, &request);
  FAILS(MPI_Send_init, out, 10, MPI_INT, 99, 0, WORLD, &request);
  FAILS(MPI_Sendrecv, out, 10, MPI_INT, next, 0, in, 10, MPI_INT, 99, 0, WORLD, MPI_STATUS_IGNORE);
  FAILS(MPI_Bcast, in, 10, MPI_INT, 99, WORLD);
  FAILS(MPI_Allreduce, out, in, 10, MPI_INT, MPI_OP_NULL, WORLD);
  FAILS(MPI_File_write_at, early_file, 0, out, -1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_Win_set_errhandler(early_window, MPI_ERRORS_RETURN);
  FAILS(MPI_Put, out, 10, MPI_INT, 99, 0, 10, MPI_INT, early_window);
}

static void truncated_message(void) {
  MPI_Request request;
  CALL(MPI_Isend, out, 10, MPI_INT, next, TRUNCATED_TAG, WORLD, &request);
  SENT(next, TRUNCATED_TAG, 40);
  FAILS(MPI_Recv, in, 3, MPI_INT, previous, TRUNCATED_TAG, WORLD, MPI_STATUS_IGNORE);
  CALL(MPI_Wait, &request, MPI_STATUS_IGNORE);
}

// A failed call must not put later messages or collectives out of step.
static void carry_on(void) {
  CALL(MPI_Sendrecv, out, 2, MPI_INT, next, 0, in, ROOM, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
  SENT(next, 0, 8);
  RECEIVED(previous, 0, 8);
  CALL(MPI_Barrier, WORLD);
}

void failures(void) {
  // All that came before has ended on every rank by the first failure.
  CALL(MPI_Barrier, WORLD);
  invalid_arguments();
  truncated_message();
  if (rank == 1) FAILS(MPI_Bcast, in, 10, MPI_INT, 99, WORLD);
  carry_on();
}
