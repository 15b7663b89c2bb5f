// Calls every traced function of the driver.
#include <cuda.h>

#include "expect.h"

#define ADDRESS(pointer) ((CUdeviceptr)(pointer))
#define ARRAY ((CUarray)0xa0)

// The headers no longer declare these.
CUresult cuGraphInstantiate_v2(CUgraphExec *, CUgraph, CUgraphNode *, char *, size_t);
CUresult first_instantiate(CUgraphExec *, CUgraph, CUgraphNode *, char *,
                           size_t) __asm__("cuGraphInstantiate");
CUresult first_update(CUgraphExec, CUgraph, CUgraphNode *, int *) __asm__("cuGraphExecUpdate");
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
CUresult first_begin_capture(CUstream) __asm__("cuStreamBeginCapture_ptsz");
#else
CUresult first_begin_capture(CUstream) __asm__("cuStreamBeginCapture");
#endif

static CUcontext one, two;
static CUdeviceptr on_one, on_two;
static void *pinned;
static char pageable[4096];

static void contexts(void) {
  CUcontext made;
  CALL("", cuInit, 0);
  CALL("", cuDevicePrimaryCtxRetain, &one, 1);
  CALL("", cuDevicePrimaryCtxRetain, &two, 2);
  CALL("", cuCtxSetCurrent, one);
  CALL("", cuMemAlloc, &on_one, 4096);
  CALL("", cuCtxPushCurrent, two);
  CALL("", cuMemAlloc, &on_two, 4096);
#if CUDA_VERSION >= 13000
  CALL("", cuCtxCreate, &made, NULL, 0, 3);
#else
  CALL("", cuCtxCreate_v3, &made, NULL, 0, 0, 4);
  CALL("gpu=4 stream=80", cuStreamSynchronize, STREAM);
  CALL("", cuCtxPopCurrent, &made);
  CALL("", cuCtxCreate, &made, 0, 3);
#endif
  CALL("gpu=3 stream=80", cuStreamSynchronize, STREAM);
  CALL("", cuCtxPopCurrent, &made);
  CALL("gpu=2", cuStreamQuery, NULL);
  CALL("", cuCtxPopCurrent, &made);
  CALL("", cuMemAllocHost, &pinned, 4096);
}

static void allocations(void) {
  CUdeviceptr device;
  void *host;
  size_t pitch;
  CALL("", cuMemAllocPitch, &device, &pitch, 100, 8, 4);
  CALL("device_to_host 1 gpu=1 pinned", cuMemcpy, ADDRESS(pinned), device + 8 * pitch - 1, 1);
  CALL("", cuMemFree, device);
  CALL("gpu=1 stream=80", cuMemAllocAsync, &device, 100, STREAM);
  CALL("device_to_device 2 gpu=2 from=1 async", cuMemcpy, on_two, device + 98, 2);
  CALL("gpu=1 stream=80", cuMemFreeAsync, device, STREAM);
  CALL("device_to_device 2 gpu=2 from=1 async inferred", cuMemcpyDtoD, on_two, device, 2);
  CALL("gpu=1 stream=80", cuMemAllocFromPoolAsync, &device, 100, NULL, STREAM);
  CALL("device_to_host 3 gpu=1 inferred pinned", cuMemcpy, ADDRESS(pinned), device, 3);
  CALL("", cuMemAllocManaged, &device, 100, CU_MEM_ATTACH_GLOBAL);
  CALL("copy 4 gpu=1 async", cuMemcpy, on_one, device, 4);
  CALL("", cuMemHostAlloc, &host, 100, 0);
  CALL("host_to_device 5 gpu=1 pinned", cuMemcpyHtoD, on_one, host, 5);
  CALL("", cuMemFreeHost, host);
  CALL("host_to_device 5 gpu=1 async pageable", cuMemcpyHtoD, on_one, host, 5);
  CALL("", cuMemHostRegister, pageable, 100, 0);
  CALL("device_to_host 6 gpu=1 pinned", cuMemcpyDtoH, pageable + 94, on_one, 6);
  CALL("device_to_host 6 gpu=1 pageable", cuMemcpyDtoH, pageable + 100, on_one, 6);
  CALL("", cuMemHostUnregister, pageable);

  CUmemGenericAllocationHandle handle;
  CUmemAllocationProp properties = {.location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = 5}};
  CALL("", cuMemCreate, &handle, 4096, &properties, 0);
  CALL("", cuMemMap, 0x10000, 4096, 0, handle, 0);
  CALL("", cuMemMap, 0x11000, 4096, 0, handle, 0);
  CALL("device_to_host 7 gpu=5 pinned", cuMemcpy, ADDRESS(pinned), 0x11000, 7);
  CALL("", cuMemUnmap, 0x10000, 8192);
  CALL("device_to_host 7 gpu=1 pinned", cuMemcpyDtoH, pinned, 0x11000, 7);
}

