#include "truth.h"

static void access_window(MPI_Win window, MPI_Comm comm) {
  int me, size, n = 1 + rank;
  MPI_Comm_rank(comm, &me);
  MPI_Comm_size(comm, &size);
  int target = (me + 1) % size, peer = world_rank(comm, target);

  MPI_Win_fence(0, window);
  CALL(SIZED(MPI_Put), out, n, holey, target, 0, 6 * n, MPI_INT, window);
  PUT(peer, 24 * n);
  CALL(SIZED(MPI_Get), in, 10 * n, MPI_DOUBLE, target, 1024, 10 * n, MPI_DOUBLE, window);
  GOT(peer, 80 * n);
  CALL(SIZED(MPI_Accumulate), out, 3 * n, MPI_INT, target, 2048, 3 * n, MPI_INT, MPI_SUM, window);
  PUT(peer, 12 * n);
  CALL(SIZED(MPI_Put), out, 5, MPI_INT, MPI_PROC_NULL, 0, 5, MPI_INT, window);
  CALL(SIZED(MPI_Get), slot(1), 5, MPI_INT, MPI_PROC_NULL, 0, 5, MPI_INT, window);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);

  MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window);
  CALL(SIZED(MPI_Get_accumulate), out, n, MPI_INT, slot(0), n, MPI_INT, target, 0, n, MPI_INT, MPI_SUM,
       window);
  MOVED(8 * n);
  CALL(SIZED(MPI_Get_accumulate), out, 77, MPI_INT, slot(1), 5, MPI_INT, target, 0, 5, MPI_INT, MPI_NO_OP,
       window);
  MOVED(20);
  CALL(MPI_Fetch_and_op, out, slot(2), MPI_LONG, target, 1024, MPI_SUM, window);
  MOVED(16);
  CALL(MPI_Fetch_and_op, NULL, slot(3), MPI_INT, target, 2048, MPI_NO_OP, window);
  MOVED(4);
  CALL(MPI_Compare_and_swap, out, out + 8, slot(4), MPI_INT, target, 3072, window);
  MOVED(8);
  MPI_Win_flush(target, window);

  MPI_Request requests[4];
  CALL(SIZED(MPI_Rput), out, 7 * n, MPI_SHORT, target, 0, 7 * n, MPI_SHORT, window, &requests[0]);
  PUT(peer, 14 * n);
  CALL(SIZED(MPI_Rget), slot(0), 2 * n, holey, target, 1024, 12 * n, MPI_INT, window, &requests[1]);
  GOT(peer, 48 * n);
  CALL(SIZED(MPI_Raccumulate), out, 9, MPI_INT, target, 2048, 9, MPI_INT, MPI_MAX, window, &requests[2]);
  PUT(peer, 36);
  CALL(SIZED(MPI_Rget_accumulate), out, 11, MPI_INT, slot(1), 11, MPI_INT, target, 3072, 11, MPI_INT, MPI_SUM,
       window, &requests[3]);
  MOVED(88);
  CALL(MPI_Waitall, 4, requests, MPI_STATUSES_IGNORE);
  MPI_Win_unlock(target, window);
  CALL(MPI_Barrier, comm);
}

void SIZED(one_sided)(void) {
  access_window(early_window, permuted);

  // One handle stands for windows over different groups in turn.
  const MPI_Comm comms[] = {WORLD, permuted};
  for (int i = 0; i < 2; i++) {
    void *exposed;
    MPI_Win window;
    SIZED(MPI_Win_allocate)(1 << 16, 1, MPI_INFO_NULL, comms[i], &exposed, &window);
    access_window(window, comms[i]);
    MPI_Win_free(&window);
  }
}
