//go:build ignore

// Reports where the application's regions begin. calls.h notices where a function's region ends.
#include "calls.h"

enum region_shape {
  REGION_FUNCTION,
  // The first argument is a string, a wide string or NVTX's attributes.
  REGION_PUSH,
  REGION_PUSH_WIDE,
  REGION_PUSH_ATTRIBUTES,
  REGION_POP,
  // The first argument is MPI_Pcontrol's level.
  REGION_LEVEL,
};

#define NVTX_MESSAGE_TYPE 32
#define NVTX_MESSAGE 40
enum { NVTX_ASCII = 1, NVTX_UNICODE };

struct region_mark {
  struct record head;
  __s32 level;
  // A wide name has four bytes for each character.
  __u32 wide;
  __u8 name[200];
};

EXPORT_TYPE(enum, region_shape);
EXPORT_TYPE(enum, region_limit);
EXPORT_TYPE(struct, region_mark);

// The record's notes say how many regions are open, this one included.
static __always_inline void decode_entry(struct call *call, const struct function *function) {
  struct thread *thread = current_thread(false);
  __u64 frame = call->frame;
  call->frame = 0;  // Unlike a library's calls, a region counts inside another.
  if (!thread) return;
  leave_regions(thread, frame + 1, false);
  __u64 depth = thread->region_depth, top = depth - 1;
  bool recurses = top < MAX_REGIONS && thread->regions[top].function == call->head.function;
  if (!recurses && depth < MAX_REGIONS) {
    thread->regions[depth] = (struct open_region){frame, call->head.return_address, call->head.function};
    thread->region_depth = ++depth;
  }
  call->head.notes = depth;
  emit(&call->head, sizeof(call->head));
}

static __always_inline void read_wide_name(struct region_mark *mark, __u64 text) {
  mark->wide = true;
  for (__u32 at = 0; at < sizeof(mark->name); at += 4)
    if (!(*(__s32 *)&mark->name[at] = read_int(text + at, 0))) break;
}

// NVTX sets itself up in its first call, which then starts over: the same push comes again before it has
// returned.
static __always_inline bool repeats_push(struct call *call, const struct function *function) {
  __u64 *frame = &call->saved[0], *digest = &call->saved[1];
  if (function->shape == REGION_POP || function->shape == REGION_LEVEL) return *frame = 0;
  if (*frame >= call->frame && *digest == (read_word(*frame) ^ call->args[0])) return true;
  *frame = call->frame;
  *digest = call->head.return_address ^ call->args[0];
  return false;
}

// Nothing else reads a constant name, so its pages may never have been mapped. The helper for strings maps
// none.
static __always_inline void read_name(struct region_mark *mark, __u64 text) {
  if (bpf_probe_read_user_str(mark->name, sizeof(mark->name), (void *)text) >= 0) return;
  if (!read_user(mark->name, 1, text)) return;
  if (bpf_probe_read_user_str(mark->name, sizeof(mark->name), (void *)text) >= 0) return;
  read_user(mark->name, 1, text + sizeof(mark->name) - 1);
  bpf_probe_read_user_str(mark->name, sizeof(mark->name), (void *)text);
}

static __always_inline void decode_exit(struct call *call, const struct function *function) {
  if (repeats_push(call, function)) return;
  struct region_mark *mark = BEGIN_RECORD(call, struct region_mark);
  __u64 text = call->args[0];
  __s32 encoding = function->shape == REGION_PUSH        ? NVTX_ASCII
                   : function->shape == REGION_PUSH_WIDE ? NVTX_UNICODE
                                                         : 0;
  if (function->shape == REGION_PUSH_ATTRIBUTES) {
    encoding = read_int(text + NVTX_MESSAGE_TYPE, 0);
    text = read_word(text + NVTX_MESSAGE);
  }
  mark->level = call->args[0];
  if (encoding == NVTX_ASCII) read_name(mark, text);
  if (encoding == NVTX_UNICODE) read_wide_name(mark, text);
  emit(mark, sizeof(*mark));
}
