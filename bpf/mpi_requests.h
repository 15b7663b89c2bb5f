// Reports the requests that a start, wait or test call dealt with.
#pragma once

#include "mpi_ignored.h"

#define CHUNK_BYTES 512

struct chunk_key {
  __u64 thread;
  __u64 number;
};

struct chunk {
  __u8 bytes[CHUNK_BYTES];
};

// A wait sets the requests that it completes to null, so they are copied at its entry.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 8192);
  __type(key, struct chunk_key);
  __type(value, struct chunk);
} saved_requests SEC(".maps");

struct array {
  __u64 address;
  __u64 bytes;
};

__noinline int save_chunk(struct library *library, struct array *array, __u32 number) {
  static const struct chunk blank;
  if (!library || !array) return 0;
  struct chunk_key key = {bpf_get_current_pid_tgid(), number};
  struct chunk *chunk = bpf_map_lookup_elem(&saved_requests, &key);
  if (!chunk) {
    bpf_map_update_elem(&saved_requests, &key, &blank, BPF_ANY);
    chunk = bpf_map_lookup_elem(&saved_requests, &key);
  }
  __u64 size = array->bytes - number * CHUNK_BYTES;
  barrier_var(size);
  if (size > CHUNK_BYTES) size = CHUNK_BYTES;
  if (chunk) read_user(chunk->bytes, size, array->address + number * CHUNK_BYTES);
  return 0;
}
DEFINE_LOOP(save_chunks, struct library, struct array, save_chunk)

static __always_inline __s32 request_count(const struct call *call, const struct function *function) {
  return has_argument(function, ARG_COUNT) ? argument(call, function, ARG_COUNT) : 1;
}

static __always_inline void save_requests(struct library *library, struct call *call,
                                          const struct function *function) {
  __s32 count = request_count(call, function);
  struct array array = {argument(call, function, ARG_REQUEST), count * handle_size(library)};
  if (count == 1)
    call->saved[0] = read_handle(library, array.address);
  else if (count > 1 && count <= MAX_TURNS)
    save_chunks(library, &array, (array.bytes + CHUNK_BYTES - 1) / CHUNK_BYTES);
}

// Returns 0 where the copy was lost.
static __always_inline __u64 saved_request(const struct library *library, __u32 index) {
  __u32 offset = index * handle_size(library);
  struct chunk_key key = {bpf_get_current_pid_tgid(), offset / CHUNK_BYTES};
  struct chunk *chunk = bpf_map_lookup_elem(&saved_requests, &key);
  if (!chunk) return 0;
  if (is_open_mpi(library)) return *(__u64 *)&chunk->bytes[offset & (CHUNK_BYTES - 8)];
  return *(__u32 *)&chunk->bytes[offset & (CHUNK_BYTES - 4)];
}

enum { OPEN_MPI_POINT_TO_POINT = 0, OPEN_MPI_SEND = 1, OPEN_MPI_RECEIVE = 2 };

// Reads what a persistent send or receive does, since the call that made it may not have been seen.
static __always_inline void read_definition(struct library *library, struct mpi_request *record) {
  const struct definition *at = &library->definition;
  __u64 object = object_of(library, &library->requests, record->request);
  record->head.notes = NOTE_DECODED;
  if (!at->comm || !object) return;
  __u64 comm = read_word(object + at->comm);
  __s32 kind;
  if (is_open_mpi(library)) {
    if (!uses_ob1(library) ||
        read_int(object + library->request_status - 8, UNKNOWN) != OPEN_MPI_POINT_TO_POINT)
      return;
    kind = read_int(object + at->comm - 8, 0);
  } else {
    kind = read_int(object + 8, 0) - MPICH_PERSISTENT_SEND + OPEN_MPI_SEND;
    comm = (__u32)read_int(comm, 0);
  }
  if (kind != OPEN_MPI_SEND && kind != OPEN_MPI_RECEIVE) return;
  struct comm *known = find_comm(library, &record->head, comm, false);
  if (!known) return;
  record->comm = known->object;
  record->head.notes |= kind == OPEN_MPI_SEND ? NOTE_SENDS : NOTE_RECEIVES;
  __s64 count = at->count_size == 8 ? read_word(object + at->count) : read_int(object + at->count, UNKNOWN);
  record->status.bytes = bytes_in(library, count, read_handle(library, object + at->type));
  record->status.source = neutral_rank(library, read_int(object + at->peer, 0));
  record->status.tag = read_int(object + at->tag, 0);
}

struct sweep {
  struct mpi_request record;
  __u64 requests;
  // The only request, where there is just one.
  __u64 only;
  // Where not 0, the array that says which request each status belongs to.
  __u64 indices;
  __u64 statuses;
  __u64 starting;
};

__noinline int report_request(struct library *library, struct sweep *sweep, __u32 i) {
  if (!library || !sweep) return 0;
  struct mpi_request *record = &sweep->record;
  __s32 index = sweep->indices ? read_int(sweep->indices + 4 * i, UNKNOWN) : i;
  if (index < 0) return 0;  // MPI_UNDEFINED: no request was active.
  __u64 now = sweep->requests + index * handle_size(library);
  if (sweep->starting) {
    record->request = read_handle(library, now);
    remember_start(library, record->request);
    read_definition(library, record);
  } else {
    record->request = sweep->only ?: saved_request(library, index);
    if (!record->request) count_loss(LOSS_MAP_FULL, 1);
    if (!record->request || is_done_request(library, record->request)) return 0;
    // After a failure, only the requests that were set to null are known to be complete.
    if (record->head.result && read_handle(library, now) == record->request) return 0;
    if (record->head.notes & NOTE_OWN_STATUS)
      read_status(library, sweep->statuses + i * status_size(library), &record->status);
    else
      request_status(library, record->request, &record->status);
    record->status.source = neutral_rank(library, record->status.source);
  }
  emit(record, sizeof(*record));
  return 0;
}
DEFINE_LOOP(report_requests, struct library, struct sweep, report_request)

static __always_inline void sweep_requests(struct library *library, struct call *call,
                                           const struct function *function) {
  __s32 count = request_count(call, function);
  struct sweep *sweep = BEGIN_RECORD(call, struct sweep);
  sweep->requests = argument(call, function, ARG_REQUEST);
  sweep->only = count == 1 ? call->saved[0] : 0;
  sweep->statuses = argument(call, function, ARG_STATUS);
  sweep->starting = function->shape == SHAPE_START;
  call->head.kind = RECORD_REQUEST;
  if (call->head.result) {
    if (sweep->starting) return;
  } else {
    if (has_argument(function, ARG_FLAG) && !read_int(argument(call, function, ARG_FLAG), 0)) return;
    if (!sweep->starting && sweep->statuses != status_ignore(library)) call->head.notes |= NOTE_OWN_STATUS;
    if (has_argument(function, ARG_INDEX)) {
      sweep->indices = argument(call, function, ARG_INDEX);
      count =
          has_argument(function, ARG_DONE_COUNT) ? read_int(argument(call, function, ARG_DONE_COUNT), 0) : 1;
    }
  }
  if (count > 0) report_requests(library, sweep, count);
}
