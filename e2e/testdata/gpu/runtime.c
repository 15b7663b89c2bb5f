// Calls every traced function of the runtime, which has no driver behind it.
#include <cuda_runtime_api.h>

#include "expect.h"

#define UP cudaMemcpyHostToDevice
#define DOWN cudaMemcpyDeviceToHost
#define ACROSS cudaMemcpyDeviceToDevice
#define ARRAY ((cudaArray_t)0xa0)
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define LEGACY " stream=0"
#else
#define LEGACY ""
#endif

// Since the driver's allocations are not seen, all memory is pageable.
static char host[4096];
static void *device = (void *)0x10000;

static void copies(void) {
  CALL("host_to_host 1 gpu=1", cudaMemcpy, host, host + 1, 1, cudaMemcpyHostToHost);
  CALL("host_to_device 2 gpu=1 stream=80 async pageable", cudaMemcpyAsync, device, host, 2, UP, STREAM);
  CALL("host_to_device 3 gpu=1 async pageable", cudaMemcpyToSymbol, host, host, 3, 99, UP);
  CALL("host_to_device 4 gpu=1 stream=80 async inferred pageable", cudaMemcpyToSymbolAsync, host, host, 4, 99,
       cudaMemcpyDefault, STREAM);
  CALL("device_to_host 5 gpu=1 pageable", cudaMemcpyFromSymbol, host, host, 5, 99, DOWN);
  CALL("device_to_host 6 gpu=1 stream=80 async pageable", cudaMemcpyFromSymbolAsync, host, host, 6, 99, DOWN,
       STREAM);
  CALL("host_to_device 7 gpu=1 async pageable", cudaMemcpyToArray, ARRAY, 98, 99, host, 7, UP);
  CALL("host_to_device 8 gpu=1 stream=80 async pageable", cudaMemcpyToArrayAsync, ARRAY, 98, 99, host, 8, UP,
       STREAM);
  CALL("device_to_host 9 gpu=1 pageable", cudaMemcpyFromArray, host, ARRAY, 98, 99, 9, DOWN);
  CALL("device_to_host 10 gpu=1 stream=80 async pageable", cudaMemcpyFromArrayAsync, host, ARRAY, 98, 99, 10,
       DOWN, STREAM);
  CALL("device_to_device 11 gpu=1 from=1 async inferred", cudaMemcpyArrayToArray, ARRAY, 96, 97, ARRAY, 98,
       99, 11, ACROSS);
  CALL("device_to_device 12 gpu=2 from=3" LEGACY " async", cudaMemcpyPeer, device, 2, device, 3, 12);
  CALL("device_to_device 13 gpu=2 from=3 stream=80 async", cudaMemcpyPeerAsync, device, 2, device, 3, 13,
       STREAM);
  CALL("device_to_host 14 gpu=1 pageable", cudaMemcpy2D, host, 98, device, 99, 2, 7, DOWN);
  CALL("device_to_host 15 gpu=1 stream=80 async pageable", cudaMemcpy2DAsync, host, 98, device, 99, 3, 5,
       DOWN, STREAM);
  CALL("host_to_device 16 gpu=1 async pageable", cudaMemcpy2DToArray, ARRAY, 97, 98, host, 99, 2, 8, UP);
  CALL("host_to_device 18 gpu=1 stream=80 async pageable", cudaMemcpy2DToArrayAsync, ARRAY, 97, 98, host, 99,
       2, 9, UP, STREAM);
  CALL("device_to_host 20 gpu=1 pageable", cudaMemcpy2DFromArray, host, 97, ARRAY, 98, 99, 4, 5, DOWN);
  CALL("device_to_host 21 gpu=1 stream=80 async pageable", cudaMemcpy2DFromArrayAsync, host, 97, ARRAY, 98,
       99, 3, 7, DOWN, STREAM);
  CALL("device_to_device 22 gpu=1 from=1 async inferred", cudaMemcpy2DArrayToArray, ARRAY, 96, 97, ARRAY, 98,
       99, 2, 11, ACROSS);

  struct cudaMemcpy3DParms box = {
      .srcPtr.ptr = device, .dstPtr.ptr = host, .extent = {2, 3, 5}, .kind = DOWN};
  CALL("device_to_host 30 gpu=1 pageable", cudaMemcpy3D, &box);
  box.srcArray = ARRAY;
  CALL("device_to_host ? gpu=1 stream=80 async pageable", cudaMemcpy3DAsync, &box, STREAM);
  struct cudaMemcpy3DPeerParms peers = {.srcDevice = 3, .dstDevice = 2, .extent = {2, 3, 7}};
  CALL("device_to_device 42 gpu=2 from=3 async", cudaMemcpy3DPeer, &peers);
  peers.dstArray = ARRAY;
  CALL("device_to_device ? gpu=2 from=3 stream=80 async", cudaMemcpy3DPeerAsync, &peers, STREAM);
}

