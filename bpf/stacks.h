// Gives each call the key of its context, and now and then sends its stack for the tracer to unwind.
//
// A context is at first a return address and a depth. Where the tracer finds that several call paths
// share one, it names the word of the stack that tells them apart, and that word leads to a further context.
#pragma once

#include "records.h"

// A context's first calls all send their stacks. Then the gaps grow with its count, up to a limit.
#define FIRST_CALLS 4
#define MAX_STACK_GAP 4096
#define MAX_PARTS 128
// Enough to get through a language binding.
#define GLIMPSE_PARTS 3
// A part takes about 1 us to send and to unwind, so a thread that earns one in this time spends 0.25% on
// stacks.
#define PART_PRICE_NS 400000
// How far a thread may get into debt: further for a context that has had no stack yet.
#define STACK_CREDIT_NS 1000000000ull
#define FIRST_STACK_CREDIT_NS (4 * STACK_CREDIT_NS)

struct mm_struct___stack {
  unsigned long start_stack;
} __attribute__((preserve_access_index));

struct task_struct___stack {
  struct mm_struct___stack *mm;
  struct {
    unsigned long fsbase;
  } __attribute__((preserve_access_index)) thread;
} __attribute__((preserve_access_index));

// probes/calls/contexts.go has its twin.
static __always_inline __u64 mix(__u64 key, __u64 word) {
  key = (key ^ word) * 0x9e3779b97f4a7c15;
  return (key ^ key >> 32) & ~(__u64)CONTEXT_OWN_STACK;
}

// Stacks never take the room that events need.
static __always_inline bool ring_is_below(__u64 fraction) {
  return bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) <
         bpf_ringbuf_query(&records, BPF_RB_RING_SIZE) / fraction;
}

// The main thread's stack ends at the program's arguments, and another's at its control block.
static __always_inline __u64 stack_end(__u64 frame) {
  struct task_struct___stack *task = (void *)current_task();
  __u64 block = BPF_CORE_READ(task, thread.fsbase), arguments = BPF_CORE_READ(task, mm, start_stack);
  return block > frame ? block : arguments > frame ? arguments : -1;
}

__noinline int send_part(const struct record *head, __u64 address, __u32 number) {
  struct stack_part *part = head ? bpf_ringbuf_reserve(&records, sizeof(*part), 0) : NULL;
  if (!part) return 0;
  part->head = *head;
  part->head.kind = RECORD_STACK_PART;
  part->head.return_address = address;
  part->head.notes = number;
  if (bpf_probe_read_user(part->bytes, sizeof(part->bytes), (void *)address)) {
    bpf_ringbuf_discard(part, BPF_RB_NO_WAKEUP);
    return 0;
  }
  bpf_ringbuf_submit(part, BPF_RB_NO_WAKEUP);
  return 1;
}

// Returns the number of parts that were sent.
__noinline int send_stack(struct stack *stack, __u32 most) {
  if (!stack) return 0;
  __u64 first = stack->frame & -sizeof(((struct stack_part *)0)->bytes), end = stack_end(stack->frame);
  __u32 sent = 0;
  for (; sent < MAX_PARTS && sent < most; sent++) {
    __u64 address = first + sent * sizeof(((struct stack_part *)0)->bytes);
    if (address >= end || !send_part(&stack->head, address, sent)) break;
  }
  return sent && !bpf_ringbuf_output(&records, stack, sizeof(*stack), BPF_RB_NO_WAKEUP) ? sent : 0;
}

// Sends a stack if one can be afforded, and reports whether it did.
static __always_inline bool sample_stack(struct thread *thread, const struct call *call,
                                         struct context *context, bool awaited, __u64 bp, __u64 bx) {
  __u64 now = bpf_ktime_get_ns();
  bool whole = context->calls >= context->due &&
               thread->stack_debt_ns < now + (context->due ? STACK_CREDIT_NS : FIRST_STACK_CREDIT_NS);
  if (whole ? !ring_is_below(4) : !awaited || !ring_is_below(8)) return false;
  struct stack stack = {call->head, call->frame, bp, bx};
  stack.head.kind = RECORD_STACK;
  stack.head.end_ns = now;
  stack.head.notes = context->answered ? 0 : STACK_UNANSWERED;
  if (whole && context->calls < FIRST_CALLS) stack.head.notes |= STACK_EARLY;
  if (!whole) stack.head.notes |= STACK_GLIMPSE;
  __u32 sent = send_stack(&stack, whole ? MAX_PARTS : GLIMPSE_PARTS);
  if (whole) {
    thread->stack_debt_ns =
        (thread->stack_debt_ns > now ? thread->stack_debt_ns : now) + sent * PART_PRICE_NS;
    __u32 gap = context->calls < 4 * MAX_STACK_GAP ? context->calls / 4 : MAX_STACK_GAP;
    // Chance keeps the samples from falling in step with a loop.
    context->due = context->calls + 1 + bpf_get_prandom_u32() % (gap + 1);
  }
  return sent;
}

// Sets the context of a call whose return address and frame are known. It takes the registers
// that unwinding needs by value, since older verifiers do not take a struct pt_regs here for the context.
__noinline int find_context(struct thread *thread, struct call *call, __u64 bp, __u64 bx) {
  static const struct context blank;
  if (!thread || !call) return 0;
  __u64 key = mix(mix(thread->process, call->head.return_address), call->frame);
  struct context *context = bpf_map_lookup_elem(&contexts, &key);
  int splits = 0;
  for (; splits < MAX_SPLITS && context && context->split; splits++) {
    __u64 word;
    bpf_probe_read_user(&word, sizeof(word), (void *)(call->frame + context->split));
    key = mix(key, word);
    context = bpf_map_lookup_elem(&contexts, &key);
  }
  call->head.context = key;
  if (!context) {
    bpf_map_update_elem(&contexts, &key, &blank, BPF_NOEXIST);
    if (!(context = bpf_map_lookup_elem(&contexts, &key))) return 0;
  }
  // Until the tracer has said whether the caller is a binding, only its own stack gives a call its site.
  bool awaited = !splits && !context->answered;
  if ((awaited || context->calls >= context->due) && sample_stack(thread, call, context, awaited, bp, bx))
    call->head.context |= CONTEXT_OWN_STACK;
  context->calls++;
  return 0;
}
