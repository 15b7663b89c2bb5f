// Rank 0 sends MESSAGES messages of BYTES bytes, slowly. Rank 1 polls for each as fast as it can.
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int rank;
  char buffer[BYTES] = {0};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < MESSAGES; i++) {
    if (rank == 0) {
      usleep(3000);
      MPI_Ssend(buffer, BYTES, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    } else {
      MPI_Request request;
      MPI_Irecv(buffer, BYTES, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &request);
      for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
  }
  MPI_Finalize();
}
