// What the stand-ins for libcuda, libcudart and libnccl share with the programs that call them.
#pragma once

// The next call into a stand-in returns this.
__attribute__((weak)) int standin_next_result;

static inline int standin_result(void) {
  int result = standin_next_result;
  if (result) standin_next_result = 0;
  return result;
}
