// What the stand-in GPU is doing. Tests and their jobs change it through the file that STANDIN_GPU_STATE
// names.
#pragma once

#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

struct gpu_state {
  uint64_t pcie_tx, pcie_rx, nvlink_tx_kib;
  // The process on the GPU, or 0.
  uint64_t pid;
  // What every reading returns.
  uint64_t result;
  // Readings block while this is set.
  uint64_t stalled;
  // Counts the readings of the PCIe counters, for a job that paces itself by them.
  uint64_t readings;
};

static inline volatile struct gpu_state *map_gpu_state(void) {
  int file = open(getenv("STANDIN_GPU_STATE"), O_RDWR | O_CLOEXEC);
  void *state = mmap(NULL, sizeof(struct gpu_state), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (state == MAP_FAILED) abort();
  return state;
}
