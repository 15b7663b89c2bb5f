// Calls one MPI function from one place along several paths. left and right have frames of one size,
// so neither the return address nor the depth of the stack tells them apart.
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

#define APART __attribute__((noinline, noipa))

static volatile int calls;

APART static void exchange(int bytes) {
  char data[64] = {0};
  MPI_Bcast(data, bytes, MPI_BYTE, 0, MPI_COMM_WORLD);
  calls++;
}

APART static void left(void) {
  exchange(8);
  calls++;
}

APART static void right(void) {
  exchange(16);
  calls++;
}

// Its frame has no fixed size, and a larger one than the stack's alignment.
APART static void ragged(int size) {
  _Alignas(64) volatile char aligned[64];
  volatile char room[size];
  room[0] = aligned[0] = 0;
  exchange(32 + room[0]);
  calls++;
}

APART static void deep(int levels) {
  volatile char room[1000];
  room[0] = 0;
  if (levels)
    deep(levels - 1);
  else
    exchange(1 + room[0]);
  calls++;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  for (int step = 0; step < atoi(argv[1]); step++) {
    left();
    right();
    right();
    usleep(500);
  }
  ragged(100 * argc);
  deep(20);
  MPI_Finalize();
}
