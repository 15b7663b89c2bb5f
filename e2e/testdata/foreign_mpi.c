// Stands in for an MPI of no known family: its handles are small numbers that mean nothing outside it.
// Optimized, each function ends in a jump to another library, as those of a thin wrapper do.
#include <unistd.h>

#define PROFILED(name) extern __typeof__(PMPI_##name) MPI_##name __attribute__((weak, alias("PMPI_" #name)))

int PMPI_Init(int *argc, char ***argv) { return usleep(1); }
PROFILED(Init);

int PMPI_Finalize(void) { return usleep(2); }
PROFILED(Finalize);

int PMPI_Comm_rank(int comm, int *rank) { return *rank = 0; }
PROFILED(Comm_rank);

int PMPI_Send(const void *buffer, int count, int type, int to, int tag, int comm) { return usleep(2000); }
PROFILED(Send);

int PMPI_Recv(void *buffer, int count, int type, int from, int tag, int comm, void *status) {
  return usleep(2001);
}
PROFILED(Recv);

int PMPI_Bcast(void *buffer, int count, int type, int root, int comm) { return usleep(2002); }
PROFILED(Bcast);
