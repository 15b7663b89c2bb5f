//go:build ignore

// Reports CUDA and NCCL calls. Their arguments mostly stand for themselves, so the tracer decodes
// them; this only adds what they point to, as probes/gpucall describes it.
#include "loop.h"

#define NCCL_IN_PROGRESS 7
#define LIST_COLUMNS 3

// A function's shape is the size of its field, and its traits the size of a structure.
enum gpu_meaning {
  // Points to a word that the call has written.
  GPU_OUT,
  // Points to an object with a field of interest. Where this is GPU_OUT too, the written word does.
  GPU_OBJECT,
  // The length of each list, followed by its columns. A list without a length has one item.
  GPU_STRUCTURES,
  GPU_COPIES = GPU_STRUCTURES + 1 + LIST_COLUMNS,
  GPU_PLACES = GPU_COPIES + 1 + LIST_COLUMNS,
  // These four bytes hold no argument's index, but the field's offset.
  GPU_FIELD_OFFSET = GPU_PLACES + 1 + LIST_COLUMNS + 2,
};

enum gpu_list { LIST_STRUCTURES, LIST_COPIES, LIST_PLACES, LISTS };

struct gpu_call {
  struct record head;
  __u64 args[13];
  __u64 out;
  __u64 field[3];
};

// Comes before its call's record, with the list in its notes. It is cut off after its last word.
struct gpu_item {
  struct record head;
  __u64 words[25];
};

EXPORT_TYPE(enum, gpu_meaning);
EXPORT_TYPE(enum, gpu_list);
EXPORT_TYPE(struct, gpu_call);
EXPORT_TYPE(struct, gpu_item);

struct list {
  __u64 columns[LIST_COLUMNS];
  // The size of a structure, or 0 where an item is a word from each column.
  __u64 structure;
};

__noinline int report_item(struct call *call, struct list *list, __u32 i) {
  if (!call || !list) return 0;
  struct gpu_item *item = (struct gpu_item *)&call->head;
  __u64 size = list->structure;
  bool read = true;
  if (size > sizeof(item->words)) return 0;
  if (size) {
    read = read_user(item->words, size, list->columns[0] + i * size);
  } else {
    size = sizeof(list->columns);
    for (int column = 0; column < LIST_COLUMNS; column++)
      if (list->columns[column]) read &= read_user(&item->words[column], 8, list->columns[column] + 8ull * i);
  }
  if (read)
    emit(item, sizeof(item->head) + size);
  else
    count_loss(LOSS_UNREADABLE, 1);
  return 0;
}
DEFINE_LOOP(report_items, struct call, struct list, report_item)

static __always_inline void report_list(struct call *call, const struct function *function,
                                        enum gpu_list which) {
  int length = GPU_STRUCTURES + which * (1 + LIST_COLUMNS);
  if (!has_argument(function, length + 1)) return;
  struct list list = {.structure = which == LIST_STRUCTURES ? function->traits : 0};
  for (int column = 0; column < LIST_COLUMNS; column++)
    if (has_argument(function, length + 1 + column))
      list.columns[column] = argument(call, function, length + 1 + column);
  call->head.kind = RECORD_DETAIL;
  call->head.notes = which;
  report_items(call, &list, has_argument(function, length) ? argument(call, function, length) : 1);
  call->head.kind = RECORD_CALL;
  call->head.notes = 0;
}

// What cannot be read stays zero.
static __always_inline void follow_pointers(const struct call *call, const struct function *function,
                                            struct gpu_call *record) {
  if (has_argument(function, GPU_OUT)) record->out = read_word(argument(call, function, GPU_OUT));
  __u32 size = function->shape;
  if (!has_argument(function, GPU_OBJECT) || size > sizeof(record->field)) return;
  bool made = function->at[GPU_OBJECT] == function->at[GPU_OUT];
  __u64 object = made ? record->out : argument(call, function, GPU_OBJECT);
  read_user(record->field, size, object + *(__u32 *)&function->at[GPU_FIELD_OFFSET]);
}

// A driver call that the runtime makes belongs to the runtime's caller.
static __always_inline void take_runtime_site(struct call *call) {
  struct thread *thread = call->head.layer == LAYER_CUDA ? current_thread(false) : NULL;
  if (thread && encloses(&thread->calls[LAYER_CUDA_RUNTIME], call->frame))
    call->head.return_address = thread->calls[LAYER_CUDA_RUNTIME].head.return_address;
}

static __always_inline void decode_entry(struct call *call, const struct function *function) {}

static __always_inline void decode_exit(struct call *call, const struct function *function) {
  take_runtime_site(call);
  // The pointers of a call that failed may lead anywhere.
  bool succeeded =
      !call->head.result || (call->head.layer == LAYER_NCCL && call->head.result == NCCL_IN_PROGRESS);
  if (succeeded) {
    report_list(call, function, LIST_STRUCTURES);
    report_list(call, function, LIST_COPIES);
    report_list(call, function, LIST_PLACES);
  }
  struct gpu_call *record = BEGIN_RECORD(call, struct gpu_call);
  __builtin_memcpy(record->args, call->args, sizeof(record->args));
  if (succeeded) follow_pointers(call, function, record);
  emit(record, sizeof(*record));
}
