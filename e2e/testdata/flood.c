// Once the file "go" exists, makes CALLS calls as fast as it can.
#include "tally.h"

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  tally_begin();
  wait_at_gate();
  for (int i = 0; i < CALLS; i++) MPI_Barrier(MPI_COMM_SELF);
  MPI_Finalize();
}
