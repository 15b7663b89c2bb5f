// Every family of MPI calls, on four ranks. Sizes depend on the rank, so that a mix-up of sides shows.
// The prepare_ functions run before the gate: a tracer that attaches there has not seen what they build.
#pragma once
#include <unistd.h>

#include "../tally.h"

#define HAS_LARGE_COUNTS (MPI_VERSION >= 4)
#define HAS_PERSISTENT_COLLECTIVES (MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5)

// large_counts.c compiles some files a second time, with each SIZED name as its _c form.
#ifndef SIZED
#define SIZED(name) name
typedef int Count;
typedef int Displacement;
#endif

enum {
  RANKS = 4,
  // ROOM is the count that receives offer, more than is ever sent to them.
  ROOM = 1000,
  BUFFER_BYTES = 16 << 20,
  // The test knows these tags. Its receiver fails to receive a message with the first.
  TRUNCATED_TAG = 999,
  // From here each tag belongs to one communicator, and all of those exist at once.
  LASTING_COMM_TAGS = 1000,
  // From here each tag belongs to one communicator, which is freed before the next is made.
  PASSING_COMM_TAGS = 2000,
};

extern char out[BUFFER_BYTES], in[BUFFER_BYTES];

// A buffer of its own for each of the receives that are pending at once.
static inline char *slot(int i) { return in + i * ROOM * 16; }

// Repeats a polling call until it has set the condition.
#define POLL(condition, ...) \
  do {                       \
    usleep(200);             \
    CALL(__VA_ARGS__);       \
  } while (!(condition))

// Built before the gate. The ranks of permuted are the world's 2, 0, 3 and 1; strided holds the even or
// the odd ranks; inter joins world rank 1 to the ranks 3, 2 and 0.
extern MPI_Comm permuted, strided, inter;
extern MPI_Comm cartesian, graph, distributed_graph;
// Three pairs of ints with holes between them: its size is 24 and its extent 48.
extern MPI_Datatype holey;
extern MPI_Win early_window;
extern MPI_File early_file;

void prepare_datatypes(void), datatypes(void);
void prepare_communicators(void), communicators(void);
void prepare_persistent(void), persistent(void);
void point_to_point(void), point_to_point_c(void);
void collectives(void), collectives_c(void);
void neighbourhoods(void), neighbourhoods_c(void);
void one_sided(void), one_sided_c(void);
void files(void), files_c(void);
void completions(void);
void failures(void);