static void linear_copies(void) {
  CALL("host_to_host 9 gpu=1", cuMemcpy, ADDRESS(pinned), ADDRESS(pinned) + 9, 9);
  CALL("host_to_device 10 gpu=2 stream=80 async inferred pageable", cuMemcpyAsync, on_two, ADDRESS(pageable),
       10, STREAM);
  CALL("host_to_device 5000000000 gpu=2 stream=80 async pinned", cuMemcpyHtoDAsync, on_two, pinned,
       5000000000, STREAM);
  CALL("device_to_host 12 gpu=2 stream=80 async pageable", cuMemcpyDtoHAsync, pageable, on_two, 12, STREAM);
  CALL("device_to_device 13 gpu=1 from=2 stream=80 async", cuMemcpyDtoDAsync, on_one, on_two, 13, STREAM);
  CALL("host_to_device 14 gpu=1 pinned", cuMemcpyHtoA, ARRAY, 1, pinned, 14);
  CALL("host_to_device 15 gpu=1 stream=80 async pinned", cuMemcpyHtoAAsync, ARRAY, 1, pinned, 15, STREAM);
  CALL("device_to_host 16 gpu=1 pinned", cuMemcpyAtoH, pinned, ARRAY, 1, 16);
  CALL("device_to_host 17 gpu=1 stream=80 async pinned", cuMemcpyAtoHAsync, pinned, ARRAY, 1, 17, STREAM);
  CALL("device_to_device 18 gpu=1 from=2 async inferred", cuMemcpyDtoA, ARRAY, 1, on_two, 18);
  CALL("device_to_device 19 gpu=2 from=1 async inferred", cuMemcpyAtoD, on_two, ARRAY, 1, 19);
  CALL("device_to_device 20 gpu=1 from=1 async inferred", cuMemcpyAtoA, ARRAY, 1, ARRAY, 2, 20);
  CALL("device_to_device 21 gpu=2 from=1 async", cuMemcpyPeer, 1, two, 2, one, 21);
  CALL("device_to_device 22 gpu=1 from=2 stream=80 async", cuMemcpyPeerAsync, 1, one, 2, two, 22, STREAM);
  CALL("device_to_device 23 gpu=? from=2 async", cuMemcpyPeer, 1, (CUcontext)0x5000, 2, two, 23);
  standin_next_result = CUDA_ERROR_INVALID_VALUE;
  CALL("host_to_device 0 gpu=1 stream=80 failed", cuMemcpyHtoDAsync, on_one, pinned, 24, STREAM);
  standin_next_result = CUDA_ERROR_INVALID_VALUE;
  CALL("copy 0 gpu=1 failed", cuMemcpy2D, NULL);
}

static void shaped_copies(void) {
  CUDA_MEMCPY2D plane = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                         .srcHost = pinned,
                         .srcPitch = 64,
                         .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                         .dstDevice = on_two,
                         .WidthInBytes = 10,
                         .Height = 3};
  CALL("host_to_device 30 gpu=2 pinned", cuMemcpy2D, &plane);
  CALL("host_to_device 30 gpu=2 stream=80 async pinned", cuMemcpy2DAsync, &plane, STREAM);
  plane.srcMemoryType = CU_MEMORYTYPE_UNIFIED, plane.srcDevice = on_one;
  CALL("device_to_device 30 gpu=2 from=1 async", cuMemcpy2DUnaligned, &plane);
  CUDA_MEMCPY3D box = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                       .srcDevice = on_two,
                       .dstMemoryType = CU_MEMORYTYPE_HOST,
                       .dstHost = pinned,
                       .WidthInBytes = 10,
                       .Height = 3,
                       .Depth = 7};
  CALL("device_to_host 210 gpu=2 pinned", cuMemcpy3D, &box);
  CALL("device_to_host 210 gpu=2 stream=80 async pinned", cuMemcpy3DAsync, &box, STREAM);
  CUDA_MEMCPY3D_PEER peers = {.srcMemoryType = CU_MEMORYTYPE_ARRAY,
                              .srcContext = two,
                              .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                              .dstContext = one,
                              .WidthInBytes = 10,
                              .Height = 3,
                              .Depth = 5};
  CALL("device_to_device 150 gpu=1 from=2 async", cuMemcpy3DPeer, &peers);
  CALL("device_to_device 150 gpu=1 from=2 stream=80 async", cuMemcpy3DPeerAsync, &peers, STREAM);
}

