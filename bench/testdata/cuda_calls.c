// Times calls into the driver. It is not initialised, so it refuses each at once, with or without a GPU.
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
  int calls = atoi(argv[1]);
  double began = now();
  for (int i = 0; i < calls; i++) cuMemcpyHtoDAsync(0, &calls, sizeof(calls), NULL);
  printf("seconds %f\n", now() - began);
}
