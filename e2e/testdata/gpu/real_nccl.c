// Calls a real NCCL without a communicator, which it refuses.
#include <nccl.h>

int main(void) {
  for (int i = 0; i < 3; i++) ncclAllReduce(NULL, NULL, 10, ncclFloat, ncclSum, NULL, NULL);
}
