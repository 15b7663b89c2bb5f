// Rank 0 sends to itself as fast as it can for half a second, and then calmly until the file "stop" appears.
// Rank 1 is calm throughout. Each prints how many sends it made.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static long sends;

static void exchange(int tag) {
  double out = 0, in;
  MPI_Request request;
  MPI_Irecv(&in, 1, MPI_DOUBLE, 0, tag, MPI_COMM_SELF, &request);
  MPI_Send(&out, 1, MPI_DOUBLE, 0, tag, MPI_COMM_SELF);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  sends++;
}

int main(int argc, char **argv) {
  enum { HOT, CALM, LAST };
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (double began = MPI_Wtime(); rank == 0 && MPI_Wtime() < began + 0.5;) {
    exchange(HOT);
    if (sends % 20000 == 0) MPI_Barrier(MPI_COMM_SELF);
  }
  long barriers = sends / 20000;
  while (access("stop", F_OK)) {
    exchange(CALM);
    usleep(20000);
  }
  for (int i = 0; i < 10; i++) exchange(LAST);
  printf("%d %ld %ld\n", rank, sends, barriers);
  MPI_Finalize();
}
