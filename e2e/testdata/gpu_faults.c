// GPU programs for the stand-in libraries. Usage: gpu_faults pageable|resend|nccl [healthy]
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

// The healthy run refills its buffer, has the GPU do so, and then sends two in turn.
static void resend(int faulty) {
  CUdeviceptr device;
  char *host;
  cuMemAlloc(&device, BYTES);
  cuMemAllocHost((void **)&host, 2 * BYTES);
  for (int step = 0; step < 3 * STEPS; step++) {
    int way = faulty ? -1 : step / STEPS;
    if (way == 0) memset(host, step, BYTES);
    if (way == 1) cuMemcpyDtoHAsync(host, device, BYTES, NULL);
    cuMemcpyHtoDAsync(device, host + (way == 2 ? step % 2 * BYTES : 0), BYTES, NULL);
    cuStreamSynchronize(NULL);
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
  (strcmp(argv[1], "nccl") == 0 ? train : strcmp(argv[1], "resend") == 0 ? resend : upload)(argc < 3);
}
