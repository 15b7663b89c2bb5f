// Between two quiet spells, uploads COPIES times BYTES to the stand-in GPU.
#include <cuda.h>
#include <unistd.h>

#include "state.h"

// The stand-in copies in no time, so the job waits in its place, as a real link would make it.
static void await_readings(volatile struct gpu_state *gpu, int count) {
  for (uint64_t first = gpu->readings; gpu->readings < first + count;) usleep(1000);
}

int main(void) {
  volatile struct gpu_state *gpu = map_gpu_state();
  gpu->pid = getpid();
  CUdeviceptr device;
  void *host;
  if (cuInit(0) || cuMemAlloc(&device, BYTES) || cuMemAllocHost(&host, BYTES)) return 1;
  await_readings(gpu, 5);
  for (int i = 1; i <= COPIES; i++) {
    if (cuMemcpyHtoD(device, host, BYTES)) return 1;
    if (i % 16 == 0) await_readings(gpu, 1);
  }
  await_readings(gpu, 5);
}
