// Small MPI programs, each with a fault that dmbpf should name. Rank 1 is always the one to blame.
// Usage: faults NAME [healthy]
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum { STEPS = 20, WORK_MS = 10, DELAY_MS = 20, CULPRIT = 1 };

static int rank, size, faulty;
static double number;

// Sleep stands in for work, so that more ranks than cores keep their pace.
static void work(int ms) { usleep(1000 * ms); }

static void uneven_work(void) { work(WORK_MS + (faulty && rank == CULPRIT ? DELAY_MS : 0)); }

static void work_and_tell(int step) {
  work(WORK_MS);
  if (step == STEPS - 1) dprintf(STDOUT_FILENO, "rank %d is in its last step\n", rank);
}

static void burn(int ms) {
  for (clock_t end = clock() + ms * (CLOCKS_PER_SEC / 1000); clock() < end;) continue;
}

static void sum(void) { MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); }
static void send_to(int peer) { MPI_Send(&number, 1, MPI_DOUBLE, peer % size, 0, MPI_COMM_WORLD); }
static void receive_from(int peer) {
  MPI_Recv(&number, 1, MPI_DOUBLE, (peer + size) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

// Each rank waits only for the one before it, and the culprit is the first.
static void chain(void) {
  for (int step = 0; step < STEPS; step++) {
    uneven_work();
    if (rank != CULPRIT) receive_from(rank - 1);
    if ((rank + 1) % size != CULPRIT) send_to(rank + 1);
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

static void late_sender(void) {
  for (int step = 0; step < STEPS; step++) {
    MPI_Request requests[2];
    double in;
    MPI_Irecv(&in, 1, MPI_DOUBLE, (rank + size - 1) % size, 0, MPI_COMM_WORLD, &requests[0]);
    uneven_work();
    MPI_Isend(&number, 1, MPI_DOUBLE, (rank + 1) % size, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Status statuses[2];
    MPI_Waitall(2, requests, statuses);
  }
}

static void late_to_collective(void) {
  for (int step = 0; step < STEPS; step++) {
    uneven_work();
    sum();
  }
}

// Each rank takes one of the allowed CPUs, and the culprit shares its own with a process that spins.
static void hog(void) {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  for (int cpu = 0, place = 0, count = CPU_COUNT(&cpus); cpu < CPU_SETSIZE; cpu++)
    if (CPU_ISSET(cpu, &cpus) && place++ != rank % count) CPU_CLR(cpu, &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);
  if (faulty && rank == CULPRIT && fork() == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    burn(4 * STEPS * DELAY_MS);
    _exit(0);
  }
  for (int step = 0; step < 2 * STEPS; step++) {
    burn(DELAY_MS);
    sum();
  }
}

static void skipped_collective(void) {
  for (int step = 0; step < STEPS; step++) {
    work_and_tell(step);
    if (!faulty || rank != CULPRIT || step != STEPS / 2) sum();
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

// In the last step of a faulty run nobody sends first.
static void deadlock(void) {
  for (int step = 0; step < STEPS; step++) {
    int first = rank == 0 && (!faulty || step < STEPS - 1);
    work_and_tell(step);
    if (first) send_to(rank + 1);
    receive_from(rank - 1);
    if (!first) send_to(rank + 1);
  }
}

static void phase(void) {
  for (int step = 0; step < 5 * STEPS; step++) {
    work(faulty && step >= 4 * STEPS ? 4 * WORK_MS : WORK_MS);
    sum();
  }
}

static void spin(double microseconds) {
  for (double end = MPI_Wtime() + 1e-6 * microseconds; MPI_Wtime() < end;) continue;
}

// Its steps are so short that dmbpf only samples them.
static void hot(void) {
  for (int step = 0; step < 80000; step++) {
    spin(faulty && rank == CULPRIT ? 25 : 10);
    sum();
  }
}

// It has no fault: every rank computes for seconds without a call.
static void long_computation(void) {
  sum();
  burn(3000);
  sum();
}

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    void (*run)(void);
  } programs[] = {
      {"chain", chain},
      {"sender", late_sender},
      {"collective", late_to_collective},
      {"hog", hog},
      {"hot", hot},
      {"deadlock", deadlock},
      {"phase", phase},
      {"skip", skipped_collective},
      {"compute", long_computation},
  };
  for (size_t i = 0; argc > 1 && i < sizeof programs / sizeof *programs; i++) {
    if (strcmp(argv[1], programs[i].name) != 0) continue;
    faulty = argc < 3 || strcmp(argv[2], "healthy") != 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    programs[i].run();
    return MPI_Finalize();
  }
  fprintf(stderr, "usage: faults chain|sender|collective|hog|hot|deadlock|phase|skip|compute [healthy]\n");
  return 2;
}
