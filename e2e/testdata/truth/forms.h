// FORMS makes one collective as a blocking, a non-blocking and a persistent call.
#pragma once
#include "truth.h"

// The world rank that FORMS states as the root, and 0 for a collective without one.
static int stated_root;

// MPICH 4.0's persistent collectives hang or fail in a long mix of calls, so it gets only the one in
// persistent.c.
#if HAS_PERSISTENT_COLLECTIVES && !IS_MPICH4
#define PERSISTENT_FORM(init, bytes, ...)                \
  do {                                                   \
    MPI_Request persistent;                              \
    CALL(init, __VA_ARGS__, MPI_INFO_NULL, &persistent); \
    for (int round = 0; round < 2; round++) {            \
      CALL(MPI_Start, &persistent);                      \
      MOVED_WITH_ROOT(stated_root, bytes);               \
      CALL(MPI_Wait, &persistent, MPI_STATUS_IGNORE);    \
    }                                                    \
    MPI_Request_free(&persistent);                       \
  } while (0)
#else
#define PERSISTENT_FORM(...)
#endif

#define FORMS(blocking, immediate, bytes, ...)                   \
  do {                                                           \
    MPI_Request request;                                         \
    CALL(SIZED(blocking), __VA_ARGS__);                          \
    MOVED_WITH_ROOT(stated_root, bytes);                         \
    CALL(SIZED(immediate), __VA_ARGS__, &request);               \
    MOVED_WITH_ROOT(stated_root, bytes);                         \
    CALL(MPI_Wait, &request, MPI_STATUS_IGNORE);                 \
    PERSISTENT_FORM(SIZED(blocking##_init), bytes, __VA_ARGS__); \
  } while (0)

// What a call must not look at: a tracer that does gets a wrong size.
#define IGNORED 77, MPI_DATATYPE_NULL

// The arguments of a v or w form, one block a peer, and the bytes of all blocks.
typedef struct {
  Count counts[RANKS];
  Displacement places[RANKS];
  MPI_Datatype types[RANKS];
  long bytes;
} Blocks;

static inline void set_block(Blocks *blocks, int peer, int count, MPI_Datatype type) {
  blocks->counts[peer] = count;
  blocks->places[peer] = 1024 * peer;
  blocks->types[peer] = type;
  blocks->bytes += size_of(count, type);
}

// The type that two ranks use between them in a w form.
static inline MPI_Datatype type_between(int a, int b) {
  return (MPI_Datatype[]){MPI_SHORT, holey, MPI_DOUBLE}[(a + b + 3) % 3];
}
