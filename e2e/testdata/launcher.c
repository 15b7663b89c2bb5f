// Maps MPI but has no rank, and starts many programs.
#include <mpi.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
  int initialized;
  MPI_Initialized(&initialized);
  for (int child = 0; child < 150; child++) {
    if (!fork()) return execlp("true", "true", NULL);
    wait(NULL);
  }
}
