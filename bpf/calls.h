// The one uprobe program: it pairs each call's entry with its exit, and hands both to an API's decoder.
// An API's file includes this and defines the two functions below.
#pragma once

#include "cookie.h"
#include "stacks.h"

// Runs at the entry of a call that is not inside another of its layer.
static __always_inline void decode_entry(struct call *call, const struct function *function);
// Runs at the exit, or for FUNCTION_ENTRY_ONLY at every entry, and emits the call's records.
static __always_inline void decode_exit(struct call *call, const struct function *function);

// Clears the call's body, and returns it with its head as a type that starts with a struct record.
#define BEGIN_RECORD(call, type)                                                          \
  ({                                                                                      \
    _Static_assert(sizeof(type) <= sizeof(struct record) + MAX_RECORD_BODY, "too large"); \
    __builtin_memset((__u64 *)(call)->body, 0, sizeof(type) - sizeof(struct record));     \
    (type *)&(call)->head;                                                                \
  })

#define REGISTER_ARGUMENTS 6
#define ALWAYS 16
// Two links that see one trap run within this time of each other.
#define SAME_TRAP_NS 20000

// Where it can, the loader turns this into a read that waits for its page; see sleepable.go.
static __always_inline bool read_user(void *into, __u32 size, __u64 address) {
  return !bpf_probe_read_user(into, size, (void *)address);
}

// Returns 0 where the word cannot be read.
static __always_inline __u64 read_word(__u64 address) {
  __u64 word;
  read_user(&word, sizeof(word), address);
  return word;
}

static __always_inline __s32 read_int(__u64 address, __s32 otherwise) {
  __s32 number;
  return read_user(&number, sizeof(number), address) ? number : otherwise;
}

static __always_inline bool has_argument(const struct function *function, int meaning) {
  return function->at[meaning];
}

// Only meaningful where the function has the argument.
static __always_inline __u64 argument(const struct call *call, const struct function *function, int meaning) {
  return call->args[(function->at[meaning] - 1) & (MAX_ARGS - 1)];
}

static __always_inline bool condition_holds(__u8 condition, __u64 flags) {
  if (condition == ALWAYS) return true;
  __u32 carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1, sign = flags >> 7 & 1;
  __u32 overflow = flags >> 11 & 1, less = sign ^ overflow;
  __u32 truths = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 | parity << 5 |
                 less << 6 | (less | zero) << 7;
  return (truths >> (condition >> 1) ^ condition) & 1;
}

// It reads through a copy, since the verifier allows no computed offset into the context, and
// is a function of its own so that the copy does not count against the decoder's stack.
static __noinline __s32 register_value(struct pt_regs *context, __u32 number) {
  volatile __s32 registers[16] = {context->ax,  context->cx,  context->dx,  context->bx,
                                  context->sp,  context->bp,  context->si,  context->di,
                                  context->r8,  context->r9,  context->r10, context->r11,
                                  context->r12, context->r13, context->r14, context->r15};
  return registers[number & 15];
}

static __always_inline bool read_result(__s32 *result, struct pt_regs *context, struct probe probe,
                                        __u64 frame) {
  if (probe.result_place == RESULT_ON_STACK) return read_user(result, sizeof(*result), frame - probe.value);
  *result = probe.result_place == RESULT_CONSTANT ? probe.value : register_value(context, probe.result_place);
  return true;
}

static __always_inline struct thread *current_thread(bool create) {
  static const struct thread blank;
  __u64 key = bpf_get_current_pid_tgid();
  struct thread *thread = bpf_map_lookup_elem(&threads, &key);
  if (thread || !create) return thread;
  __u64 process = current_process();
  if (!process) return NULL;
  bpf_map_update_elem(&threads, &key, &blank, BPF_NOEXIST);
  thread = bpf_map_lookup_elem(&threads, &key);
  if (thread)
    thread->process = process;
  else
    count_loss(LOSS_MAP_FULL, 1);
  return thread;
}

// The bound is tested right at its use, since the verifier of Linux 6.1 loses one that passes through the
// stack.
static __always_inline struct call *call_of(struct thread *thread, __u64 layer) {
  barrier_var(layer);
  return &thread->calls[layer < LAYERS ? layer : 0];
}

static __always_inline bool missed_window(const struct call *call) {
  if (!(call->flags & PROBE_WINDOWED)) return false;
  __u32 edge = EDGE_WINDOW;
  __u64 *opened = bpf_map_lookup_elem(&edges, &edge);
  return opened && call->head.start_ns < *opened;
}

