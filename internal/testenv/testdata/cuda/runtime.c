// The part of the stand-in libcudart that goes on to the driver, as the real one does.
#include <cuda.h>
#include <cuda_runtime_api.h>

cudaError_t cudaSetDevice(int device) {
  CUcontext context;
  return cuInit(0) ?: cuDevicePrimaryCtxRetain(&context, device) ?: cuCtxSetCurrent(context);
}

cudaError_t cudaMalloc(void **out, size_t bytes) { return (int)cuMemAlloc((CUdeviceptr *)out, bytes); }

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (!bytes) return cudaSuccess;
  switch (kind) {
    case cudaMemcpyHostToDevice:
      return (int)cuMemcpyHtoDAsync((CUdeviceptr)to, from, bytes, stream);
    case cudaMemcpyDeviceToHost:
      return (int)cuMemcpyDtoHAsync(to, (CUdeviceptr)from, bytes, stream);
    case cudaMemcpyDefault:
      return (int)cuMemcpyAsync((CUdeviceptr)to, (CUdeviceptr)from, bytes, stream);
    default:
      return cudaErrorInvalidMemcpyDirection;
  }
}

cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
                             cudaStream_t stream) {
  return (int)cuLaunchKernel((CUfunction)kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared,
                             stream, arguments, NULL);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return (int)cuStreamSynchronize(stream); }
