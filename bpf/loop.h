// A long loop. Kernels before 5.17 have no bpf_loop, and the verifier walks every turn of a plain
// loop, so this nests two short ones in functions that are verified once each.
#pragma once

#include "calls.h"

#define LOOP_WIDTH 512
#define MAX_TURNS (LOOP_WIDTH * LOOP_WIDTH)

// Defines name(context, state, turns), which calls turn(context, state, i) for each i below turns.
// The verifier wants state without padding, and turn has to use context or the compiler passes none.
#define DEFINE_LOOP(name, context_type, state_type, turn)                                         \
  __noinline int name##_part(context_type *context, state_type *state, __u32 from, __u32 turns) { \
    for (__u32 i = 0; i < LOOP_WIDTH && from + i < turns; i++) turn(context, state, from + i);    \
    return 0;                                                                                     \
  }                                                                                               \
  __noinline int name(context_type *context, state_type *state, __u32 turns) {                    \
    if (turns > MAX_TURNS) count_loss(LOSS_TOO_MANY, turns - MAX_TURNS);                          \
    for (__u32 i = 0; i < LOOP_WIDTH && i * LOOP_WIDTH < turns; i++)                              \
      name##_part(context, state, i *LOOP_WIDTH, turns);                                          \
    return 0;                                                                                     \
  }
