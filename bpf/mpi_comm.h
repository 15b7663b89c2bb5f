// Describes each communicator and window to the tracer when it is first used. That happens here,
// not in the tracer, because the program may free it a microsecond later.
#pragma once

#include "loop.h"
#include "mpi_records.h"

#define WINDOW_CONTEXT 0xffffffff

struct comm_key {
  __u64 instance;
  __u64 handle;
};

struct comm {
  __u64 object;
  __s32 rank;
  __s32 size;
  __s32 remote_size;
};

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 32768);
  __type(key, struct comm_key);
  __type(value, struct comm);
} comms SEC(".maps");

// The offsets below follow the libraries' headers, relative to fields that their accessors revealed.
// The tracer checks the members that come out, and takes them for unknown if they make no sense.

static __always_inline __s64 open_mpi_member(const struct library *library, __u64 group, __u32 rank) {
  __u64 proc = read_word(read_word(group + library->group_size + 16) + 8 * rank);
  // A process that has not been contacted yet has its name packed into the pointer.
  if (proc & 1) return ((proc & 0xffff0000) | (proc >> 1 & 0x7fff)) << 32 | proc >> 32;
  __u32 name[2];
  return read_user(name, sizeof(name), proc + 40) ? (__s64)name[0] << 32 | name[1] : UNKNOWN;
}

enum {
  MAP_DIRECT_INTRA = 1,
  MAP_OFFSET_INTRA = 3,
  MAP_STRIDE_INTRA = 5,
  MAP_BLOCK_INTRA = 7,
  MAP_TABLE_INTRA = 9
};
enum { MAP_JOB_TABLE = 10, MAP_NONE = 11 };

// MPIDI_rank_map_t of the ch4 device. Each mode up to the tables has a twin, one below it, for other jobs.
struct rank_map {
  __u32 mode, job, size, offset, stride, block;
  __u64 owner, table;
};

static __always_inline __s64 mpich_4_member(__u64 address, __u32 rank) {
  struct rank_map map;
  if (!read_user(&map, sizeof(map), address)) return UNKNOWN;
  __s64 job = (__s64)map.job << 32;
  if (map.mode == MAP_JOB_TABLE) {
    __u64 pair = read_word(map.table + 8 * rank);
    return pair << 32 | pair >> 32;
  }
  switch (map.mode | 1) {
    case MAP_DIRECT_INTRA:
      return job | rank;
    case MAP_OFFSET_INTRA:
      return job | (rank + map.offset);
    case MAP_STRIDE_INTRA:
      return job | (rank * map.stride + map.offset);
    case MAP_BLOCK_INTRA:
      return job | (rank / map.block * (map.stride - map.block) + rank + map.offset);
    case MAP_TABLE_INTRA:
      return job | read_int(map.table + 4 * rank, UNKNOWN);
  }
  return UNKNOWN;
}

static __always_inline __s64 mpich_5_member(__u64 group, __u32 rank) {
  struct {
    __u8 is_table;
    __s64 table_or_offset, stride;
  } map;
  if (!read_user(&map, sizeof(map), group + 16)) return UNKNOWN;
  return map.is_table ? read_word(map.table_or_offset + 8 * rank) : map.table_or_offset + rank * map.stride;
}

static __always_inline __s64 member_of(const struct library *library, __u64 group, __u32 rank) {
  if (!group) return UNKNOWN;
  if (is_open_mpi(library)) return open_mpi_member(library, group, rank);
  return library->family == FAMILY_MPICH_4 ? mpich_4_member(group, rank) : mpich_5_member(group, rank);
}

// No accessor leads to MPICH 4's rank map, but that of MPI_COMM_SELF has known contents.
__noinline int try_rank_map(struct library *library, __u64 *self, __u32 word) {
  if (!library || !self) return 0;
  __u32 map[3];
  __u64 address = *self + 8 * word;
  if (read_user(map, sizeof(map), address) && map[0] == MAP_OFFSET_INTRA && map[1] == 0 && map[2] == 1 &&
      read_int(address + sizeof(struct rank_map), 0) == MAP_NONE)
    library->comm_rank_map = 8 * word;
  return 0;
}
DEFINE_LOOP(find_rank_map, struct library, __u64, try_rank_map)

struct listing {
  struct mpi_members record;
  __u64 local, remote;
  __u32 size, total;
  __u32 failed;
};

__noinline int list_member(struct library *library, struct listing *listing, __u32 i) {
  if (!library || !listing) return 0;
  __u32 place = i % MEMBERS_PER_RECORD;
  bool local = i < listing->size;
  listing->record.members[place] =
      member_of(library, local ? listing->local : listing->remote, local ? i : i - listing->size);
  if (place < MEMBERS_PER_RECORD - 1 && i + 1 < listing->total) return 0;
  listing->record.first = i - place;
  listing->failed |= !emit(&listing->record, sizeof(listing->record));
  return 0;
}
DEFINE_LOOP(list_members, struct library, struct listing, list_member)

