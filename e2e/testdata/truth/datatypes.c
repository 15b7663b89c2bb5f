#include "truth.h"

// Enough that MPICH's handles go beyond its table of direct objects and its first indirect block.
enum { MANY = 600 };

MPI_Datatype holey;
static MPI_Datatype early[MANY];

static MPI_Datatype committed(MPI_Datatype type) {
  MPI_Type_commit(&type);
  return type;
}

static MPI_Datatype bytes_type(int bytes) {
  MPI_Datatype type;
  MPI_Type_contiguous(bytes, MPI_BYTE, &type);
  return committed(type);
}

static void pass_on(MPI_Datatype type) {
  CALL(MPI_Sendrecv, out, 1 + rank, type, next, 600, in, RANKS + 1, type, previous, 600, WORLD,
       MPI_STATUS_IGNORE);
  SENT(next, 600, size_of(1 + rank, type));
  RECEIVED(previous, 600, size_of(1 + previous, type));
}

static void pass_on_and_free(MPI_Datatype type) {
  pass_on(type);
  MPI_Type_free(&type);
}

void prepare_datatypes(void) {
  MPI_Type_vector(3, 2, 5, MPI_INT, &holey);
  holey = committed(holey);
  for (int i = 0; i < MANY; i++) early[i] = bytes_type(1 + i);
}

// The pair types among them have a size that is not their extent, and MPICH does not encode it in the handle.
static void predefined(void) {
  const MPI_Datatype types[] = {
      MPI_CHAR,   MPI_WCHAR,   MPI_LONG,      MPI_LONG_DOUBLE,     MPI_C_BOOL,           MPI_UINT16_T,
      MPI_PACKED, MPI_2INT,    MPI_FLOAT_INT, MPI_DOUBLE_INT,      MPI_SHORT_INT,        MPI_LONG_INT,
      MPI_AINT,   MPI_INTEGER, MPI_REAL8,     MPI_LONG_DOUBLE_INT, MPI_C_DOUBLE_COMPLEX, MPI_COUNT};
  for (unsigned i = 0; i < sizeof types / sizeof *types; i++) pass_on(types[i]);
}

// Each is freed before the next is made, so one handle stands for several sizes in turn.
static void constructors(void) {
  MPI_Datatype type;
  MPI_Type_indexed(3, (int[]){1, 4, 2}, (int[]){0, 3, 11}, MPI_DOUBLE, &type);
  pass_on_and_free(committed(type));
  MPI_Type_create_struct(3, (int[]){1, 2, 3}, (MPI_Aint[]){0, 8, 128},
                         (MPI_Datatype[]){MPI_CHAR, holey, MPI_SHORT}, &type);
  pass_on_and_free(committed(type));
  MPI_Type_create_subarray(2, (int[]){10, 12}, (int[]){3, 5}, (int[]){2, 4}, MPI_ORDER_C, MPI_FLOAT, &type);
  pass_on_and_free(committed(type));
  MPI_Type_create_resized(MPI_INT, 0, 64, &type);
  pass_on_and_free(committed(type));
  MPI_Type_dup(holey, &type);
  pass_on_and_free(type);
  pass_on_and_free(bytes_type(0));
}

static void freed_while_in_use(void) {
  MPI_Request requests[2];
  MPI_Datatype type = bytes_type(37);
  CALL(MPI_Irecv, in, ROOM, type, previous, 601, WORLD, &requests[0]);
  RECEIVED(previous, 601, 37 * (1 + previous));
  CALL(MPI_Isend, out, 1 + rank, type, next, 601, WORLD, &requests[1]);
  SENT(next, 601, 37 * (1 + rank));
  MPI_Type_free(&type);
  CALL(MPI_Waitall, 2, requests, MPI_STATUSES_IGNORE);
}

static void part_of_an_element(void) {
  CALL(MPI_Sendrecv, out, 7, MPI_INT, next, 602, in, 2, holey, previous, 602, WORLD, MPI_STATUS_IGNORE);
  SENT(next, 602, 28);
  RECEIVED(previous, 602, 28);
}

void datatypes(void) {
  predefined();
  constructors();
  freed_while_in_use();
  part_of_an_element();

  MPI_Datatype late[MANY];
  for (int i = 0; i < MANY; i++) late[i] = bytes_type(1 + MANY + i);
  for (int i = 0; i < MANY; i += 13) {
    pass_on(early[i]);
    pass_on(late[i]);
  }
  for (int i = 0; i < MANY; i++) {
    MPI_Type_free(&early[i]);
    MPI_Type_free(&late[i]);
  }
  for (int i = 0; i < 20; i++) pass_on_and_free(bytes_type(2000 + i));
}
