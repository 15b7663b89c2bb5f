// Three ranks that hang for good, each in a call of its own. The argument is how many
// messages two of them first send to themselves. Each says "stuck" just before it is.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static void announce(void) {
  puts("stuck");
  fflush(stdout);
}

static __attribute__((noinline)) int receive_from(int source, MPI_Comm comm) {
  int value;
  announce();
  MPI_Recv(&value, 1, MPI_INT, source, 7, comm, MPI_STATUS_IGNORE);
  return value;
}

static __attribute__((noinline)) int wait_for_both(void) {
  int values[2];
  MPI_Request requests[2];
  MPI_Irecv(&values[0], 1, MPI_INT, 0, 8, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(&values[1], 1, MPI_INT, 2, 9, MPI_COMM_WORLD, &requests[1]);
  announce();
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  return values[0];
}

static __attribute__((noinline)) int sum_up(int value) {
  announce();
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  return value;
}

int main(int argc, char **argv) {
  int rank, value = 0;
  MPI_Comm reversed;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
  for (int left = atoi(argv[1]); left > 0 && rank != 1; left--) {
    MPI_Request sent;
    MPI_Isend(&rank, 1, MPI_INT, rank, 1, MPI_COMM_WORLD, &sent);
    MPI_Recv(&value, 1, MPI_INT, rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&sent, MPI_STATUS_IGNORE);
  }
  if (rank == 0) {
    MPI_Send(&value, 1, MPI_INT, 1, 8, MPI_COMM_WORLD);
    value = receive_from(0, reversed);
  } else {
    value = rank == 1 ? wait_for_both() : sum_up(rank);
  }
  MPI_Finalize();
  return value;
}
