#include "truth.h"

char out[BUFFER_BYTES], in[BUFFER_BYTES];
MPI_Win early_window;
MPI_File early_file;

int main(int argc, char **argv) {
  static char attached[1 << 20];
  MPI_Init(&argc, &argv);
  tally_begin();
  if (ranks != RANKS) MPI_Abort(WORLD, 2);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Buffer_attach(attached, sizeof attached);

  prepare_datatypes();
  prepare_communicators();
  prepare_persistent();
  void *exposed;
  MPI_Win_allocate(1 << 16, 1, MPI_INFO_NULL, permuted, &exposed, &early_window);
  MPI_File_open(WORLD, "early.data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &early_file);
  wait_at_gate();

  persistent();
  point_to_point();
  completions();
  datatypes();
  communicators();
  collectives();
  neighbourhoods();
  one_sided();
  files();
#if HAS_LARGE_COUNTS
  point_to_point_c();
  collectives_c();
  neighbourhoods_c();
  one_sided_c();
  files_c();
#endif
  failures();

  MPI_File_close(&early_file);
  MPI_Win_free(&early_window);
  MPI_Finalize();
}
