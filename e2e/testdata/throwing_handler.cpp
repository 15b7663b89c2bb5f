// An error handler throws through MPI_Send. A return probe on the stack would stop the unwinding.
#include <mpi.h>

#include <iostream>

struct Refused {};

static void refuse(MPI_Comm *, int *, ...) { throw Refused{}; }

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Errhandler throwing;
  MPI_Comm_create_errhandler(refuse, &throwing);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, throwing);
  int ranks;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  try {
    MPI_Send(&ranks, 1, MPI_INT, ranks, 0, MPI_COMM_WORLD);
  } catch (Refused) {
    std::cout << "caught" << std::endl;
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}
