// A stand-in libnvidia-ml with two GPUs joined by NVLink. The first follows state.h and the second idles.
// With OLD_DRIVER it lacks the functions that came after 2017.
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "state.h"

#define GPUS 2
#define WATTS 250

static volatile struct gpu_state *states[GPUS];

static int index_of(nvmlDevice_t device) { return (uintptr_t)device.handle - 0x10000; }

static nvmlReturn_t answer(nvmlDevice_t device) {
  while (states[index_of(device)]->stalled) usleep(1000);
  return states[index_of(device)]->result;
}

static nvmlReturn_t give(nvmlDevice_t device, unsigned *out, unsigned value) {
  *out = value;
  return answer(device);
}

static nvmlReturn_t locate(int index, nvmlPciInfo_t *pci) {
  *pci = (nvmlPciInfo_t){.bus = 0x1a + index};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlInit_v2(void) {
  static struct gpu_state idle;
  states[0] = map_gpu_state();
  states[1] = &idle;
  return states[0]->result;
}

const char *nvmlErrorString(nvmlReturn_t result) {
  if (result == NVML_ERROR_GPU_IS_LOST) return "GPU is lost";
  return result == NVML_ERROR_DRIVER_NOT_LOADED ? "Driver Not Loaded" : "Unknown Error";
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) {
  *count = GPUS;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
  device->handle = (void *)(uintptr_t)(0x10000 + index);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned size) {
  snprintf(name, size, "Stand-in GPU");
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned size) {
  snprintf(uuid, size, "GPU-stand-in-%d", index_of(device));
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci) {
  return locate(index_of(device), pci);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates) {
  return give(device, &rates->gpu, 40);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
  memory->used = 5ULL << 30;
  return answer(device);
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *megahertz) {
  return give(device, megahertz, type == NVML_CLOCK_SM ? 1500 : 2600);
}

#ifdef OLD_DRIVER

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *milliwatts) {
  return give(device, milliwatts, WATTS * 1000);
}

nvmlReturn_t nvmlDeviceGetPcieThroughput(nvmlDevice_t device, nvmlPcieUtilCounter_t counter, unsigned *rate) {
  usleep(20000);
  return give(device, rate, counter == NVML_PCIE_UTIL_RX_BYTES ? 1000 : 10);
}

#define nvmlDeviceGetCurrentClocksEventReasons nvmlDeviceGetCurrentClocksThrottleReasons

#else

// PCIe 5, x16.
nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t device, unsigned *generation) {
  return give(device, generation, 5);
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t device, unsigned *lanes) {
  return give(device, lanes, 16);
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link, nvmlEnableState_t *state) {
  *state = NVML_FEATURE_ENABLED;
  return link < 2 ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t device, unsigned link, nvmlPciInfo_t *pci) {
  return locate(1 - index_of(device), pci);
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long *millijoules) {
  nvmlReturn_t result = answer(device);
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  *millijoules = WATTS * (now.tv_sec * 1000000ULL + now.tv_nsec / 1000) / 1000;
  return result;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_t *infos) {
  infos[0] = (nvmlProcessInfo_t){.pid = states[index_of(device)]->pid, .usedGpuMemory = 3ULL << 30};
  return give(device, count, infos[0].pid != 0);
}

// The second GPU counts its NVLink bytes link by link, as NVLink 5 does.
static void read_field(int gpu, nvmlFieldValue_t *field) {
  volatile struct gpu_state *state = states[gpu];
  field->nvmlReturn = NVML_SUCCESS;
  field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
  field->value.ullVal = -1;
  switch (field->fieldId) {
    case NVML_FI_DEV_PCIE_COUNT_TX_BYTES:
      field->value.uiVal = state->pcie_tx;
      return;
    case NVML_FI_DEV_PCIE_COUNT_RX_BYTES:
      field->value.uiVal = state->pcie_rx;
      state->readings++;
      return;
    case NVML_FI_DEV_POWER_INSTANT:
      field->value.uiVal = WATTS * 1000;
      return;
  }
  unsigned tx = gpu ? NVML_FI_DEV_NVLINK_COUNT_XMIT_BYTES : NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX;
  unsigned rx = gpu ? NVML_FI_DEV_NVLINK_COUNT_RCV_BYTES : NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX;
  if (field->fieldId != tx && field->fieldId != rx) field->nvmlReturn = NVML_ERROR_NOT_SUPPORTED;
  field->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
  field->value.ullVal = field->fieldId == (gpu ? rx : tx) ? states[0]->nvlink_tx_kib * (gpu ? 512 : 1) : 0;
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *fields) {
  nvmlReturn_t result = answer(device);
  for (int i = 0; i < count; i++) read_field(index_of(device), &fields[i]);
  return result;
}

#endif

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device, unsigned long long *reasons) {
  *reasons = nvmlClocksEventReasonSwPowerCap;
  return answer(device);
}
