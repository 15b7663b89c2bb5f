// Calls NVIDIA's own libraries, which refuse every copy where there is no GPU.
#include <cuda.h>
#include <cuda_runtime_api.h>

int main(void) {
  char host[8];
  dim3 shape = {1, 1, 1};
  // The runtime reaches the driver the same way, by the addresses that it hands out.
  __typeof__(cuMemcpyDtoH) *download;
  if (cuGetProcAddress("cuMemcpyDtoH", (void **)&download, CUDA_VERSION, 0, NULL)) return 1;
  for (int i = 0; i < 20; i++) {
    cudaMemcpy(NULL, host, sizeof(host), cudaMemcpyHostToDevice);
    cudaLaunchKernel(NULL, shape, shape, NULL, 0, NULL);
    cuMemcpyHtoDAsync(0, host, sizeof(host), NULL);
    download(host, 0, sizeof(host));
  }
}