__noinline int lost_its_exit(const struct call *call) {
  if (!call) return false;
  if (call->flags & PROBE_WINDOWED) return missed_window(call);
  struct outage_key key = {call->head.process, call->head.function};
  __u64 *until = bpf_map_lookup_elem(&outages, &key);
  return until && call->head.start_ns < *until;
}

// Whether a call that has not been seen to end is still under way, given that the thread's stack is at frame.
static __always_inline bool encloses(const struct call *call, __u64 frame) {
  if (!call->frame || call->frame < frame || call->flags & PROBE_REPORTED || lost_its_exit(call))
    return false;
  return call->flags & PROBE_RETURN || read_word(call->frame) == call->head.return_address;
}

// Closes the regions below frame, and reports how many stay open. An exception or a tail call leaves one
// unseen, which shows in that its return address is gone, unless a return probe may be hiding that.
__noinline int leave_regions(struct thread *thread, __u64 frame, bool check_returns) {
  if (!thread) return 0;
  struct record *left = &thread->region_left;
  __u64 depth = thread->region_depth;
  for (int i = 0; i < MAX_REGIONS; i++) {
    const struct open_region *top = &thread->regions[(depth - 1) % MAX_REGIONS];
    if (!depth || (top->frame >= frame && (!check_returns || read_word(top->frame) == top->return_address)))
      break;
    left->function = top->function;
    depth--;
  }
  if (depth == thread->region_depth) return 0;
  left->notes = thread->region_depth = depth;
  left->process = thread->process;
  left->thread = current_thread_id();
  left->kind = RECORD_DETAIL;
  left->start_ns = left->end_ns = bpf_ktime_get_ns();
  return emit(left, sizeof(*left));
}

// A call inside another has the outer one's site and path.
static __always_inline void set_context(struct call *call, struct thread *thread, struct pt_regs *context,
                                        struct probe probe, const struct call *outer) {
  call->head.context = outer ? outer->head.context : 0;
  if (!outer && probe.layer != LAYER_REGION && !(probe.flags & PROBE_TICK))
    find_context(thread, call, context->bp, context->bx);
}

static __always_inline bool capture(struct call *call, struct thread *thread, struct pt_regs *context,
                                    struct probe probe, const struct function *function, __u64 frame) {
  call->args[0] = context->di;
  call->args[1] = context->si;
  call->args[2] = context->dx;
  call->args[3] = context->cx;
  call->args[4] = context->r8;
  // One read takes the return address, which lands on the last register's place, and the stack's arguments.
  __u32 words = 1 + function->stack_arguments;
  if (words > 1 + MAX_ARGS - REGISTER_ARGUMENTS || !read_user(&call->args[5], 8 * words, frame)) {
    count_loss(LOSS_UNREADABLE, 1);
    return false;
  }
  struct record *head = &call->head;
  head->return_address = call->args[5];
  call->args[5] = context->r9;
  call->frame = frame;
  call->op = function->op;
  call->flags = probe.flags;
  call->generation = probe.condition;

  head->process = thread->process;
  head->thread = current_thread_id();
  head->function = probe.value;
  head->layer = probe.layer;
  head->kind = RECORD_CALL;
  head->result = head->within = head->notes = 0;
  const struct call *outer = NULL;
  if (probe.layer > LAYER_MPI && encloses(&thread->calls[LAYER_MPI], frame))
    outer = &thread->calls[LAYER_MPI];
  if (probe.layer > LAYER_NCCL && encloses(&thread->calls[LAYER_NCCL], frame))
    outer = &thread->calls[LAYER_NCCL];
  if (outer) head->within = outer->op;
  if (!outer && probe.layer == LAYER_CUDA && encloses(&thread->calls[LAYER_CUDA_RUNTIME], call->frame))
    outer = &thread->calls[LAYER_CUDA_RUNTIME];
  set_context(call, thread, context, probe, outer);
  if (thread->region_depth && !outer) leave_regions(thread, frame, true);
  head->start_ns = head->end_ns = bpf_ktime_get_ns();
  return true;
}

// Whether an entry belongs to the call that is under way: the library calls itself, jumps
// from one traced function to another, or two links see the same call.
static __always_inline bool is_part_of(const struct call *call, struct probe probe, __u64 frame) {
  if (!encloses(call, frame)) return false;
  return frame < call->frame || probe.value != call->head.function || probe.condition != call->generation;
}

