// GPU programs for the stand-in libraries. Usage: gpu_faults pageable|nccl [healthy]
#include <cuda.h>
#include <nccl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STEPS = 20, BYTES = 64 << 20 };

static void upload(int faulty) {
  CUdeviceptr device;
  void *host = malloc(BYTES);
  cuMemAlloc(&device, BYTES);
  if (!faulty) cuMemHostRegister(host, BYTES, 0);
  for (int step = 0; step < STEPS; step++) {
    usleep(5000);
    cuMemcpyHtoDAsync(device, host, BYTES, NULL);
  }
}

static void train(int faulty) {
  int rank = atoi(getenv("OMPI_COMM_WORLD_RANK")), size = atoi(getenv("OMPI_COMM_WORLD_SIZE"));
  ncclComm_t comm;
  ncclCommInitRank(&comm, size, (ncclUniqueId){"faults"}, rank);
  for (int step = 0; step < 2 * STEPS; step++) {
    usleep(faulty && rank == 1 ? 30000 : 10000);
    ncclAllReduce(NULL, NULL, 1024, ncclFloat, ncclSum, comm, NULL);
  }
}

int main(int argc, char **argv) {
  CUcontext context;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  (strcmp(argv[1], "nccl") == 0 ? train : upload)(argc < 3);
}
