// Switches between two GPUs far faster than any budget allows, and copies rarely. A copy's size gives its
// GPU.
#include <cuda.h>
#include <time.h>

#include "expect.h"

__attribute__((noipa)) void on_gpu_1(CUcontext context, int copies) {
  cuCtxSetCurrent(context);
  if (copies) cuMemcpyHtoA(NULL, 0, &copies, 1);
}

int main(void) {
  CUcontext one, two;
  cuDevicePrimaryCtxRetain(&one, 1), cuDevicePrimaryCtxRetain(&two, 2);
  for (int copy = 0; copy < 100; copy++) {
    for (clock_t until = clock() + CLOCKS_PER_SEC / 200; clock() < until;)
      on_gpu_1(one, 0), cuCtxSetCurrent(two);
    cuMemcpyHtoA(NULL, 0, &copy, 2);
    on_gpu_1(one, 1);
  }
}
