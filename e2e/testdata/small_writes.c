// Makes small collective writes for a second. Inside them, the library calls MPI itself.
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_File file;
  MPI_Init(&argc, &argv);
  MPI_File_open(MPI_COMM_WORLD, "written", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  for (double end = MPI_Wtime() + 1; MPI_Wtime() < end;)
    MPI_File_write_at_all(file, 0, &argc, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  MPI_Finalize();
}
