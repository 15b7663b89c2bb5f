package cuda

import "github.com/dmbpf/dmbpf/trace"

var runtimeTable = []family{
	{symbols: "cudaMemcpy", arguments: "dst src bytes kind", action: transfer, twin: true},
	{symbols: "cudaMemcpyWithAttributesAsync", arguments: "dst src bytes - stream", action: transfer},
	{symbols: "cudaMemcpyToSymbol", arguments: "- src bytes - kind", action: transfer, twin: true},
	{symbols: "cudaMemcpyFromSymbol", arguments: "dst - bytes - kind", action: transfer, twin: true},
	{symbols: "cudaMemcpyToArray", arguments: "- - - src bytes kind", action: transfer, twin: true},
	{symbols: "cudaMemcpyFromArray", arguments: "dst - - - bytes kind", action: transfer, twin: true},
	{symbols: "cudaMemcpyArrayToArray", arguments: "- - - - - - bytes kind", action: transfer},
	{symbols: "cudaMemcpyPeer", arguments: "dst dstDevice src srcDevice bytes", action: transfer, role: trace.DeviceToDevice, twin: true},
	{symbols: "cudaMemcpy2D", arguments: "dst - src - bytes height kind", action: transfer, twin: true},
	{symbols: "cudaMemcpy2DToArray", arguments: "- - - src - bytes height kind", action: transfer, twin: true},
	{symbols: "cudaMemcpy2DFromArray", arguments: "dst - - - - bytes height kind", action: transfer, twin: true},
	{symbols: "cudaMemcpy2DArrayToArray", arguments: "- - - - - - bytes height kind", action: transfer},
	{symbols: "cudaMemcpy3D", arguments: "cudaMemcpy3DParms", action: transfer, twin: true},
	{symbols: "cudaMemcpy3DPeer", arguments: "cudaMemcpy3DPeerParms", action: transfer, twin: true},
	{symbols: "cudaMemcpy3DWithAttributesAsync", arguments: "BATCH_OP - stream", action: transfer},
	{symbols: "cudaMemPrefetchAsync_v2", arguments: prefetch13, action: transfer},
	{symbols: "cudaMemPrefetchBatchAsync", arguments: prefetchBatch, action: transfer},

	{symbols: "cudaMemset", arguments: "dst - bytes", action: transfer, role: trace.Fill, twin: true},
	{symbols: "cudaMemset2D", arguments: "dst - - bytes height", action: transfer, role: trace.Fill, twin: true},
	// The two structures go on the stack, and leave the registers to the other arguments.
	{symbols: "cudaMemset3D", arguments: "- - - - - - dst - - - bytes height depth", action: transfer, role: trace.Fill},
	{symbols: "cudaMemset3DAsync", arguments: "- stream - - - - dst - - - bytes height depth", action: transfer, role: trace.Fill},

	{symbols: "cudaMalloc cudaMallocPitch cudaMalloc3D cudaMallocManaged cudaMallocHost cudaHostAlloc cudaHostRegister", action: allocate},
	{symbols: "cudaMallocAsync", arguments: "- - stream", action: allocate},
	{symbols: "cudaMallocFromPoolAsync", arguments: "- - - stream", action: allocate},
	{symbols: "cudaFree cudaFreeHost cudaHostUnregister", action: release},
	{symbols: "cudaFreeAsync", arguments: "- stream", action: release},

	{symbols: "cudaSetDevice", arguments: "device", action: setContext},
	{symbols: "cudaDeviceSynchronize", action: syncContext},
	{symbols: "cudaStreamSynchronize", arguments: "stream", action: syncStream},
	{symbols: "cudaEventSynchronize", arguments: "event", action: syncEvent},

	// Each dim3 takes two registers.
	{symbols: "cudaLaunchKernel cudaLaunchCooperativeKernel", arguments: "- - - - - - - stream", action: launch},
	{symbols: "cudaLaunchKernelExC", arguments: "config", action: launch},
	{symbols: "cudaGraphLaunch", arguments: "graph stream", action: launchGraph},
}

var (
	runtime12Rows = rowsOf(true, runtimeTable, []family{
		{symbols: "cudaMemcpyBatchAsync", arguments: batch12, action: transfer},
		{symbols: "cudaMemcpy3DBatchAsync", arguments: batch3D12, action: transfer},
		{symbols: "cudaMemPrefetchAsync", arguments: prefetch12, action: transfer},
	})
	runtime13Rows = rowsOf(true, runtimeTable, []family{
		{symbols: "cudaMemcpyBatchAsync", arguments: batch13, action: transfer},
		{symbols: "cudaMemcpy3DBatchAsync", arguments: batch3D13, action: transfer},
		{symbols: "cudaMemPrefetchAsync", arguments: prefetch13, action: transfer},
	})
)

// sinceRuntime13 is a function that tells the two apart, also in a program that holds the runtime itself.
const sinceRuntime13 = "cudaMemPrefetchBatchAsync"
