// Rank 0 sends ROUNDS messages of BYTES to rank 1, which answers each with a quarter of that.
#include <mpi.h>

int main(int argc, char **argv) {
  static char buffer[BYTES];
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < ROUNDS; i++) {
    if (rank == 1) MPI_Recv(buffer, BYTES, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(buffer, rank ? BYTES / 4 : BYTES, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD);
    if (rank == 0) MPI_Recv(buffer, BYTES, MPI_CHAR, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Finalize();
}
