// Each rank sends to every other until the file "stop" appears. Rank 1 is slow.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
  static char out[4096], in[4096];
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int round = 0, stop = 0; !stop; round++) {
    if (rank == 0) dprintf(STDOUT_FILENO, ".");
    usleep(rank == 1 ? 50000 : 10000);
    stop = access("stop", F_OK) == 0;
    MPI_Allreduce(MPI_IN_PLACE, &stop, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    for (int step = 1; step < size; step++)
      MPI_Sendrecv(out, (37 * round + 501 * rank + step) % sizeof out, MPI_CHAR, (rank + step) % size, 0, in,
                   sizeof in, MPI_CHAR, (rank + size - step) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  return MPI_Finalize();
}
