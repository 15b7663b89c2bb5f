// The part of the stand-in libcuda that does something: it hands out handles, maps memory the way the
// real driver does, and adds copies to the stand-in GPU's PCIe counters.
#define _GNU_SOURCE
#include <cuda.h>
#include <stdatomic.h>

#include "../nvml/state.h"
#include "standin.h"

static volatile struct gpu_state unwatched, *gpu = &unwatched;

__attribute__((constructor)) static void find_gpu(void) {
  if (getenv("STANDIN_GPU_STATE")) gpu = map_gpu_state();
}

static CUresult give(void *out, uintptr_t value) {
  CUresult result = standin_result();
  if (!result) *(uintptr_t *)out = value;
  return result;
}

static CUresult give_handle(void *out) {
  static atomic_uintptr_t last = 0x100000;
  return give(out, last += 0x100);
}

static CUresult give_memory(void *out, size_t bytes, int access, int sharing) {
  return give(out, (uintptr_t)mmap(NULL, bytes, access, sharing | MAP_ANONYMOUS, -1, 0));
}

static CUresult give_device_memory(void *out, size_t bytes) {
  return give_memory(out, bytes, PROT_NONE, MAP_PRIVATE);
}

static CUresult give_pinned_memory(void *out, size_t bytes) {
  return give_memory(out, bytes, PROT_READ | PROT_WRITE, MAP_SHARED);
}

static CUresult cross(volatile uint64_t *counter, size_t bytes) {
  CUresult result = standin_result();
  if (!result) __sync_fetch_and_add(counter, bytes);
  return result;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) { return cross(&gpu->pcie_rx, bytes); }
CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes) { return cross(&gpu->pcie_tx, bytes); }
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
  return cross(&gpu->pcie_rx, bytes);
}
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return cross(&gpu->pcie_tx, bytes);
}

CUresult cuMemAlloc(CUdeviceptr *out, size_t bytes) { return give_device_memory(out, bytes); }
CUresult cuMemAllocHost(void **out, size_t bytes) { return give_pinned_memory(out, bytes); }
CUresult cuMemHostAlloc(void **out, size_t bytes, unsigned flags) { return give_pinned_memory(out, bytes); }
CUresult cuMemAllocManaged(CUdeviceptr *out, size_t bytes, unsigned flags) {
  return give_pinned_memory(out, bytes);
}
CUresult cuMemAllocPitch(CUdeviceptr *out, size_t *pitch, size_t width, size_t height, unsigned element) {
  *pitch = (width + 511) / 512 * 512;
  return give_device_memory(out, *pitch * height);
}
CUresult cuMemAllocAsync(CUdeviceptr *out, size_t bytes, CUstream stream) {
  return give_device_memory(out, bytes);
}
CUresult cuMemAllocFromPoolAsync(CUdeviceptr *out, size_t bytes, CUmemoryPool pool, CUstream stream) {
  return give_device_memory(out, bytes);
}
CUresult cuMemCreate(CUmemGenericAllocationHandle *out, size_t bytes, const CUmemAllocationProp *properties,
                     unsigned long long flags) {
  return give_handle(out);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *out, CUdevice device) { return give(out, 0xc000 + device); }
#if CUDA_VERSION >= 13000
CUresult cuCtxCreate(CUcontext *out, CUctxCreateParams *parameters, unsigned flags, CUdevice device) {
  return give_handle(out);
}
#else
CUresult cuCtxCreate(CUcontext *out, unsigned flags, CUdevice device) { return give_handle(out); }
CUresult cuCtxCreate_v3(CUcontext *out, CUexecAffinityParam *affinities, int count, unsigned flags,
                        CUdevice device) {
  return give_handle(out);
}
#endif
CUresult cuStreamCreate(CUstream *out, unsigned flags) { return give_handle(out); }
CUresult cuEventCreate(CUevent *out, unsigned flags) { return give_handle(out); }
CUresult cuStreamEndCapture(CUstream stream, CUgraph *out) { return give_handle(out); }
CUresult cuGraphClone(CUgraph *out, CUgraph graph) { return give_handle(out); }
CUresult cuGraphInstantiate(CUgraphExec *out, CUgraph graph, unsigned long long flags) {
  return give_handle(out);
}
CUresult cuGraphInstantiateWithParams(CUgraphExec *out, CUgraph graph,
                                      CUDA_GRAPH_INSTANTIATE_PARAMS *parameters) {
  return give_handle(out);
}