static __always_inline __u64 after_int(__u32 offset) { return (offset + 4 + 7) & ~7; }

static __always_inline void inspect_open_mpi(const struct library *library, struct mpi_comm *comm,
                                             struct listing *listing, bool window) {
  listing->local = read_word(comm->comm + (window ? library->window_members : library->comm_local));
  listing->remote = window ? listing->local : read_word(comm->comm + library->comm_remote);
  comm->size = read_int(listing->local + library->group_size, 0);
  comm->rank = read_int(listing->local + library->group_size + 4, UNKNOWN);
  if (listing->remote != listing->local)
    comm->remote_size = read_int(listing->remote + library->group_size, 0);
  // A window has no context of its own that its members agree on.
  comm->contexts[0] = comm->contexts[1] =
      window ? WINDOW_CONTEXT : read_int(comm->comm + library->comm_rank - 4, 0);
}

static __always_inline void inspect_mpich(struct library *library, struct mpi_comm *comm,
                                          struct listing *listing, bool window) {
  __u64 object = window ? read_word(comm->comm + library->window_members) : comm->comm;
  __u64 groups = object + after_int(library->comm_local);
  bool old = library->family == FAMILY_MPICH_4, inter = read_int(groups + (old ? 16 : 8), 0) == 1;
  if (inter && !library->comm_remote) return;
  comm->size = read_int(object + library->comm_local, 0);
  comm->rank = read_int(object + library->comm_rank, UNKNOWN);
  if (inter) comm->remote_size = read_int(object + library->comm_remote, 0);
  read_user(comm->contexts, sizeof(comm->contexts), object + library->comm_rank - 8);
  if (!old) {
    listing->local = read_word(groups);
    listing->remote = read_word(object + after_int(library->comm_remote));
    return;
  }
  comm->contexts[1] = comm->contexts[0] >> 16;
  comm->contexts[0] &= 0xffff;
  __u64 self = library->comms.builtin + library->comms.object_size;
  if (!library->comm_rank_map) find_rank_map(library, &self, library->comms.object_size / 8);
  if (!library->comm_rank_map) return;
  listing->remote = object + library->comm_rank_map;
  listing->local = inter ? listing->remote + sizeof(struct rank_map) : listing->remote;
}

// Too large for the stack. A uprobe can be preempted, so it is kept by thread, not by CPU.
struct description {
  struct mpi_comm comm;
  struct listing listing;
};

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1024);
  __type(key, __u64);
  __type(value, struct description);
} descriptions SEC(".maps");

// Sends the description, and remembers the communicator only if all of it reached the ring.
__noinline int describe_comm(struct library *library, const struct record *head, __u64 handle, bool window) {
  static const struct description blank;
  if (!library || !head) return 0;
  __u64 object = object_of(library, window ? &library->windows : &library->comms, handle);
  if (!object || (window && !library->window_members)) return 0;
  __u64 thread = bpf_get_current_pid_tgid();
  bpf_map_update_elem(&descriptions, &thread, &blank, BPF_ANY);
  struct description *description = bpf_map_lookup_elem(&descriptions, &thread);
  if (!description) return 0;
  struct mpi_comm *comm = &description->comm;
  struct listing *listing = &description->listing;
  comm->head = listing->record.head = *head;
  comm->head.kind = RECORD_COMM;
  listing->record.head.kind = RECORD_MEMBERS;
  comm->comm = listing->record.comm = object;
  if (is_open_mpi(library))
    inspect_open_mpi(library, comm, listing, window);
  else
    inspect_mpich(library, comm, listing, window);

  listing->size = comm->size;
  listing->total = comm->size + comm->remote_size;
  if (comm->size > 0 && emit(comm, sizeof(*comm))) {
    if (listing->total <= MAX_TURNS) list_members(library, listing, listing->total);
    struct comm_key key = {library->instance, handle};
    struct comm known = {object, comm->rank, comm->size, comm->remote_size};
    if (!listing->failed) bpf_map_update_elem(&comms, &key, &known, BPF_ANY);
  }
  bpf_map_delete_elem(&descriptions, &thread);
  return 0;
}

// Returns NULL where the communicator or window cannot be read.
static __always_inline struct comm *find_comm(struct library *library, const struct record *head,
                                              __u64 handle, bool window) {
  struct comm_key key = {library->instance, as_handle(library, handle)};
  struct comm *comm = bpf_map_lookup_elem(&comms, &key);
  if (comm) return comm;
  describe_comm(library, head, key.handle, window);
  return bpf_map_lookup_elem(&comms, &key);
}

static __always_inline void forget_comm(const struct library *library, __u64 handle) {
  struct comm_key key = {library->instance, handle};
  bpf_map_delete_elem(&comms, &key);
}