static __always_inline void enter_only(struct pt_regs *context, struct thread *thread, struct probe probe,
                                       const struct function *function, __u64 frame) {
  struct call *call = &thread->instant;
  if (call->frame == frame && call->head.function == probe.value && call->generation != probe.condition &&
      bpf_ktime_get_ns() - call->head.start_ns < SAME_TRAP_NS) {
    call->frame = 0;
    return;
  }
  if (!capture(call, thread, context, probe, function, frame) || missed_window(call)) return;
  if (!(probe.flags & PROBE_TICK))
    decode_exit(call, function);
  else if (!encloses(call_of(thread, probe.layer), frame))
    emit_head(call, RECORD_TICK);
}

// A hot thread runs several times slower until its calls are sampled, so the tracer is not left to find out.
static __noinline void check_pace(struct thread *thread) {
  __u32 key = EDGE_ALARM;
  __u64 now = bpf_ktime_get_ns(), *shortest = bpf_map_lookup_elem(&edges, &key);
  if (shortest && now - thread->lap_ns < *shortest) bpf_ringbuf_output(&alarms, &now, sizeof(now), 0);
  thread->lap_ns = now;
}

static __noinline void report_nested(__u16 function) {
  if (bpf_get_prandom_u32() % NESTED_CALLS) return;
  struct record nested = {.end_ns = bpf_ktime_get_ns(),
                          .process = current_process(),
                          .thread = current_thread_id(),
                          .function = function,
                          .kind = RECORD_NESTED};
  emit(&nested, sizeof(nested));
}

static __always_inline void enter(struct pt_regs *context, struct probe probe, __u64 frame) {
  __u32 row = probe.value;
  const struct function *function = bpf_map_lookup_elem(&functions, &row);
  struct thread *thread = current_thread(true);
  if (!function || !thread) return;
  if (!(probe.flags & PROBE_WINDOWED) && thread->entries++ % ALARM_CALLS == 0) check_pace(thread);
  if (function->flags & FUNCTION_ENTRY_ONLY || probe.flags & PROBE_TICK)
    return enter_only(context, thread, probe, function, frame);

  struct call *call = call_of(thread, probe.layer);
  if (call->frame && is_part_of(call, probe, frame)) return report_nested(probe.value);
  abandon(call);
  if (capture(call, thread, context, probe, function, frame)) decode_entry(call, function);
}

// The entry of the initialisation may have come before the probes, so this needs no call.
static __noinline void report_start(__u8 layer) {
  struct record started = {
      .end_ns = bpf_ktime_get_ns(), .process = current_process(), .kind = RECORD_STARTED, .layer = layer};
  emit(&started, sizeof(started));
}

static __always_inline void leave(struct pt_regs *context, struct probe probe, __u64 frame) {
  if (!condition_holds(probe.condition, context->flags)) return;
  if (probe.flags & PROBE_STARTS) report_start(probe.layer);
  struct thread *thread = current_thread(false);
  if (!thread) return;
  if (probe.layer == LAYER_REGION) leave_regions(thread, frame + 1, false);
  struct call *call = call_of(thread, probe.layer);
  if (call->frame != frame) return;
  __u32 row = call->head.function;
  const struct function *function = bpf_map_lookup_elem(&functions, &row);
  if (function && !missed_window(call)) {
    call->head.end_ns = bpf_ktime_get_ns();
    if (read_result(&call->head.result, context, probe, frame))
      decode_exit(call, function);
    else
      count_loss(LOSS_UNREADABLE, 1);
  }
  call->frame = 0;
}

// The loader changes the attach type where the kernel has no uprobe_multi.
SEC("uprobe.multi")
int on_probe(struct pt_regs *context) {
  union {
    __u64 cookie;
    struct probe probe;
  } attached = {read_cookie(context)};
  struct probe probe = attached.probe;
  if (probe.layer >= LAYERS) return 0;
  __u64 sp = context->sp, bp = context->bp;
  barrier_var(sp);
  barrier_var(bp);
  __u64 frame = (probe.flags & PROBE_FROM_RBP ? bp : sp) + 8 * probe.frame;
  if (!(probe.flags & PROBE_EXIT))
    enter(context, probe, frame);
  else  // A return probe fires after the return address is popped.
    leave(context, probe, probe.flags & PROBE_RETURN ? frame - 8 : frame);
  return 0;
}
