// Goes through the runtime to the driver, and leaves it to each to refuse a call.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include "expect.h"

#ifndef ROUNDS
#define ROUNDS 50
#endif

int main(void) {
  static char host[1000];
  void *device;
  dim3 shape = {1, 1, 1};
  cudaSetDevice(1);
  cudaMalloc(&device, sizeof(host));
  for (int i = 0; i < ROUNDS; i++) {
    cudaMemcpyAsync(device, host, 1000, cudaMemcpyHostToDevice, STREAM);
    cudaLaunchKernel(NULL, shape, shape, NULL, 0, STREAM);
    cudaMemcpyAsync(host, device, 10, cudaMemcpyDeviceToHost, STREAM);
    cudaStreamSynchronize(STREAM);
  }
  cudaMemcpyAsync(device, host, 1000, 99, STREAM);
  standin_next_result = CUDA_ERROR_INVALID_VALUE;
  cudaMemcpyAsync(device, host, 1000, cudaMemcpyHostToDevice, STREAM);
}
