// Makes one MPI call for each line of its input.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  puts("ready");
  fflush(stdout);
  while (getchar() != EOF) MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}
