// Makes one slow reduction, whose operator polls. All of those calls lie inside it.
#include <mpi.h>

static void poll(void *in, void *out, int *length, MPI_Datatype *type) {
  for (int call = 0, found; call < 1000000; call++)
    MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
  MPI_Op op;
  int in = 1, out;
  MPI_Init(&argc, &argv);
  MPI_Op_create(poll, 1, &op);
  MPI_Allreduce(&in, &out, 1, MPI_INT, op, MPI_COMM_WORLD);
  MPI_Finalize();
}
