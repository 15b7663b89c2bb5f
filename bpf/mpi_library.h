// Reads an MPI library's own objects: datatypes, communicators, windows and requests.
#pragma once

#include "calls.h"

#define UNKNOWN -1
#define PREDEFINED_SLOTS 16

enum family {
  FAMILY_UNDECODABLE,
  FAMILY_OPEN_MPI,
  // MPICH up to 4 maps ranks in the communicator, and from 5 on in its groups.
  FAMILY_MPICH_4,
  FAMILY_MPICH_5,
};

// Where an MPICH handle's object lies.
struct pool {
  __u64 builtin;
  __u64 direct;
  // The address of the pool's MPIR_Object_alloc_t, which starts with the list of free objects.
  __u64 allocator;
  __u64 object_size;
};

// A variable of the library, at address or, with slot, wherever that points.
struct variable {
  __u64 address;
  __u64 slot;
};

// Where a persistent request keeps the arguments that it was made with.
struct definition {
  __u32 count, count_size, type, peer, tag, comm;
};

// What the tracer has learnt about one process's MPI library. An offset of 0 is unknown.
struct library {
  // Unique for each time that a library is mapped, since handles are reused.
  __u64 instance;
  __u32 family;
  __u32 type_size;
  __u32 comm_rank;
  // In Open MPI these two are offsets of groups, in MPICH of sizes.
  __u32 comm_local;
  __u32 comm_remote;
  __u32 group_size;
  // In Open MPI the topology module, in MPICH the list of attributes.
  __u32 comm_topology;
  // In Open MPI the topology within its module, in MPICH the value within an attribute.
  __u32 topology_value;
  // In Open MPI a window's group, in MPICH its communicator.
  __u32 window_members;
  __u32 request_status;
  // MPICH: the request that a started persistent request stands for.
  __u32 request_started;
  // MPICH 4: a communicator's rank map, which this program finds at its first use.
  __u32 comm_rank_map;

  struct definition definition;
  struct pool types, comms, windows, requests;
  __u64 topology_keyval;

  struct variable no_op, empty_request, empty_send_request, free_receives, cached_receive, selected_pml;

  // The rest is this program's own. To read the job's memory is the dearest thing that it does, so it
  // remembers what cannot change. Each entry is one word, since threads share them.
  // Open MPI's predefined datatypes: the address above 16 bits of size.
  __u64 predefined[PREDEFINED_SLOTS];
  // The first four bytes of the name of Open MPI's point-to-point layer.
  __u32 pml;
  // The first thread that made a call, and whether another one has since.
  __u32 thread;
  __u32 threaded;
};

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 65536);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, __u64);  // The trace.ProcessID.
  __type(value, struct library);
} libraries SEC(".maps");

static __always_inline bool is_open_mpi(const struct library *library) {
  return library->family == FAMILY_OPEN_MPI;
}

static __always_inline __u32 handle_size(const struct library *library) {
  return is_open_mpi(library) ? 8 : 4;
}

static __always_inline __u64 as_handle(const struct library *library, __u64 value) {
  return is_open_mpi(library) ? value : (__u32)value;
}

static __always_inline __u64 read_handle(const struct library *library, __u64 address) {
  return is_open_mpi(library) ? read_word(address) : (__u32)read_int(address, 0);
}

static __always_inline __u64 address_of(struct variable *variable) {
  // The loader fills the slot only after the tracer has looked, and once.
  __u64 slot = variable->slot, address = slot ? read_word(slot) : 0;
  if (!address) return variable->address;
  variable->address = address;
  barrier();
  variable->slot = 0;
  return address;
}

