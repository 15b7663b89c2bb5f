package cuda

import "github.com/dmbpf/dmbpf/trace"

// driverRows leaves out the unsuffixed twins of the classic _v2 functions, which take 32-bit pointers.
var driverRows = rowsOf(false, []family{
	{symbols: "cuInit", action: initialise},

	{symbols: "cuMemcpy", arguments: "dst src bytes", action: transfer, twin: true},
	{symbols: "cuMemcpyWithAttributesAsync", arguments: "dst src bytes - stream", action: transfer},
	{symbols: "cuMemcpyHtoD_v2", arguments: "dst src bytes", action: transfer, role: trace.HostToDevice, twin: true},
	{symbols: "cuMemcpyDtoH_v2", arguments: "dst src bytes", action: transfer, role: trace.DeviceToHost, twin: true},
	{symbols: "cuMemcpyDtoD_v2", arguments: "dst src bytes", action: transfer, role: trace.DeviceToDevice, twin: true},
	{symbols: "cuMemcpyHtoA_v2", arguments: "- - src bytes", action: transfer, role: trace.HostToDevice, twin: true},
	{symbols: "cuMemcpyAtoH_v2", arguments: "dst - - bytes", action: transfer, role: trace.DeviceToHost, twin: true},
	{symbols: "cuMemcpyDtoA_v2", arguments: "- - src bytes", action: transfer, role: trace.DeviceToDevice},
	{symbols: "cuMemcpyAtoD_v2", arguments: "dst - - bytes", action: transfer, role: trace.DeviceToDevice},
	{symbols: "cuMemcpyAtoA_v2", arguments: "- - - - bytes", action: transfer, role: trace.DeviceToDevice},
	{symbols: "cuMemcpyPeer", arguments: "dst dstContext src srcContext bytes", action: transfer, role: trace.DeviceToDevice, twin: true},
	{symbols: "cuMemcpy2D_v2", arguments: "CUDA_MEMCPY2D", action: transfer, twin: true},
	{symbols: "cuMemcpy2DUnaligned_v2", arguments: "CUDA_MEMCPY2D", action: transfer},
	{symbols: "cuMemcpy3D_v2", arguments: "CUDA_MEMCPY3D", action: transfer, twin: true},
	{symbols: "cuMemcpy3DPeer", arguments: "CUDA_MEMCPY3D_PEER", action: transfer, twin: true},
	{symbols: "cuMemcpyBatchAsync", arguments: batch12, action: transfer},
	{symbols: "cuMemcpyBatchAsync_v2", arguments: batch13, action: transfer},
	{symbols: "cuMemcpy3DBatchAsync", arguments: batch3D12, action: transfer},
	{symbols: "cuMemcpy3DBatchAsync_v2", arguments: batch3D13, action: transfer},
	{symbols: "cuMemcpy3DWithAttributesAsync", arguments: "BATCH_OP - stream", action: transfer},
	{symbols: "cuMemPrefetchAsync", arguments: prefetch12, action: transfer},
	{symbols: "cuMemPrefetchAsync_v2", arguments: prefetch13, action: transfer},
	{symbols: "cuMemPrefetchBatchAsync", arguments: prefetchBatch, action: transfer},

	{symbols: "cuMemsetD8_v2", arguments: "dst - bytes", action: transfer, role: trace.Fill},
	{symbols: "cuMemsetD16_v2", arguments: "dst - bytes", action: transfer, role: trace.Fill, element: 2},
	{symbols: "cuMemsetD32_v2", arguments: "dst - bytes", action: transfer, role: trace.Fill, element: 4},
	{symbols: "cuMemsetD8Async", arguments: "dst - bytes stream", action: transfer, role: trace.Fill},
	{symbols: "cuMemsetD16Async", arguments: "dst - bytes stream", action: transfer, role: trace.Fill, element: 2},
	{symbols: "cuMemsetD32Async", arguments: "dst - bytes stream", action: transfer, role: trace.Fill, element: 4},
	{symbols: "cuMemsetD2D8_v2", arguments: "dst - - bytes height", action: transfer, role: trace.Fill},
	{symbols: "cuMemsetD2D16_v2", arguments: "dst - - bytes height", action: transfer, role: trace.Fill, element: 2},
	{symbols: "cuMemsetD2D32_v2", arguments: "dst - - bytes height", action: transfer, role: trace.Fill, element: 4},
	{symbols: "cuMemsetD2D8Async", arguments: "dst - - bytes height stream", action: transfer, role: trace.Fill},
	{symbols: "cuMemsetD2D16Async", arguments: "dst - - bytes height stream", action: transfer, role: trace.Fill, element: 2},
	{symbols: "cuMemsetD2D32Async", arguments: "dst - - bytes height stream", action: transfer, role: trace.Fill, element: 4},

	{symbols: "cuMemAlloc_v2", arguments: "out bytes", action: allocate, place: onDevice},
	{symbols: "cuMemAllocPitch_v2", arguments: "out pitch - height", action: allocate, place: onDevice},
	{symbols: "cuMemAllocAsync", arguments: "out bytes stream", action: allocate, place: onDevice},
	{symbols: "cuMemAllocFromPoolAsync", arguments: "out bytes - stream", action: allocate, place: pooled},
	{symbols: "cuMemAllocHost_v2 cuMemHostAlloc", arguments: "out bytes", action: allocate, place: pinned},
	{symbols: "cuMemHostRegister_v2", arguments: "pointer bytes", action: allocate, place: pinned},
	{symbols: "cuMemAllocManaged", arguments: "out bytes", action: allocate, place: managed},
	{symbols: "cuMemCreate", arguments: "out - properties", action: allocate},
	{symbols: "cuMemMap", arguments: "pointer bytes - handle", action: allocate},
	{symbols: "cuMemFree_v2 cuMemFreeHost cuMemHostUnregister", arguments: "pointer", action: release},
	{symbols: "cuMemFreeAsync", arguments: "pointer stream", action: release},
	{symbols: "cuMemUnmap", arguments: "pointer bytes", action: release},

	{symbols: "cuDevicePrimaryCtxRetain", arguments: "out device", action: createContext},
	{symbols: "cuCtxCreate_v2", arguments: "out - device", action: pushContext},
	{symbols: "cuCtxCreate_v3", arguments: "out - - - device", action: pushContext},
	{symbols: "cuCtxCreate_v4", arguments: "out - - device", action: pushContext},
	{symbols: "cuCtxSetCurrent", arguments: "context", action: setContext},
	{symbols: "cuCtxPushCurrent_v2", arguments: "context", action: pushContext},
	{symbols: "cuCtxPopCurrent_v2", action: popContext},

	{symbols: "cuCtxSynchronize", action: syncContext},
	{symbols: "cuCtxSynchronize_v2", arguments: "context", action: syncContext},
	{symbols: "cuStreamSynchronize cuStreamQuery", arguments: "stream", action: syncStream},
	{symbols: "cuEventSynchronize cuEventQuery", arguments: "event", action: syncEvent},
	{symbols: "cuStreamDestroy_v2", arguments: "stream", action: destroyStream},
	{symbols: "cuEventRecord cuEventRecordWithFlags", arguments: "event stream", action: recordEvent},
	{symbols: "cuStreamWaitEvent", arguments: "stream event", action: waitEvent},

	{symbols: "cuLaunchKernel cuLaunchCooperativeKernel", arguments: "- - - - - - - - stream", action: launch},
	{symbols: "cuLaunchKernelEx", arguments: "config", action: launch},

	{symbols: "cuStreamBeginCapture cuStreamBeginCapture_v2", arguments: "stream", action: beginCapture},
	{symbols: "cuStreamBeginCaptureToGraph", arguments: "stream graph", action: beginCapture},
	{symbols: "cuStreamEndCapture", arguments: "stream out", action: endCapture},
	{
		symbols:   "cuGraphClone cuGraphInstantiate cuGraphInstantiate_v2 cuGraphInstantiateWithFlags cuGraphInstantiateWithParams",
		arguments: "out original", action: copyGraph,
	},
	{symbols: "cuGraphExecUpdate cuGraphExecUpdate_v2", arguments: "graph original", action: copyGraph},
	{
		symbols: `cuGraphExecMemcpyNodeSetParams cuGraphExecMemsetNodeSetParams cuGraphExecChildGraphNodeSetParams
			cuGraphExecNodeSetParams cuGraphNodeSetEnabled`,
		arguments: "graph", action: editGraph,
	},
	{
		symbols: `cuGraphAddMemcpyNode cuGraphAddMemsetNode cuGraphAddChildGraphNode cuGraphAddNode cuGraphAddNode_v2
			cuGraphMemcpyNodeSetParams cuGraphMemsetNodeSetParams cuGraphNodeSetParams cuGraphDestroyNode`,
		action: editGraph,
	},
	{symbols: "cuGraphDestroy cuGraphExecDestroy", arguments: "graph", action: destroyGraph},
	{symbols: "cuGraphLaunch", arguments: "graph stream", action: launchGraph},
})

// The arguments that changed from CUDA 12 to 13. The driver gave the new ones new names, and the runtime did not.
const (
	batch12       = "dsts srcs sizes copies - - - - stream"
	batch13       = "dsts srcs sizes copies - - - stream"
	batch3D12     = "operations BATCH_OP - - stream"
	batch3D13     = "operations BATCH_OP - stream"
	prefetch12    = "- bytes destination stream"
	prefetch13    = "- bytes location - stream"
	prefetchBatch = "- sizes copies locations firsts places - stream"
)
