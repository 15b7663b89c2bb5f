// C++ threads that communicate at once, and requests that one thread begins and another completes.
#include <thread>
#include <vector>

#include "tally.h"

namespace solver {

class Worker {
 public:
  explicit Worker(int id) : id_(id) { MPI_Comm_dup(WORLD, &comm_); }

  void exchange() {
    for (int round = 0; round < kRounds; round++) {
      MPI_Request request;
      CALL(MPI_Isend, out_, count(rank, round), MPI_INT, next, id_, WORLD, &request);
      SENT(next, id_, 4 * count(rank, round));
      CALL(MPI_Recv, in_, kRoom, MPI_INT, MPI_ANY_SOURCE, id_, WORLD, MPI_STATUS_IGNORE);
      RECEIVED(previous, id_, 4 * count(previous, round));
      CALL(MPI_Wait, &request, MPI_STATUS_IGNORE);

      MPI_Status status;
      CALL(MPI_Sendrecv, out_, count(rank, round), MPI_INT, next, 5, in_, kRoom, MPI_INT, MPI_ANY_SOURCE, 5,
           comm_, &status);
      SENT(next, 5, 4 * count(rank, round));
      RECEIVED(previous, 5, 4 * count(previous, round));
    }
    CALL(MPI_Allreduce, out_, in_, 1 + id_, MPI_INT, MPI_SUM, comm_);
    MOVED(4 * (1 + id_));
    CALL(MPI_Irecv, in_, kRoom, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm_, &left_pending_);
    RECEIVED(previous, 10 + id_, 4 * count(previous, 0));
  }

  void finish() {
    CALL(MPI_Send, out_, count(rank, 0), MPI_INT, next, 10 + id_, comm_);
    SENT(next, 10 + id_, 4 * count(rank, 0));
    MPI_Status status;
    CALL(MPI_Wait, &left_pending_, &status);
  }

 private:
  static constexpr int kRounds = 20, kRoom = 200;

  int count(int sender, int round) const { return 1 + sender + 30 * id_ + round; }

  int id_, out_[kRoom] = {}, in_[kRoom];
  MPI_Comm comm_;
  MPI_Request left_pending_;
};

}  // namespace solver

int main(int argc, char **argv) {
  int provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  if (provided != MPI_THREAD_MULTIPLE) MPI_Abort(WORLD, 2);
  tally_begin();
  solver::Worker workers[] = {solver::Worker(0), solver::Worker(1), solver::Worker(2)};

  // The first thread is older than a tracer that attaches at the gate, and the others are younger.
  std::thread([&] {
    wait_at_gate();
    std::vector<std::thread> threads;
    for (int i : {1, 2}) threads.emplace_back(&solver::Worker::exchange, &workers[i]);
    workers[0].exchange();
    for (auto &thread : threads) thread.join();
  }).join();

  for (auto &worker : workers) worker.finish();
  MPI_Finalize();
}
