// Copies once inside MPI_Send, as a library that is built for CUDA does, and once after it.
#include <cuda.h>
#include <mpi.h>

static char host[9];

static void on_error(MPI_Comm *comm, int *code, ...) { cuMemcpyDtoH(host, 1, 8); }

int main(void) {
  MPI_Errhandler handler;
  MPI_Init(NULL, NULL);
  MPI_Comm_create_errhandler(on_error, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  MPI_Send(host, 1, MPI_CHAR, 99, 0, MPI_COMM_WORLD);
  cuMemcpyDtoH(host, 1, 9);
  MPI_Finalize();
}