static void batches(void) {
  CUdeviceptr to[] = {on_two, ADDRESS(pinned), on_one}, from[] = {ADDRESS(pinned), on_one, on_two};
  size_t sizes[] = {31, 32, 33};
  CUmemcpy3DOperand array = {.type = CU_MEMCPY_OPERAND_TYPE_ARRAY};
  CUmemcpy3DOperand host = {.type = CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = ADDRESS(pinned)};
  CUmemcpy3DOperand device = {.type = CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = on_two};
  CUDA_MEMCPY3D_BATCH_OP boxes[] = {{.src = host, .dst = device, .extent = {2, 3, 7}},
                                    {.src = array, .dst = host, .extent = {2, 3, 5}}};
  CUmemLocation places[] = {{.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = 6},
                            {.type = CU_MEM_LOCATION_TYPE_HOST}};
#if CUDA_VERSION >= 13000
  size_t firsts[] = {0, 2};
  CALL("host_to_device 34 gpu=2 stream=80 async pinned", cuMemcpyWithAttributesAsync, on_two, ADDRESS(pinned),
       34, NULL, STREAM);
  CALL("host_to_device 42 gpu=2 stream=80 async pinned", cuMemcpy3DWithAttributesAsync, boxes, 0, STREAM);
  CALL("host_to_device 35 gpu=6 stream=80 async inferred", cuMemPrefetchAsync, on_one, 35, places[0], 0,
       STREAM);
  CALL("host_to_device 31 gpu=6 stream=80 async inferred", cuMemPrefetchBatchAsync, to, sizes, 3, places,
       firsts, 2, 0, STREAM);
  PART("cuMemPrefetchBatchAsync host_to_device 32 gpu=6 stream=80 part async inferred");
  PART("cuMemPrefetchBatchAsync device_to_host 33 gpu=1 stream=80 part async inferred");
  CALL("host_to_device 42 gpu=2 stream=80 async pinned", cuMemcpy3DBatchAsync, 2, boxes, 0, STREAM);
  PART("cuMemcpy3DBatchAsync device_to_host ? gpu=1 stream=80 part async pinned");
  CALL("host_to_device 31 gpu=2 stream=80 async pinned", cuMemcpyBatchAsync, to, from, sizes, 3, NULL, NULL,
       0, STREAM);
#else
  CALL("host_to_device 35 gpu=6 stream=80 async inferred", cuMemPrefetchAsync, on_one, 35, 6, STREAM);
  CALL("device_to_host 36 gpu=1 stream=80 async inferred", cuMemPrefetchAsync, on_one, 36, CU_DEVICE_CPU,
       STREAM);
  CALL("device_to_host 37 gpu=1 stream=80 async inferred", cuMemPrefetchAsync_v2, on_one, 37, places[1], 0,
       STREAM);
  CALL("host_to_device 42 gpu=2 stream=80 async pinned", cuMemcpy3DBatchAsync, 2, boxes, NULL, 0, STREAM);
  PART("cuMemcpy3DBatchAsync device_to_host ? gpu=1 stream=80 part async pinned");
  CALL("host_to_device 31 gpu=2 stream=80 async pinned", cuMemcpyBatchAsync, to, from, sizes, 3, NULL, NULL,
       0, NULL, STREAM);
#endif
  PART("cuMemcpyBatchAsync device_to_host 32 gpu=1 stream=80 part async pinned");
  PART("cuMemcpyBatchAsync device_to_device 33 gpu=1 from=2 stream=80 part async");
}

static void fills(void) {
  CALL("fill 11 gpu=2 async", cuMemsetD8, on_two, 1, 11);
  CALL("fill 22 gpu=2 async", cuMemsetD16, on_two, 1, 11);
  CALL("fill 44 gpu=2 async", cuMemsetD32, on_two, 1, 11);
  CALL("fill 11 gpu=2 stream=80 async", cuMemsetD8Async, on_two, 1, 11, STREAM);
  CALL("fill 22 gpu=2 stream=80 async", cuMemsetD16Async, on_two, 1, 11, STREAM);
  CALL("fill 44 gpu=2 stream=80 async", cuMemsetD32Async, on_two, 1, 11, STREAM);
  CALL("fill 33 gpu=2 async", cuMemsetD2D8, on_two, 64, 1, 11, 3);
  CALL("fill 66 gpu=2 async", cuMemsetD2D16, on_two, 64, 1, 11, 3);
  CALL("fill 132 gpu=2 async", cuMemsetD2D32, on_two, 64, 1, 11, 3);
  CALL("fill 33 gpu=2 stream=80 async", cuMemsetD2D8Async, on_two, 64, 1, 11, 3, STREAM);
  CALL("fill 66 gpu=2 stream=80 async", cuMemsetD2D16Async, on_two, 64, 1, 11, 3, STREAM);
  CALL("fill 132 gpu=2 stream=80 async", cuMemsetD2D32Async, on_two, 64, 1, 11, 3, STREAM);
}

