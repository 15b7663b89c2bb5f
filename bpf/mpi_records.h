// The records that the MPI decoder sends to the tracer, and the table that drives it.
#pragma once

#include "mpi_library.h"

// What an argument can mean. A call with two sides has its sending or contributing side first.
enum meaning {
  ARG_BUFFER,
  ARG_COUNT,
  ARG_COUNTS,
  ARG_TYPE,
  ARG_TYPES,
  ARG_RECEIVE_COUNT,
  ARG_RECEIVE_COUNTS,
  ARG_RECEIVE_TYPE,
  ARG_RECEIVE_TYPES,
  ARG_PEER,
  ARG_TAG,
  ARG_SOURCE,
  ARG_RECEIVE_TAG,
  ARG_COMM,
  ARG_WINDOW,
  ARG_OP,
  ARG_STATUS,
  ARG_REQUEST,
  ARG_MESSAGE,
  ARG_FLAG,
  ARG_INDEX,
  ARG_DONE_COUNT,
  ARG_PARTITIONS,
};

enum shape {
  // Moves nothing, or count elements of type, and maybe receives.
  SHAPE_PLAIN,
  SHAPE_GATHER,
  SHAPE_SCATTER,
  SHAPE_ALLTOALL,
  SHAPE_NEIGHBOR_ALLTOALL,
  SHAPE_REDUCE_SCATTER,
  SHAPE_FILE,
  SHAPE_PROBE,
  SHAPE_START,
  SHAPE_COMPLETE,
  SHAPE_FREE_COMM,
};

enum trait {
  // Counts are MPI_Count, not int.
  TRAIT_LARGE_COUNT = 1,
  // There is no count: the call moves one element.
  TRAIT_ONE_ELEMENT = 2,
};

enum mpi_record_kind {
  // One request that a start, wait or test call dealt with.
  RECORD_REQUEST = RECORD_DETAIL,
  // A communicator or window is seen for the first time; its members follow.
  RECORD_COMM,
  RECORD_MEMBERS,
  // A call that was reported at its entry failed after all.
  RECORD_FAILURE,
};

enum mpi_note {
  NOTE_DECODED = 1,
  // The bytes of a file access are those asked for, since there is no status.
  NOTE_ASKED = 2,
  // The status is the program's own, not one taken from the request.
  NOTE_OWN_STATUS = 4,
  // The started request was read, and sends or receives.
  NOTE_SENDS = 8,
  NOTE_RECEIVES = 16,
};

// Ranks in records are the communicator's, or one of these.
enum special_rank { RANK_UNKNOWN = -1, RANK_NONE = -2, RANK_ANY = -3, RANK_ROOT = -4 };

struct mpi_call {
  struct record head;
  // The address of the communicator or window.
  __u64 comm;
  // The request that was made, or 0 where it is done already.
  __u64 request;
  // The message that a matched probe found, or that a matched receive took.
  __u64 message;
  __s64 bytes;
  __s32 peer;
  __s32 tag;
  // For a receive that has not completed, or whose status is unknown, the source and tag that were asked for.
  struct status received;
};

struct mpi_request {
  struct record head;
  __u64 request;
  // For a start, the communicator's address, and in status the bytes, peer and tag of the request.
  __u64 comm;
  struct status status;
};

struct mpi_comm {
  struct record head;
  __u64 comm;
  // Both groups of an intercommunicator agree on this pair, though not on its order.
  __u32 contexts[2];
  __s32 rank;
  __s32 size;
  // 0 for an intracommunicator.
  __s32 remote_size;
};

#define MEMBERS_PER_RECORD 8

// Members of the local group, then of the remote one: each its job in the high half and its world rank in the
// low.
struct mpi_members {
  struct record head;
  __u64 comm;
  __u32 first;
  __s64 members[MEMBERS_PER_RECORD];
};

EXPORT_TYPE(enum, family);
EXPORT_TYPE(enum, meaning);
EXPORT_TYPE(enum, shape);
EXPORT_TYPE(enum, trait);
EXPORT_TYPE(enum, mpi_record_kind);
EXPORT_TYPE(enum, mpi_note);
EXPORT_TYPE(enum, special_rank);
EXPORT_TYPE(struct, definition);
EXPORT_TYPE(struct, pool);
EXPORT_TYPE(struct, variable);
EXPORT_TYPE(struct, status);
EXPORT_TYPE(struct, mpi_call);
EXPORT_TYPE(struct, mpi_request);
EXPORT_TYPE(struct, mpi_comm);
EXPORT_TYPE(struct, mpi_members);

static __always_inline __s32 neutral_rank(const struct library *library, __s32 rank) {
  if (rank >= 0) return rank;
  if (rank == proc_null(library)) return RANK_NONE;
  if (rank == any_source(library)) return RANK_ANY;
  return rank == root_marker(library) ? RANK_ROOT : RANK_UNKNOWN;
}
