// Finds the status that a program asked not to be given (MPI_STATUS_IGNORE). The library still wrote
// it into its own request, which it has just put on a free list, where it lies untouched until the
// next call. With several threads the next call may have come already, so then it stays unknown.
#pragma once

#include "mpi_comm.h"

#define MPICH_PERSISTENT_SEND 3
#define MPICH_PERSISTENT_RECEIVE 4
#define OPEN_MPI_COMPONENT_NAME 84
#define OB1 ('o' | 'b' << 8 | '1' << 16)

// MPICH: the request that each persistent receive was last started as. A wait drops the link between them.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 32768);
  __type(key, struct comm_key);
  __type(value, __u64);
} started SEC(".maps");

// Whether Open MPI sends through its own point-to-point layer, not UCX's or libfabric's.
static __always_inline bool uses_ob1(struct library *library) {
  if (!library->pml) library->pml = read_int(address_of(&library->selected_pml) + OPEN_MPI_COMPONENT_NAME, 0);
  return library->pml == OB1;
}

static __always_inline bool is_free(__u64 mpich_request) { return read_int(mpich_request + 4, 1) == 0; }

static __always_inline void remember_start(const struct library *library, __u64 handle) {
  if (is_open_mpi(library) || !library->request_started) return;
  __u64 object = mpich_object(&library->requests, handle);
  if (read_int(object + 8, 0) != MPICH_PERSISTENT_RECEIVE) return;
  struct comm_key key = {library->instance, handle};
  __u64 actual = read_word(object + library->request_started);
  bpf_map_update_elem(&started, &key, &actual, BPF_ANY);
}

// Reads the status of a request that a wait or test has just completed.
__noinline int request_status(const struct library *library, __u64 handle, struct status *status) {
  if (!library || !status) return 0;
  status->bytes = UNKNOWN;
  if (library->threaded || !library->request_status) return 0;
  __u64 object = object_of(library, &library->requests, handle);
  if (!is_open_mpi(library) && !is_free(object)) {
    struct comm_key key = {library->instance, handle};
    __u64 *actual = bpf_map_lookup_elem(&started, &key);
    if (!actual || read_int(object + 8, 0) != MPICH_PERSISTENT_RECEIVE || !is_free(*actual)) return 0;
    object = *actual;
  }
  return read_status(library, object + library->request_status, status);
}

// What a blocking receive asked for, by the library's own constants.
struct wanted {
  __s64 capacity;
  __s32 source, tag;
};

// Reads a freed request's status, and keeps it only if it could be the answer to what was asked.
__noinline bool plausible_status(const struct library *library, __u64 request, const struct wanted *wanted,
                                 struct status *status) {
  if (!library || !wanted || !status) return false;
  read_status(library, request + library->request_status, status);
  if (status->bytes >= 0 && status->bytes <= wanted->capacity && status->source >= 0 && status->tag >= 0 &&
      (wanted->source == any_source(library) || wanted->source == status->source) &&
      (wanted->tag == ANY_TAG || wanted->tag == status->tag))
    return true;
  status->bytes = UNKNOWN;
  return false;
}

// MPICH's MPI_Sendrecv needs to know the first two free requests as they were at its entry.
static __always_inline void remember_free_requests(const struct library *library, struct call *call) {
  call->saved[0] = read_word(library->requests.allocator);
  call->saved[1] = read_word(call->saved[0] + 8);
}

// MPI_Sendrecv frees its receive and then its send, if that needed a request at all. So the receive
// is first or second on the free list, and the other one holds some older status.
static __always_inline void mpich_sendrecv_status(const struct library *library, const struct call *call,
                                                  const struct wanted *wanted, struct status *status) {
  __u64 first = read_word(library->requests.allocator), second = read_word(first + 8);
  __u64 was_first = call->saved[0], was_second = call->saved[1];
  struct status other = {};
  bool first_fits = plausible_status(library, first, wanted, status);
  if (!plausible_status(library, second, wanted, &other)) return;
  // A receive from one source takes the first free request or none, and the send takes the next.
  bool ordered = was_second && wanted->source != any_source(library);
  if (!first_fits || (ordered && first == was_second && second == was_first))
    *status = other;
  else if (ordered && first != was_second && (first != was_first || second == was_second))
    return;
  else if (status->bytes != other.bytes || status->source != other.source || status->tag != other.tag)
    status->bytes = UNKNOWN;
}

// Reads the status of the blocking receive that is returning.
__noinline int receive_status(struct library *library, const struct call *call,
                              const struct function *function, const struct wanted *wanted,
                              struct status *status) {
  if (!library || !call || !function || !wanted || !status) return 0;
  status->bytes = UNKNOWN;
  if (library->threaded || !library->request_status) return 0;
  bool also_sends = has_argument(function, ARG_PEER);
  __u64 request = 0;
  if (!is_open_mpi(library)) {
    if (also_sends) {
      mpich_sendrecv_status(library, call, wanted, status);
      return 0;
    }
    request = read_word(library->requests.allocator);
  } else {
    if (!uses_ob1(library)) return 0;  // The other layers keep a blocking call's request on the stack.
    if (!also_sends && !has_argument(function, ARG_MESSAGE)) {
      // MPI_Recv keeps one request for itself, except under MPI_THREAD_MULTIPLE.
      if (!read_user(&request, sizeof(request), address_of(&library->cached_receive))) return 0;
    }
    if (!request) request = read_word(address_of(&library->free_receives) + 24);
  }
  plausible_status(library, request, wanted, status);
  return 0;
}
