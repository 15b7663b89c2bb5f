// What the uprobes of all APIs share with each other and with the tracer.
#pragma once

#include "inflight.h"

#define MAX_FUNCTIONS 4096
#define MAX_MEANINGS 24

enum function_flag {
  // The function is decoded at its entry, and has no exit probe.
  FUNCTION_ENTRY_ONLY = 1,
};

// One row of an API's table.
struct function {
  __u16 op;
  __u8 layer;
  __u8 flags;
  // How many arguments lie on the stack.
  __u8 stack_arguments;
  // The rest is the API's own: how to decode the call, and for each meaning its argument's index plus one.
  __u8 shape;
  __u16 traits;
  __u8 at[MAX_MEANINGS];
};

// Below these, a result's place is the number of a register.
enum result_place { RESULT_CONSTANT = 16, RESULT_ON_STACK };

// Everything about one probe; it is the probe's attach cookie.
struct probe {
  // At an entry, the row of `functions`. At an exit, the constant or the stack offset of the result.
  __u16 value;
  // The distance to the stack pointer at entry, in words.
  __u16 frame;
  __u8 flags;
  // At an exit, an x86.Condition. At an entry, the generation of the link, which tells
  // a second link's hit on the same call from a new call.
  __u8 condition;
  __u8 result_place;
  __u8 layer;
};

enum record_kind {
  RECORD_CALL,
  // A call whose exit was never seen.
  RECORD_UNFINISHED,
  // The library's initialisation returned.
  RECORD_STARTED,
  // A PROBE_TICK fired.
  RECORD_TICK,
  // One in NESTED_CALLS, by chance, of the calls that a library makes to itself. They cost the job their
  // traps too.
  RECORD_NESTED,
  // A struct stack, and the parts that come before it.
  RECORD_STACK,
  RECORD_STACK_PART,
  // This and the following kinds are an API's own.
  RECORD_DETAIL,
};

enum loss {
  LOSS_RING_FULL,
  LOSS_MAP_FULL,
  LOSS_UNREADABLE,
  LOSS_TOO_MANY,
  LOSSES,
};

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 16 << 20);
} records SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, MAX_FUNCTIONS);
  __type(key, __u32);
  __type(value, struct function);
} functions SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, LOSSES);
  __type(key, __u32);
  __type(value, __u64);
} losses SEC(".maps");

enum alarm { ALARM_CALLS = 512, NESTED_CALLS = 32 };

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 4096);
} alarms SEC(".maps");

enum edge {
  // When the open window began, or the largest time while none is open. A windowed call that began
  // before may have ended unseen.
  EDGE_WINDOW,
  // Not a time but a length: a thread that makes ALARM_CALLS calls in less wakes the tracer.
  EDGE_ALARM,
  EDGES,
};

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, EDGES);
  __type(key, __u32);
  __type(value, __u64);
} edges SEC(".maps");

struct outage_key {
  __u64 process, function;
};

// Until when a function was last sampled in a process, or the largest time while it is.
// A call of it that began before, and not in a window, may have ended unseen.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1 << 18);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, struct outage_key);
  __type(value, __u64);
} outages SEC(".maps");

static __always_inline void count_loss(enum loss cause, __u64 count) {
  __u32 key = cause;
  __u64 *total = bpf_map_lookup_elem(&losses, &key);
  if (total) __sync_fetch_and_add(total, count);
}

// The tracer polls the ring: waking it would cost the job more than the record does.
static __always_inline bool emit(void *record, __u32 size) {
  if (!bpf_ringbuf_output(&records, record, size, BPF_RB_NO_WAKEUP)) return true;
  count_loss(LOSS_RING_FULL, 1);
  return false;
}

static __always_inline void emit_head(struct call *call, __u8 kind) {
  call->head.kind = kind;
  emit(&call->head, sizeof(call->head));
}

// Reports a call, if there is one, whose exit will never be seen.
static __always_inline void abandon(struct call *call) {
  if (awaits_exit(call)) emit_head(call, RECORD_UNFINISHED);
  call->frame = 0;
}

enum stack_rule {
  // This bit of a record's context says that the thread's last stack is this call's.
  CONTEXT_OWN_STACK = 1,
  // In a stack's notes: the tracer has not answered for the context, this is one of its first calls,
  // and only the stack's top was sent.
  STACK_UNANSWERED = 2,
  STACK_EARLY = 8,
  STACK_GLIMPSE = 16,
  MAX_SPLITS = 4,
};

// Its return_address is where the bytes lay, and its notes number the parts of one stack.
struct stack_part {
  struct record head;
  __u8 bytes[512];
};

struct stack {
  struct record head;
  __u64 frame, bp, bx;
};

struct context {
  // How many calls it has had, and at which the next stack is due.
  __u64 calls, due;
  // The tracer's answer: 0, or how far above the frame the word lies that leads to a further context.
  __u32 split;
  __u32 answered;
};

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 131072);
  __type(key, __u64);
  __type(value, struct context);
} contexts SEC(".maps");
