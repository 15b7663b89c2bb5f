// How a C or C++ test program states what it does, in the format that truth_test.go reads.
#pragma once
#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WORLD MPI_COMM_WORLD

#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION < 50000000
#define IS_MPICH4 1
#else
#define IS_MPICH4 0
#endif

// The caller's world rank, the world's size, and the caller's neighbours in a ring.
extern int rank, ranks, next, previous;

// Opens the file truth.RANK in the working folder. Call it after MPI_Init.
void tally_begin(void);
// Makes the file waiting.RANK, and returns once the file "go" exists.
void wait_at_gate(void);
void tally_call(const char *op, const char *caller, int result, int must_fail);
void tally_move(const char *role, int peer, int tag, long bytes, const char *file, int line);

// CALL makes a call that must succeed, and FAILS one that must return an error.
#define CALL(op, ...) CALL_EXPANDED(0, op, __VA_ARGS__)
#define FAILS(op, ...) CALL_EXPANDED(1, op, __VA_ARGS__)
#define CALL_EXPANDED(must_fail, op, ...) tally_call(#op, __func__, op(__VA_ARGS__), must_fail)

// Each states a transfer that the thread's last call began. Peers are world ranks.
#define SENT(peer, tag, bytes) tally_move("send", peer, tag, bytes, __FILE__, __LINE__)
#define RECEIVED(peer, tag, bytes) tally_move("receive", peer, tag, bytes, __FILE__, __LINE__)
#define PUT(peer, bytes) tally_move("put", peer, 0, bytes, __FILE__, __LINE__)
#define GOT(peer, bytes) tally_move("get", peer, 0, bytes, __FILE__, __LINE__)
#define MOVED(bytes) MOVED_WITH_ROOT(0, bytes)
#define MOVED_WITH_ROOT(root, bytes) tally_move("other", root, 0, bytes, __FILE__, __LINE__)

long size_of(long count, MPI_Datatype type);
// The world rank of a member of comm, or of its remote group.
int world_rank(MPI_Comm comm, int member);

#ifdef __cplusplus
}
#endif
