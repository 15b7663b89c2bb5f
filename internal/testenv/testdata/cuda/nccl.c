// The part of the stand-in libnccl that keeps communicators, laid out as NCCL 2.18 and later do.
#include <cuda.h>
#include <nccl.h>
#include <stdlib.h>
#include <string.h>

#include "standin.h"

struct ncclComm {
  char before[0x23450];
  uint64_t hash;
  int rank, size, device;
};

ncclResult_t ncclGetVersion(int *version) { return *version = STANDIN_VERSION, ncclSuccess; }
ncclResult_t ncclCommUserRank(const ncclComm_t comm, int *rank) { return *rank = comm->rank, ncclSuccess; }
ncclResult_t ncclCommCount(const ncclComm_t comm, int *size) { return *size = comm->size, ncclSuccess; }
ncclResult_t ncclCommCuDevice(const ncclComm_t comm, int *device) {
  return *device = comm->device, ncclSuccess;
}

// Rank r is on GPU r + 1, so that no test can take one for the other.
static ncclResult_t make(ncclComm_t *out, uint64_t hash, int rank, int size) {
  *out = malloc(sizeof(**out));
  **out = (struct ncclComm){.hash = STANDIN_VERSION >= 21800 ? hash : rank, rank, size, rank + 1};
  return standin_result();
}

static uint64_t hash_of(const ncclUniqueId *id) {
  uint64_t hash;
  memcpy(&hash, id, sizeof(hash));
  return hash;
}

ncclResult_t ncclCommInitRank(ncclComm_t *out, int size, ncclUniqueId id, int rank) {
  return make(out, hash_of(&id), rank, size);
}
ncclResult_t ncclCommInitRankConfig(ncclComm_t *out, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t *config) {
  return make(out, hash_of(&id), rank, size);
}
ncclResult_t ncclCommInitRankScalable(ncclComm_t *out, int size, int rank, int count, ncclUniqueId *ids,
                                      ncclConfig_t *config) {
  return make(out, hash_of(ids), rank, size);
}
// Every rank has to give the same colour, and its new rank as the key.
ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t *out, ncclConfig_t *config) {
  return make(out, comm->hash + 1 + color, key, comm->size);
}
ncclResult_t ncclCommShrink(ncclComm_t comm, int *excluded, int count, ncclComm_t *out, ncclConfig_t *config,
                            int flags) {
  return make(out, comm->hash + 100, comm->rank, comm->size - count);
}
ncclResult_t ncclCommGrow(ncclComm_t comm, int size, const ncclUniqueId *id, int rank, ncclComm_t *out,
                          ncclConfig_t *config) {
  return make(out, comm->hash + 200, comm->rank, size);
}

// On one rank, the real library also turns a collective into a copy.
ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
  if (comm && comm->size == 1) cuMemcpyDtoDAsync((CUdeviceptr)to, (CUdeviceptr)from, 4 * count, stream);
  return standin_result();
}
