// Forks children that end at once, and then one that lasts and calls MPI. With DAEMON, a child of that does.
#include <mpi.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef DAEMON
#define DAEMON 0
#endif

int main(int argc, char **argv) {
  int alive[2];
  MPI_Init(&argc, &argv);
  if (pipe(alive)) return 1;
  for (int child = 0; child <= CHILDREN; child++) {
    if (fork()) {
      wait(NULL);
      continue;
    }
    if (DAEMON && child == CHILDREN && fork()) _exit(0);
    for (int call = 0; child == CHILDREN && call < 100; call++) {
      MPI_Barrier(MPI_COMM_SELF);
      usleep(15000);
    }
    _exit(0);
  }
  close(alive[1]);
  return read(alive[0], &(char){0}, 1) || MPI_Finalize();
}
