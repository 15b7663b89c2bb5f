// Preloaded into a rank, it counts the MPI calls that C and C++ code makes, at the cost of one increment
// each. That is the truth about the very run that is traced: some jobs make other calls from one run to the
// next.
#include <stdio.h>
#include <stdlib.h>

// clang-format off
#define CALLS(X)                                                                                          \
  X(Send) X(Isend) X(Recv) X(Irecv) X(Sendrecv) X(Iprobe) X(Wait) X(Waitall) X(Waitany) X(Test) X(Testany) \
  X(Barrier) X(Bcast) X(Reduce) X(Allreduce) X(Alltoall) X(Alltoallv) X(Gather) X(Gatherv) X(Scatterv)

// A jump leaves the arguments and the return address as they are.
#define WRAP(name)                                            \
  __attribute__((used)) static long count_##name;             \
  __asm__(".text\n.globl MPI_" #name "\n"                     \
          ".type MPI_" #name ", @function\nMPI_" #name ":\n"  \
          "incq count_" #name "(%rip)\njmp PMPI_" #name "@PLT\n");
CALLS(WRAP)
// clang-format on

__attribute__((destructor)) static void print_counts(void) {
#define PRINT(name) \
  if (count_##name) \
    printf("\ncounted %ld MPI_" #name " on rank %s\n", count_##name, getenv("OMPI_COMM_WORLD_RANK"));
  CALLS(PRINT)
}
