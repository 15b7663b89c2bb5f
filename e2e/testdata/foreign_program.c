// A program on the library of foreign_mpi.c.
int MPI_Init(int *argc, char ***argv);
int MPI_Finalize(void);
int MPI_Send(const void *buffer, int count, int type, int to, int tag, int comm);
int MPI_Recv(void *buffer, int count, int type, int from, int tag, int comm, void *status);
int MPI_Bcast(void *buffer, int count, int type, int root, int comm);

enum { WORLD = 1, DOUBLE = 10 };

int main(int argc, char **argv) {
  double buffer[8] = {0};
  int status[8] = {3, 3, 3, 3, 3, 3, 3, 3};
  MPI_Init(&argc, &argv);
  for (int i = 0; i < 5; i++) {
    MPI_Send(buffer, 8, DOUBLE, 1, 0, WORLD);
    MPI_Recv(buffer, 8, DOUBLE, 1, 0, WORLD, status);
    MPI_Bcast(buffer, 8, DOUBLE, 0, WORLD);
  }
  return MPI_Finalize();
}
