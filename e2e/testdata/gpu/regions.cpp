// Prints, for each of its barriers, the region that it must be found in.
#include <mpi.h>
#include <sys/mman.h>

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <string>

struct Attributes {
  uint16_t version = 3, size = 48;
  uint32_t category = 0, color_type = 0, color = 0, payload_type = 0, reserved = 0;
  uint64_t payload = 0;
  int32_t message_type = 1;
  const char *message = "attributes";
};

extern "C" {
int nvtxRangePushA(const char *name);
int nvtxRangePushW(const wchar_t *name);
int nvtxRangePushEx(const Attributes *attributes);
int nvtxRangePop();
}

#define KEPT __attribute__((noipa))

KEPT void no_tail_call() {}

KEPT void expect(const char *region) {
  printf("[%s]\n", region);
  MPI_Barrier(MPI_COMM_SELF);
}

// The name lies across two pages that are not in the page table, like a constant that nothing has read.
KEPT void with_unmapped_name() {
  char *pages = (char *)mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  char *name = strcpy(pages + 4092, "unmapped");
  madvise(pages, 8192, MADV_DONTNEED);
  nvtxRangePushA(name), expect("unmapped"), nvtxRangePop();
}

namespace app {
struct Solver {
  KEPT void step(int depth, const std::string &) {
    expect("Solver::step");
    if (depth > 0) step(depth - 1, "");
    if (depth == 0) exchange(1.0);
    expect("Solver::step");
  }
  template <class T>
  KEPT void exchange(T) {
    expect("app::Solver::exchange");
    nvtxRangePushA("inner range"), expect("inner range"), nvtxRangePop();
    expect("app::Solver::exchange");
  }
};
}  // namespace app

KEPT void overloaded(int, int) { expect("overloaded(int, int)"), no_tail_call(); }
KEPT void overloaded(double) { expect(""), no_tail_call(); }

KEPT void throws() {
  expect("throws");
  throw std::runtime_error("");
}

KEPT void ends_in_a_jump() { MPI_Barrier(MPI_COMM_SELF); }

KEPT void pong(int depth);
KEPT void ping(int depth) {
  if (depth > 0) pong(depth - 1);
  expect(40 - depth < 31 ? "ping" : ""), no_tail_call();
}
KEPT void pong(int depth) {
  if (depth > 0) ping(depth - 1);
  expect(40 - depth < 31 ? "pong" : ""), no_tail_call();
}

int main() {
  MPI_Init(nullptr, nullptr);
  expect("");
  app::Solver().step(100, "");
  overloaded(1, 2), overloaded(1.0);
  try {
    throws();
  } catch (const std::exception &) {
    expect("");
  }
  puts("[ends_in_a_jump]"), ends_in_a_jump(), expect("");
  ping(40);

  Attributes attributes;
  nvtxRangePop();
  nvtxRangePushA("outer"), expect("outer");
  nvtxRangePushW(L"größe"), expect("größe");
  nvtxRangePushEx(&attributes), expect("attributes");
  nvtxRangePop(), nvtxRangePop(), overloaded(1, 2), expect("outer"), nvtxRangePop();

  MPI_Pcontrol(3), expect("MPI_Pcontrol(3)"), overloaded(1, 2), expect("MPI_Pcontrol(3)");
  MPI_Pcontrol(0), expect("");
  with_unmapped_name();
  MPI_Finalize();
}
