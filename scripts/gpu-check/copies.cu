// Makes copies of each common form, and prints what they moved as JSON.
#include <cstdio>
#include <cstdlib>

#define CHECK(call)                                                \
  if (cudaError_t error = call) {                                  \
    fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(error)); \
    exit(1);                                                       \
  }

constexpr size_t kSize = 1 << 20, kRounds = 10, kWidth = 100, kHeight = 30, kDepth = 4;

__device__ char symbol[512];

__global__ void touch(char *data) { data[threadIdx.x]++; }

int main() {
  char *device, *other, *pinned, *pageable = static_cast<char *>(calloc(kSize, 1));
  cudaStream_t stream, forked;
  cudaEvent_t event;
  CHECK(cudaMalloc(&device, kSize));
  CHECK(cudaMalloc(&other, kSize));
  CHECK(cudaMallocHost(&pinned, kSize));
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaStreamCreate(&forked));
  CHECK(cudaEventCreate(&event));

  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK(cudaEventRecord(event, stream));
  CHECK(cudaStreamWaitEvent(forked, event));
  CHECK(cudaMemcpyAsync(pinned, other, 7000, cudaMemcpyDeviceToHost, forked));
  CHECK(cudaEventRecord(event, forked));
  CHECK(cudaStreamWaitEvent(stream, event));
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph));

  cudaMemcpy3DParms box = {};
  box.srcPtr = make_cudaPitchedPtr(device, 256, kWidth, kHeight);
  box.dstPtr = make_cudaPitchedPtr(other, 512, kWidth, kHeight);
  box.extent = make_cudaExtent(kWidth, kHeight, kDepth);
  box.kind = cudaMemcpyDeviceToDevice;

  for (size_t round = 0; round < kRounds; round++) {
    CHECK(cudaMemcpy(device, pageable, kSize, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpyAsync(device, pinned, kSize / 2, cudaMemcpyDefault, stream));
    CHECK(cudaMemcpyToSymbol(symbol, pageable, sizeof(symbol)));
    CHECK(cudaMemcpy2D(pageable, 128, device, 256, kWidth, kHeight, cudaMemcpyDeviceToHost));
    CHECK(cudaMemcpy3DAsync(&box, stream));
    CHECK(cudaMemsetAsync(other, 0, 4096, stream));
    touch<<<1, 32, 0, stream>>>(device);
    CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaStreamSynchronize(stream));
  }
  CHECK(cudaDeviceSynchronize());
  printf(R"({"host_to_device": [%zu, %zu], "device_to_host": [%zu, %zu], )", 3 * kRounds,
         kRounds * (kSize + kSize / 2 + sizeof(symbol)), 2 * kRounds, kRounds * (kWidth * kHeight + 7000));
  printf(R"("device_to_device": [%zu, %zu], "fill": [%zu, %zu]})"
         "\n",
         kRounds, kRounds * kWidth * kHeight * kDepth, kRounds, kRounds * 4096);
}
