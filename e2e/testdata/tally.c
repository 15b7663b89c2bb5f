#define _GNU_SOURCE 1
#include "tally.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int rank, ranks, next, previous;

static FILE *truth;
static __thread const char *last_op;

static FILE *create(const char *stem) {
  char name[32];
  snprintf(name, sizeof name, "%s.%d", stem, rank);
  FILE *file = fopen(name, "w");
  if (!file) MPI_Abort(WORLD, 1);
  return file;
}

void tally_begin(void) {
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &ranks);
  next = (rank + 1) % ranks;
  previous = (rank + ranks - 1) % ranks;
  truth = create("truth");
  setlinebuf(truth);
}

void wait_at_gate(void) {
  fputs("gate\n", truth);
  fclose(create("waiting"));
  while (access("go", F_OK) != 0) usleep(5000);
}

void tally_call(const char *op, const char *caller, int result, int must_fail) {
  if ((result != MPI_SUCCESS) != must_fail) {
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(result, text, &result);
    fprintf(stderr, "rank %d, in %s: %s after %s: %s\n", rank, caller, op, last_op, text);
    MPI_Abort(WORLD, 1);
  }
  last_op = op;
  fprintf(truth, "call %s %d %s\n", op, must_fail, caller);
}

void tally_move(const char *role, int peer, int tag, long bytes, const char *file, int line) {
  fprintf(truth, "%s %s %d %d %ld %s:%d\n", role, last_op, peer, tag, bytes, basename(file), line);
}

long size_of(long count, MPI_Datatype type) {
  MPI_Count size;
  MPI_Type_size_x(type, &size);
  return count * size;
}

int world_rank(MPI_Comm comm, int member) {
  int inter, translated;
  MPI_Group group, world;
  MPI_Comm_test_inter(comm, &inter);
  (inter ? MPI_Comm_remote_group : MPI_Comm_group)(comm, &group);
  MPI_Comm_group(WORLD, &world);
  MPI_Group_translate_ranks(group, 1, &member, world, &translated);
  MPI_Group_free(&group);
  MPI_Group_free(&world);
  return translated;
}

#if IS_MPICH4
// MPICH 4 polls UCX and never yields, so with more ranks than cores every exchange would take a time slice.
extern unsigned yielding_progress(void *worker) __asm__("ucp_worker_progress");
unsigned yielding_progress(void *worker) {
  typedef unsigned (*Progress)(void *);
  static __thread Progress progress;
  if (!progress) progress = (Progress)dlsym(RTLD_NEXT, "ucp_worker_progress");
  sched_yield();
  return progress(worker);
}
#endif
