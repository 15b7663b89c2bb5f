// Calls every traced function of NCCL, as one of two ranks. With an argument, it waits to be attached to.
#include <cuda.h>
#include <nccl.h>
#include <stdlib.h>

#include "expect.h"

static int rank;

// The stand-in puts rank r on GPU r + 1.
#define NCCL(event, function, ...) (printf(#function " " event "\n", rank + 1), function(__VA_ARGS__))
#define BOTH_FORMS(event, function, ...) \
  (NCCL(event, function, __VA_ARGS__), NCCL(event, function##Config, __VA_ARGS__, NULL))
#define ON_STREAM " gpu=%d stream=80"

static void collectives(ncclComm_t comm) {
  BOTH_FORMS("collective 40" ON_STREAM " async", ncclAllReduce, NULL, NULL, 10, ncclFloat, ncclMax, comm,
             STREAM);
  BOTH_FORMS("collective 80" ON_STREAM " peer=1 async", ncclReduce, NULL, NULL, 10, ncclDouble, ncclMax, 1,
             comm, STREAM);
  BOTH_FORMS("collective 20" ON_STREAM " peer=1 async", ncclBroadcast, NULL, NULL, 10, ncclHalf, 1, comm,
             STREAM);
  BOTH_FORMS("collective 20" ON_STREAM " async", ncclAllGather, NULL, NULL, 10, ncclInt8, comm, STREAM);
  BOTH_FORMS("collective 160" ON_STREAM " async", ncclReduceScatter, NULL, NULL, 10, ncclInt64, ncclMax, comm,
             STREAM);
  BOTH_FORMS("collective 80" ON_STREAM " async", ncclAlltoAll, NULL, NULL, 10, ncclUint32, comm, STREAM);
  BOTH_FORMS("collective 40" ON_STREAM " peer=1 async", ncclGather, NULL, NULL, 10, ncclBfloat16, 1, comm,
             STREAM);
  BOTH_FORMS("collective 20" ON_STREAM " peer=0 async", ncclScatter, NULL, NULL, 10, ncclFloat8e5m2, 0, comm,
             STREAM);
  NCCL("collective 80" ON_STREAM " peer=1 async", ncclBcast, NULL, 10, ncclUint64, 1, comm, STREAM);
  NCCL("put 10" ON_STREAM " peer=1 async", ncclPutSignal, NULL, 10, ncclUint8, 1, NULL, 96, 97, 98, 99, comm,
       STREAM);
  NCCL("gpu=%d stream=80 peer=1", ncclSignal, 1, 97, 98, 99, comm, STREAM);
  NCCL("gpu=%d stream=80", ncclWaitSignal, 99, NULL, comm, STREAM);
  standin_next_result = ncclInProgress;
  NCCL("collective 40" ON_STREAM " async", ncclAllReduce, NULL, NULL, 10, ncclInt32, ncclSum, comm, STREAM);
}

static void exchange(ncclComm_t comm, int peer, int bytes) {
  CALL("", ncclGroupStart), CALL("", ncclGroupStart);
  NCCL("gpu=%d stream=80", ncclSend, NULL, bytes, ncclInt8, peer, comm, STREAM);
  CALL("", ncclGroupEnd);
  NCCL("gpu=%d stream=80", ncclRecv, NULL, bytes, ncclInt8, peer, comm, STREAM);
}

static void exchanged(int bytes, const char *within) {
  printf("ncclSend send %d" ON_STREAM " peer=%d within=%s part async\n", bytes, rank + 1, 1 - rank, within);
  printf("ncclRecv receive %d" ON_STREAM " peer=%d within=%s part async\n", bytes, rank + 1, 1 - rank,
         within);
}

static void graph(ncclComm_t comm) {
  CUgraph captured;
  CUgraphExec executable;
  CALL("gpu=? stream=80", cuStreamBeginCapture, STREAM, CU_STREAM_CAPTURE_MODE_GLOBAL);
  exchange(comm, 1 - rank, 300), CALL("", ncclGroupEnd);
  NCCL("gpu=%d stream=80", ncclAllReduce, NULL, NULL, 100, ncclFloat, ncclSum, comm, STREAM);
  CALL("gpu=? stream=80", cuStreamEndCapture, STREAM, &captured);
  CALL("", cuGraphInstantiateWithFlags, &executable, captured, 0);
  for (int replay = 0; replay < 2; replay++) {
    CALL("gpu=? stream=80", cuGraphLaunch, executable, STREAM);
    exchanged(300, "cuGraphLaunch");
    printf("ncclAllReduce collective 400" ON_STREAM " within=cuGraphLaunch part async\n", rank + 1);
  }
}

// The real library's initialisation also returns only once all members have called it.
static void meet(const char *step) {
  char name[64];
  sprintf(name, "%s%d", step, rank), fclose(fopen(name, "w"));
  for (sprintf(name, "%s%d", step, 1 - rank); access(name, F_OK);) usleep(1000);
}

static void other_communicators(ncclComm_t world) {
  ncclComm_t reversed, made;
  CALL("", ncclCommSplit, world, 0, 1 - rank, &reversed, NULL);
  meet("split");
  printf("ncclBroadcast collective 10" ON_STREAM " peer=1 async\n", 2 - rank);
  ncclBroadcast(NULL, NULL, 10, ncclInt8, 0, reversed, STREAM);
  CALL("", ncclCommInitRankConfig, &made, 2, (ncclUniqueId){"second"}, rank, NULL);
  CALL("", ncclCommInitRankScalable, &made, 3, rank, 1, &(ncclUniqueId){"third"}, NULL);
  CALL("", ncclCommShrink, made, &(int){2}, 1, &made, NULL, 0);
  CALL("", ncclCommGrow, made, 5, NULL, rank, &made, NULL);
  CALL("", ncclCommInitAll, &made, 1, NULL);
  CALL("", ncclCommAbort, made);

  CALL("", ncclCommInitRank, &made, 1, (ncclUniqueId){{rank + 1}}, 0);
  PART("cuMemcpyDtoDAsync device_to_device 40 gpu=? from=? stream=80 within=ncclAllReduce async");
  PART("ncclAllReduce collective 40 gpu=1 stream=80 async");
  ncclAllReduce(NULL, NULL, 10, ncclFloat, ncclSum, made, STREAM);
  CALL("", ncclCommDestroy, made);
}

int main(int argc, char **argv) {
  ncclComm_t world;
  rank = atoi(getenv("TEST_RANK"));
  CALL("", ncclCommInitRank, &world, 2, (ncclUniqueId){"world"}, rank);
  meet("made");
  if (argc > 1) {
    await_attach();
    NCCL("collective 40" ON_STREAM " async", ncclAllReduce, NULL, NULL, 10, ncclFloat, ncclSum, world,
         STREAM);
    meet("seen");
  }
  collectives(world);
  exchange(world, 1 - rank, 100), CALL("", ncclGroupEnd), exchanged(100, "ncclGroupEnd");
  exchange(world, 1 - rank, 200), CALL("", ncclGroupSimulateEnd, NULL);
  graph(world);
  if (argc == 1) other_communicators(world);

  meet("done");
  exchange(world, 1 - rank, 500);
  standin_next_result = ncclInternalError, CALL("failed", ncclGroupEnd);
  printf("ncclSend send 0" ON_STREAM " peer=? within=ncclGroupEnd part failed async\n", rank + 1);
  printf("ncclRecv receive 0" ON_STREAM " peer=? within=ncclGroupEnd part failed async\n", rank + 1);
  standin_next_result = ncclInvalidArgument;
  CALL("collective 0 gpu=? stream=80 failed", ncclAllReduce, NULL, NULL, 10, ncclFloat, ncclSum, NULL,
       STREAM);
}