static void batches(void) {
  void *pointers[] = {host, host};
  size_t sizes[] = {31, 32};
  struct cudaMemcpy3DOperand operand = {.type = cudaMemcpyOperandTypePointer, .op.ptr.ptr = host};
  struct cudaMemcpy3DBatchOp box = {.src = operand, .dst = operand, .extent = {2, 3, 7}};
  struct cudaMemLocation place = {.type = cudaMemLocationTypeDevice, .id = 6};
#if CUDART_VERSION >= 13000
  size_t first = 0;
  CALL("host_to_host 33 gpu=1 stream=80 async inferred", cudaMemcpyWithAttributesAsync, host, host, 33, NULL,
       STREAM);
  CALL("host_to_host 42 gpu=1 stream=80 async inferred", cudaMemcpy3DWithAttributesAsync, &box, 0, STREAM);
  CALL("host_to_device 34 gpu=6 stream=80 async inferred", cudaMemPrefetchAsync, host, 34, place, 0, STREAM);
  CALL("host_to_device 31 gpu=6 stream=80 async inferred", cudaMemPrefetchBatchAsync, pointers, sizes, 1,
       &place, &first, 1, 0, STREAM);
  CALL("host_to_host 42 gpu=1 stream=80 async inferred", cudaMemcpy3DBatchAsync, 1, &box, 0, STREAM);
  CALL("host_to_host 31 gpu=1 stream=80 async inferred", cudaMemcpyBatchAsync, pointers,
       (const void **)pointers, sizes, 2, NULL, NULL, 0, STREAM);
#else
  CALL("host_to_device 34 gpu=6 stream=80 async inferred", cudaMemPrefetchAsync, host, 34, 6, STREAM);
  CALL("host_to_device 35 gpu=6 stream=80 async inferred", cudaMemPrefetchAsync_v2, host, 35, place, 0,
       STREAM);
  CALL("host_to_host 42 gpu=1 stream=80 async inferred", cudaMemcpy3DBatchAsync, 1, &box, NULL, 0, STREAM);
  CALL("host_to_host 31 gpu=1 stream=80 async inferred", cudaMemcpyBatchAsync, pointers, pointers, sizes, 2,
       NULL, NULL, 0, NULL, STREAM);
#endif
  PART("cudaMemcpyBatchAsync host_to_host 32 gpu=1 stream=80 part async inferred");
}

static void fills(void) {
  struct cudaPitchedPtr pitched = {device, 97, 98, 99};
  struct cudaExtent extent = {2, 3, 5};
  CALL("fill 11 gpu=1 async", cudaMemset, device, 99, 11);
  CALL("fill 12 gpu=1 stream=80 async", cudaMemsetAsync, device, 99, 12, STREAM);
  CALL("fill 14 gpu=1 async", cudaMemset2D, device, 98, 99, 2, 7);
  CALL("fill 15 gpu=1 stream=80 async", cudaMemset2DAsync, device, 98, 99, 3, 5, STREAM);
  CALL("fill 30 gpu=1 async", cudaMemset3D, pitched, 99, extent);
  CALL("fill 30 gpu=1 stream=80 async", cudaMemset3DAsync, pitched, 99, extent, STREAM);
}

static void others(void) {
  void *out;
  size_t pitch;
  dim3 shape = {3, 4, 5};
  CALL("", cudaMalloc, &out, 8);
  CALL("", cudaMallocPitch, &out, &pitch, 8, 8);
  CALL("", cudaMalloc3D, NULL, (struct cudaExtent){2, 3, 5});
  CALL("", cudaMallocManaged, &out, 8, cudaMemAttachGlobal);
  CALL("", cudaMallocHost, &out, 8);
  CALL("", cudaHostAlloc, &out, 8, 0);
  CALL("", cudaHostRegister, host, 8, 0);
  CALL("gpu=1 stream=80", cudaMallocAsync, &out, 8, STREAM);
  CALL("gpu=1 stream=80", cudaMallocFromPoolAsync, &out, 8, NULL, STREAM);
  CALL("", cudaFree, device);
  CALL("", cudaFreeHost, host);
  CALL("", cudaHostUnregister, host);
  CALL("gpu=1 stream=80", cudaFreeAsync, device, STREAM);
  CALL("", cudaDeviceSynchronize);
  CALL("gpu=1 stream=80", cudaStreamSynchronize, STREAM);
  CALL("", cudaEventSynchronize, NULL);
  CALL("gpu=1 stream=80", cudaLaunchKernel, NULL, shape, shape, NULL, 99, STREAM);
  CALL("gpu=1 stream=80", cudaLaunchCooperativeKernel, NULL, shape, shape, NULL, 99, STREAM);
  CALL("gpu=1 stream=80", cudaLaunchKernelExC, &(cudaLaunchConfig_t){.stream = STREAM}, NULL, NULL);
  CALL("call ? gpu=1 stream=80", cudaGraphLaunch, NULL, STREAM);
}

int main(void) {
  CALL("", cudaSetDevice, 1);
  copies(), batches(), fills(), others();
}
