// Sends to itself as fast as it can, for the given seconds or until the file "stop" appears.
// It makes the file "started", checks every message, and prints how many it sent.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  fclose(fopen("started", "w"));
  long sends = 0;
  for (double end = MPI_Wtime() + atof(argv[1]); MPI_Wtime() < end && access("stop", F_OK);) {
    for (int i = 0; i < 100; i++, sends++) {
      long received = -1;
      MPI_Request request;
      MPI_Irecv(&received, 1, MPI_LONG, 0, 0, MPI_COMM_SELF, &request);
      MPI_Send(&sends, 1, MPI_LONG, 0, 0, MPI_COMM_SELF);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      if (received != sends) MPI_Abort(MPI_COMM_WORLD, 1);
    }
  }
  printf("%ld\n", sends);
  MPI_Finalize();
}
