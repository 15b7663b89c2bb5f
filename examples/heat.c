// Heat spreads through a plate that is cut into one strip a rank. The last rank's strip is larger,
// so the others wait for it. Usage: heat SECONDS
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { COLUMNS = 2048, ROWS = 512 };
typedef double Row[COLUMNS];

// Rows 0 and rows + 1 of a strip are copies of its neighbours' edges.
static void exchange_edges(Row *strip, int rows, int above, int below) {
  MPI_Request requests[4];
  MPI_Irecv(strip[0], COLUMNS, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(strip[rows + 1], COLUMNS, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[1]);
  MPI_Isend(strip[1], COLUMNS, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[2]);
  MPI_Isend(strip[rows], COLUMNS, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[3]);
  MPI_Status statuses[4];
  MPI_Waitall(4, requests, statuses);
}

// Returns the heat that the strip holds afterwards.
static double diffuse(Row *strip, int rows) {
  double heat = 0;
  for (int y = 1; y <= rows; y++) {
    for (int x = 1; x < COLUMNS - 1; x++) {
      strip[y][x] = (strip[y - 1][x] + strip[y + 1][x] + strip[y][x - 1] + strip[y][x + 1]) / 4;
      heat += strip[y][x];
    }
  }
  return heat;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank, size;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  double end = MPI_Wtime() + (argc > 1 ? atof(argv[1]) : 5);
  int above = rank > 0 ? rank - 1 : MPI_PROC_NULL, below = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
  int rows = rank == size - 1 ? 2 * ROWS : ROWS;

  Row *strip = malloc((rows + 2) * sizeof(Row));
  for (int y = 0; y < rows + 2; y++)
    for (int x = 0; x < COLUMNS; x++) strip[y][x] = x == 0 ? 100 : 20;

  int steps = 0;
  double heat = 0;
  for (int more = 1; more; steps++) {
    exchange_edges(strip, rows, above, below);
    heat = diffuse(strip, rows);
    MPI_Allreduce(MPI_IN_PLACE, &heat, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    more = MPI_Wtime() < end;
    MPI_Bcast(&more, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }
  if (rank == 0) printf("%d steps, total heat %.6g\n", steps, heat);
  free(strip);
  MPI_Finalize();
}
