//go:build ignore

// Decodes MPI calls, as the rows of probes/mpi/table.go describe them.
#include "mpi_collective.h"
#include "mpi_requests.h"
#include "mpi_standing.h"

// Fills in the side of a call that sends, contributes, or accesses a window or file.
static __always_inline void decode_sending(struct library *library, const struct call *call,
                                           const struct function *function, const struct comm *comm,
                                           struct mpi_call *record) {
  if (has_argument(function, ARG_PEER))
    record->peer = neutral_rank(library, argument(call, function, ARG_PEER));
  if (has_argument(function, ARG_TAG)) record->tag = argument(call, function, ARG_TAG);
  if (has_argument(function, ARG_PEER) && record->peer == RANK_NONE) return;
  if (!has_argument(function, ARG_TYPE) && !has_argument(function, ARG_TYPES)) return;
  if (has_argument(function, ARG_OP)) {
    __u64 op = as_handle(library, argument(call, function, ARG_OP));
    if (op == (is_open_mpi(library) ? address_of(&library->no_op) : MPICH_NO_OP)) return;
  }
  struct blocks blocks = blocks_of(library, call, function, comm, record->peer);
  record->bytes = side_bytes(library, call, function, &blocks);
  if (has_argument(function, ARG_PARTITIONS) && record->bytes > 0)
    record->bytes *= (__s32)argument(call, function, ARG_PARTITIONS);
}

// Fills in the side of a call that receives a message or a window's contents, or looks for a message.
__noinline int decode_receiving(struct library *library, const struct call *call,
                                const struct function *function, struct mpi_call *record) {
  if (!library || !call || !function || !record) return 0;
  struct status *received = &record->received;
  struct blocks all = {.receiving = true, .count = 1};
  if (has_argument(function, ARG_WINDOW)) {
    received->bytes = record->peer == RANK_NONE ? 0 : side_bytes(library, call, function, &all);
    return 0;
  }
  struct wanted wanted = {.source = any_source(library), .tag = ANY_TAG};
  if (has_argument(function, ARG_SOURCE)) {
    wanted.source = argument(call, function, ARG_SOURCE);
    wanted.tag = argument(call, function, ARG_RECEIVE_TAG);
  }
  received->bytes = UNKNOWN;
  if (has_argument(function, ARG_STATUS) && wanted.source != proc_null(library)) {
    __u64 status = argument(call, function, ARG_STATUS);
    if (status != status_ignore(library)) {
      read_status(library, status, received);
    } else if (function->shape != SHAPE_PROBE) {
      wanted.capacity = side_bytes(library, call, function, &all);
      receive_status(library, call, function, &wanted, received);
    }
  }
  if (received->bytes == UNKNOWN) *received = (struct status){UNKNOWN, wanted.source, wanted.tag};
  received->source = neutral_rank(library, received->source);
  return 0;
}

static __always_inline void decode_file_status(const struct library *library, const struct call *call,
                                               const struct function *function, struct mpi_call *record) {
  __u64 status = argument(call, function, ARG_STATUS);
  if (!has_argument(function, ARG_STATUS) || status == status_ignore(library)) {
    record->head.notes |= NOTE_ASKED;
    return;
  }
  read_status(library, status, &record->received);
  record->bytes = record->received.bytes;
}

// Decodes a call that succeeded. The handles of one that failed may point anywhere.
static __always_inline void decode_transfer(struct library *library, const struct call *call,
                                            const struct function *function, struct mpi_call *record) {
  if (has_argument(function, ARG_FLAG) && !read_int(argument(call, function, ARG_FLAG), 0)) return;
  bool window = has_argument(function, ARG_WINDOW);
  struct comm *comm = NULL;
  if (window || has_argument(function, ARG_COMM))
    comm =
        find_comm(library, &record->head, argument(call, function, window ? ARG_WINDOW : ARG_COMM), window);
  if (comm) record->comm = comm->object;

  decode_sending(library, call, function, comm, record);
  if (function->shape == SHAPE_FILE)
    decode_file_status(library, call, function, record);
  else if (function->shape == SHAPE_PROBE ||
           (function->shape == SHAPE_PLAIN && has_argument(function, ARG_RECEIVE_TYPE)))
    decode_receiving(library, call, function, record);

  if (has_argument(function, ARG_REQUEST)) {
    __u64 request = read_handle(library, argument(call, function, ARG_REQUEST));
    record->request = is_done_request(library, request) ? 0 : request;
  }
  if (has_argument(function, ARG_MESSAGE))
    record->message = function->shape == SHAPE_PROBE
                          ? read_handle(library, argument(call, function, ARG_MESSAGE))
                          : call->saved[0];
}

// Finds the calling process's library, and notes whether several threads use it.
static __always_inline struct library *decodable_library(struct call *call) {
  struct library *library = bpf_map_lookup_elem(&libraries, &call->head.process);
  if (!library || library->family == FAMILY_UNDECODABLE) return NULL;
  if (!library->thread) library->thread = call->head.thread;
  if (library->thread != call->head.thread && !library->threaded) library->threaded = true;
  return library;
}

// The library is NULL where it cannot be decoded.
__noinline int report_call(struct library *library, struct call *call, const struct function *function) {
  if (!call || !function) return 0;
  struct mpi_call *record = BEGIN_RECORD(call, struct mpi_call);
  record->peer = record->tag = RANK_NONE;
  if (library) {
    record->head.notes = NOTE_DECODED;
    if (function->shape == SHAPE_FREE_COMM)
      forget_comm(library, read_handle(library, call->args[0]));
    else if (function->shape < SHAPE_START && !record->head.result)
      decode_transfer(library, call, function, record);
  }
  if (function->shape != SHAPE_FREE_COMM) emit(record, sizeof(*record));
  return 0;
}

static __always_inline void decode_entry(struct call *call, const struct function *function) {
  bool to_nobody =
      call->flags & PROBE_SKIPS_NULL && (__s32)argument(call, function, ARG_PEER) == OPEN_MPI_PROC_NULL;
  bool exchanges = has_argument(function, ARG_PEER) && has_argument(function, ARG_SOURCE);
  if (call->announced && !to_nobody && !exchanges && function->shape != SHAPE_COMPLETE &&
      !has_argument(function, ARG_MESSAGE))
    return;
  struct library *library = decodable_library(call);
  if (!library) return;
  call->announced = true;
  if (function->shape == SHAPE_COMPLETE) {
    save_requests(library, call, function);
  } else if (has_argument(function, ARG_MESSAGE)) {
    call->saved[0] = read_handle(library, argument(call, function, ARG_MESSAGE));
  } else if (exchanges && !is_open_mpi(library)) {
    remember_free_requests(library, call);
  } else if (to_nobody) {
    // Only if it fails will this call reach an exit probe.
    call->flags |= PROBE_REPORTED;
    if (!missed_window(call)) report_call(library, call, function);
  }
}

static __always_inline void decode_exit(struct call *call, const struct function *function) {
  if (call->flags & PROBE_REPORTED) {
    if (call->head.result) emit_head(call, RECORD_FAILURE);
    return;
  }
  struct library *library = decodable_library(call);
  report_call(library, call, function);
  if (library && (function->shape == SHAPE_START || function->shape == SHAPE_COMPLETE))
    sweep_requests(library, call, function);
}