// The constants of each family's mpi.h.
static __always_inline __s32 proc_null(const struct library *library) {
  return is_open_mpi(library) ? -2 : -1;
}
static __always_inline __s32 any_source(const struct library *library) {
  return is_open_mpi(library) ? -1 : -2;
}
static __always_inline __s32 root_marker(const struct library *library) {
  return is_open_mpi(library) ? -4 : -3;
}
static __always_inline __u64 in_place(const struct library *library) { return is_open_mpi(library) ? 1 : -1; }
static __always_inline __u64 status_ignore(const struct library *library) { return !is_open_mpi(library); }
static __always_inline __u32 status_size(const struct library *library) {
  return is_open_mpi(library) ? 24 : 20;
}
#define ANY_TAG -1
#define OPEN_MPI_PROC_NULL -2
#define OPAL_PREDEFINED 2
#define MPICH_NO_OP 0x5800000e

enum { HANDLE_BUILTIN = 1, HANDLE_DIRECT, HANDLE_INDIRECT };

// Returns an MPICH object's address, or 0. Each object starts with its own handle, which proves the
// arithmetic.
static __always_inline __u64 mpich_object(const struct pool *pool, __u32 handle) {
  __u64 object;
  if (handle >> 30 == HANDLE_INDIRECT) {
    __u64 block = read_word(read_word(pool->allocator + 16) + 8 * (handle >> 12 & 0x3fff));
    object = block + (handle & 0xfff) * pool->object_size;
  } else {
    object = (handle >> 30 == HANDLE_DIRECT ? pool->direct : pool->builtin) +
             (handle & 0x3ffffff) * pool->object_size;
  }
  return (__u32)read_int(object, ~handle) == handle ? object : 0;
}

static __always_inline __u64 object_of(const struct library *library, const struct pool *pool, __u64 handle) {
  return is_open_mpi(library) ? handle : mpich_object(pool, handle);
}

static __always_inline __s64 open_mpi_type_size(struct library *library, __u64 type) {
  __u64 *slot = &library->predefined[(type >> 9) % PREDEFINED_SLOTS], known = *slot;
  if (known >> 16 == type) return known & 0xffff;
  // In an opal_datatype_t, the flags lie one word before the size.
  struct {
    __u16 flags;
    __s64 size;
  } header;
  if (!read_user(&header, sizeof(header), type + library->type_size - 8)) return UNKNOWN;
  if (header.flags & OPAL_PREDEFINED && header.size >> 16 == 0) *slot = type << 16 | header.size;
  return header.size;
}

static __always_inline __s64 mpich_type_size(const struct library *library, __u32 type) {
  if (type >> 30 == HANDLE_BUILTIN) return type >> 8 & 0xff;
  __u64 object = mpich_object(&library->types, type);
  __s64 size;
  return object && read_user(&size, sizeof(size), object + library->type_size) ? size : UNKNOWN;
}

// Returns the bytes in count elements of a datatype, or UNKNOWN.
__noinline __s64 bytes_in(struct library *library, __s64 count, __u64 type) {
  if (!library || count <= 0) return count ? UNKNOWN : 0;
  __s64 size = is_open_mpi(library) ? open_mpi_type_size(library, type) : mpich_type_size(library, type);
  return size < 0 ? UNKNOWN : count * size;
}

// What arrived, by the communicator's ranks. With bytes UNKNOWN, nothing is known.
struct status {
  __s64 bytes;
  __s32 source;
  __s32 tag;
  __s32 error;
  __u32 cancelled;
};

__noinline int read_status(const struct library *library, __u64 address, struct status *status) {
  if (!library || !status) return 0;
  __u32 words[6];
  if (is_open_mpi(library) && read_user(words, 24, address))
    *status = (struct status){(__u64)words[5] << 32 | words[4], words[0], words[1], words[2], !!words[3]};
  else if (!is_open_mpi(library) && read_user(words, 20, address))
    *status =
        (struct status){(__u64)(words[1] >> 1) << 32 | words[0], words[2], words[3], words[4], words[1] & 1};
  else
    status->bytes = UNKNOWN;
  return 0;
}

// Whether a request is one of those that the library hands out for work that is already done.
static __always_inline bool is_done_request(struct library *library, __u64 request) {
  if (!is_open_mpi(library)) return (__u32)request >> 30 < HANDLE_DIRECT;
  return request == address_of(&library->empty_request) ||
         request == address_of(&library->empty_send_request);
}