static void launches(void) {
  CALL("gpu=1 stream=80", cuLaunchKernel, NULL, 1, 2, 3, 4, 5, 6, 7, STREAM, NULL, NULL);
  CALL("gpu=1 stream=80", cuLaunchCooperativeKernel, NULL, 1, 2, 3, 4, 5, 6, 7, STREAM, NULL);
  CALL("gpu=1 stream=80", cuLaunchKernelEx, &(CUlaunchConfig){.hStream = STREAM}, NULL, NULL, NULL);
}

#define UPLOAD(stream)                                                                                 \
  CALL("host_to_device 8 gpu=1 stream=" #stream " async pinned", cuMemcpyHtoDAsync, on_one, pinned, 8, \
       (CUstream)stream)
#define COMPLETED(by) PART("cuMemcpyHtoDAsync complete 0 gpu=1 within=" #by " part")

static void synchronisations(void) {
  CUevent event = (CUevent)0xe0;
  CALL("", cuCtxSynchronize);
  puts("completions follow");
  UPLOAD(80), UPLOAD(90), UPLOAD(80);
  standin_next_result = CUDA_ERROR_NOT_READY;
  CALL("gpu=1 stream=80", cuStreamQuery, STREAM);
  CALL("gpu=1 stream=80", cuStreamSynchronize, STREAM), COMPLETED(cuStreamSynchronize),
      COMPLETED(cuStreamSynchronize);
  CALL("gpu=1 stream=90", cuEventRecord, event, OTHER_STREAM);
  UPLOAD(90);
  CALL("", cuEventSynchronize, event), COMPLETED(cuEventSynchronize);
  CALL("gpu=1 stream=90", cuEventRecordWithFlags, event, OTHER_STREAM, 0);
  CALL("", cuEventQuery, event), COMPLETED(cuEventQuery);
  UPLOAD(90);
  CALL("gpu=1 stream=90", cuEventRecord, event, OTHER_STREAM);
  UPLOAD(90);
  CALL("gpu=1 stream=80", cuStreamWaitEvent, STREAM, event, 0);
  CALL("gpu=1 stream=80", cuStreamQuery, STREAM), COMPLETED(cuStreamQuery);
  CALL("", cuCtxSetCurrent, two);
  CALL("", cuCtxSynchronize);
#if CUDA_VERSION >= 13000
  CALL("", cuCtxSynchronize_v2, one), COMPLETED(cuCtxSynchronize);
  CALL("", cuCtxSetCurrent, one);
#else
  CALL("", cuCtxSetCurrent, one);
  CALL("", cuCtxSynchronize), COMPLETED(cuCtxSynchronize);
#endif
  CALL("host_to_device 8 gpu=1 async pinned", cuMemcpyHtoDAsync, on_one, pinned, 8, NULL);
  CALL("device_to_host 8 gpu=1 pinned", cuMemcpyDtoH, pinned, on_one, 8), COMPLETED(cuMemcpyDtoH);
  UPLOAD(90);
  CALL("gpu=1 stream=90", cuStreamDestroy, OTHER_STREAM);
  CALL("gpu=1 stream=90", cuStreamSynchronize, OTHER_STREAM);
}

// Captures one copy on the stream and one on another that joins it.
static CUgraph capture(void) {
  CUgraph graph;
  CUevent event = (CUevent)0xe0;
  CALL("gpu=1 stream=80", cuStreamBeginCapture, STREAM, CU_STREAM_CAPTURE_MODE_GLOBAL);
  CALL("gpu=1 stream=80", cuMemcpyHtoDAsync, on_one, pinned, 51, STREAM);
  UPLOAD(90);
  CALL("gpu=1 stream=80", cuEventRecord, event, STREAM);
  CALL("gpu=1 stream=90", cuStreamWaitEvent, OTHER_STREAM, event, 0);
  CALL("gpu=1 stream=90", cuMemsetD8Async, on_one, 0, 52, OTHER_STREAM);
  CALL("gpu=1 stream=80", cuStreamEndCapture, STREAM, &graph);
  UPLOAD(90);
  return graph;
}

