// Sets everything up before it is traced.
#include <cuda.h>

#include "expect.h"

int main(void) {
  static char pageable[100];
  CUcontext context;
  CUdeviceptr device;
  void *pinned;
  CUgraph graph;
  CUgraphExec executable;
  cuDevicePrimaryCtxRetain(&context, 1), cuCtxSetCurrent(context);
  cuMemAlloc(&device, 1 << 27), cuMemAllocHost(&pinned, 100);
  cuStreamBeginCapture(STREAM, CU_STREAM_CAPTURE_MODE_GLOBAL), cuMemcpyHtoDAsync(device, pinned, 1, STREAM);
  cuStreamEndCapture(STREAM, &graph), cuGraphInstantiate(&executable, graph, 0);
  await_attach();
  puts("completions follow");
  CALL("host_to_device 10 gpu=? stream=80 async inferred pinned", cuMemcpyAsync, device, (CUdeviceptr)pinned,
       10, STREAM);
  CALL("device_to_host 20 gpu=? inferred pageable", cuMemcpyDtoH, pageable, device, 20);
  CALL("copy 30 gpu=? stream=90 async", cuMemcpyAsync, device, 0x1000, 30, OTHER_STREAM);
  CALL("call ? gpu=? stream=80", cuGraphLaunch, executable, STREAM);
  CALL("gpu=? stream=80", cuStreamSynchronize, STREAM);
  PART("cuMemcpyAsync complete 0 gpu=? within=cuStreamSynchronize part");
  fflush(stdout);
  while (access("decoded", F_OK)) usleep(1000);
}
