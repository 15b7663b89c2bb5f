// Ranks that mostly sleep. They pass ROUNDS messages of BYTES round a ring once the file "go"
// exists, and exit once "stop" does. Usage: paced ROUNDS BYTES
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void reach(int rank, const char *stage, const char *awaited) {
  if (rank == 0) printf("%s\n", stage);
  fflush(stdout);
  while (access(awaited, F_OK)) usleep(100000);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank, size, rounds = atoi(argv[1]), bytes = atoi(argv[2]);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  char *sent = calloc(1, bytes), *received = malloc(bytes);
  reach(rank, "ready", "go");
  for (int round = 0; round < rounds; round++) {
    MPI_Status status;
    MPI_Sendrecv(sent, bytes, MPI_BYTE, (rank + 1) % size, 0, received, bytes, MPI_BYTE,
                 (rank + size - 1) % size, 0, MPI_COMM_WORLD, &status);
    usleep(5000);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  reach(rank, "sent", "stop");
  MPI_Finalize();
}
