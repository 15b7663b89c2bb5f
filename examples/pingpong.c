// Two ranks bounce one number between them, which makes MPI calls as fast as a program can.
// A single rank sends to itself. Usage: pingpong ROUNDS
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank, size;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  long rounds = argc > 1 ? atol(argv[1]) : 1000000;
  int other = size - 1 - rank;
  double number = 0;

  MPI_Barrier(MPI_COMM_WORLD);
  double began = MPI_Wtime();
  for (long round = 0; round < rounds; round++) {
    if (rank == 0) MPI_Send(&number, 1, MPI_DOUBLE, other, 0, MPI_COMM_WORLD);
    MPI_Recv(&number, 1, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(&number, 1, MPI_DOUBLE, other, 0, MPI_COMM_WORLD);
  }
  if (rank == 0) printf("Loop time of %f seconds\n", MPI_Wtime() - began);
  MPI_Finalize();
}
