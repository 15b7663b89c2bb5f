// Waits for requests in a page that has no entry in the page table, like one that the kernel is moving.
#include <mpi.h>
#include <sys/mman.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Request *request = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  for (int round = 0, received; round < ROUNDS; round++) {
    MPI_Irecv(&received, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, request);
    MPI_Send(&round, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    madvise(request, 4096, MADV_DONTNEED);  // A shared page keeps its contents.
    MPI_Waitall(1, request, MPI_STATUSES_IGNORE);
  }
  MPI_Finalize();
}
