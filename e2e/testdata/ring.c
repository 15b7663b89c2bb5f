// A few calls, for tests of the surroundings in which a job runs.
#include "tally.h"

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  tally_begin();
  MPI_Datatype triple;
  MPI_Type_contiguous(3, MPI_INT, &triple);
  MPI_Type_commit(&triple);
  wait_at_gate();

  int out[300] = {0}, in[300];
  for (int tag = 0; tag < 10; tag++) {
    MPI_Request request;
    CALL(MPI_Irecv, in, 100, triple, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    RECEIVED(previous, tag, 12 * (1 + tag + previous));
    CALL(MPI_Send, out, 1 + tag + rank, triple, next, tag, WORLD);
    SENT(next, tag, 12 * (1 + tag + rank));
    CALL(MPI_Wait, &request, MPI_STATUS_IGNORE);
  }
  CALL(MPI_Allreduce, out, in, 5, MPI_INT, MPI_SUM, WORLD);
  MOVED(20);
  MPI_Type_free(&triple);
  MPI_Finalize();
}
