// Gathers after every tenth collective write, inside each of which the library gathers too. Prints how often
// it did.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  MPI_File file;
  MPI_Init(&argc, &argv);
  MPI_File_open(MPI_COMM_WORLD, "written", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  long gathers = 0;
  int gathered;
  for (double end = MPI_Wtime() + 2; MPI_Wtime() < end; gathers++) {
    for (int i = 0; i < 10; i++) MPI_File_write_at_all(file, 0, &argc, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_Allgather(&argc, 1, MPI_INT, &gathered, 1, MPI_INT, MPI_COMM_WORLD);
  }
  printf("%ld\n", gathers);
  MPI_File_close(&file);
  MPI_Finalize();
}