static void replays(CUgraphExec executable) {
  CALL("gpu=1 stream=90", cuGraphLaunch, executable, OTHER_STREAM);
  PART("cuGraphLaunch host_to_device 51 gpu=1 stream=90 part async pinned");
  PART("cuGraphLaunch fill 52 gpu=1 stream=90 part async");
}

static void is_unknown(CUgraphExec executable) {
  CALL("call ? gpu=1 stream=80", cuGraphLaunch, executable, STREAM);
}

static CUgraphExec instantiate(CUgraph graph) {
  CUgraphExec executable;
  CALL("", cuGraphInstantiateWithFlags, &executable, graph, 0);
  return executable;
}

#define EDIT_EXECUTABLE(function, ...) \
  (made = instantiate(graph), CALL("", function, made, __VA_ARGS__), is_unknown(made))
#define EDIT_GRAPH(function, ...) \
  (graph = capture(), CALL("", function, __VA_ARGS__), is_unknown(instantiate(graph)))

static void graphs(void) {
  CUgraph graph = capture(), clone;
  CUgraphExec kept = instantiate(graph), made;
  replays(kept), replays(kept);
  CALL("", cuGraphClone, &clone, graph);
  CALL("", cuGraphInstantiateWithParams, &made, clone, NULL), replays(made);
  CALL("", cuGraphDestroy, clone), replays(made), is_unknown(instantiate(clone));
  CALL("", cuGraphExecDestroy, made), is_unknown(made);
  CALL("", cuGraphExecUpdate, made, graph, NULL), replays(made);
  PART("cuGraphExecUpdate"), first_update(made, clone, NULL, NULL), is_unknown(made);
  made = (CUgraphExec)0x11, PART("cuGraphInstantiate"), first_instantiate(&made, graph, NULL, NULL, 0),
  replays(made);
  made = (CUgraphExec)0x12, CALL("", cuGraphInstantiate_v2, &made, graph, NULL, NULL, 0), replays(made);

  EDIT_EXECUTABLE(cuGraphExecMemcpyNodeSetParams, NULL, NULL, one);
  EDIT_EXECUTABLE(cuGraphExecMemsetNodeSetParams, NULL, NULL, one);
  EDIT_EXECUTABLE(cuGraphExecChildGraphNodeSetParams, NULL, NULL);
  EDIT_EXECUTABLE(cuGraphExecNodeSetParams, NULL, NULL);
  EDIT_EXECUTABLE(cuGraphNodeSetEnabled, NULL, 0);
  EDIT_GRAPH(cuGraphAddMemcpyNode, NULL, graph, NULL, 0, NULL, one);
  EDIT_GRAPH(cuGraphAddMemsetNode, NULL, graph, NULL, 0, NULL, one);
  EDIT_GRAPH(cuGraphAddChildGraphNode, NULL, graph, NULL, 0, NULL);
  EDIT_GRAPH(cuGraphAddNode_v2, NULL, graph, NULL, NULL, 0, NULL);
#if CUDA_VERSION < 13000
  EDIT_GRAPH(cuGraphAddNode, NULL, graph, NULL, 0, NULL);
#endif
  EDIT_GRAPH(cuGraphMemcpyNodeSetParams, NULL, NULL);
  EDIT_GRAPH(cuGraphMemsetNodeSetParams, NULL, NULL);
  EDIT_GRAPH(cuGraphNodeSetParams, NULL, NULL);
  EDIT_GRAPH(cuGraphDestroyNode, NULL);
  replays(kept);

  PART("cuStreamBeginCapture gpu=1 stream=80"), first_begin_capture(STREAM);
  CALL("gpu=1 stream=80", cuMemsetD8Async, on_one, 0, 53, STREAM);
  standin_next_result = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  CALL("gpu=1 stream=80 failed", cuStreamEndCapture, STREAM, &graph);
  UPLOAD(80);
  CALL("gpu=1 stream=80", cuStreamBeginCaptureToGraph, STREAM, graph, NULL, NULL, 0,
       CU_STREAM_CAPTURE_MODE_GLOBAL);
  CALL("gpu=1 stream=80", cuMemsetD8Async, on_one, 0, 54, STREAM);
  CALL("gpu=1 stream=80", cuStreamEndCapture, STREAM, &graph), is_unknown(instantiate(graph));
}

int main(void) {
  contexts(), allocations(), linear_copies(), shaped_copies(), batches(), fills(), launches();
  synchronisations(), graphs();
  // What is inferred from the mappings needs a process that is still there.
  fflush(stdout);
  while (access("decoded", F_OK)) usleep(1000);
}
