// Ranks pass messages of many sizes to two others, until a file named stop appears.
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank, size;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  static char out[4096], in[4096];
  for (int step = 0, stop = 0; !stop; step++) {
    for (int hop = 1; hop <= 2; hop++) {
      MPI_Request request;
      MPI_Irecv(in, sizeof in, MPI_CHAR, (rank + size - hop) % size, 0, MPI_COMM_WORLD, &request);
      MPI_Send(out, (8 + rank) * hop << step % 6, MPI_CHAR, (rank + hop) % size, 0, MPI_COMM_WORLD);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    usleep(2000);
    stop = access("stop", F_OK) == 0;
    MPI_Bcast(&stop, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
