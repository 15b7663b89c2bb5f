// MPI-IO. Its collective forms send messages of their own, which are not the program's.
#include "truth.h"

// Every way to read or to write, each with a size of its own.
#define TRANSFER(verb, buffer)                                     \
  do {                                                             \
    MPI_Request request;                                           \
    MPI_Offset at = rank * 8192;                                   \
    int n = 1 + rank;                                              \
    MPI_File_seek(file, at, MPI_SEEK_SET);                         \
    MPI_File_seek_shared(file, 0, MPI_SEEK_SET);                   \
    BLOCKING(MPI_File_##verb, n, file, buffer);                    \
    BLOCKING(MPI_File_##verb##_all, n + 1, file, buffer);          \
    BLOCKING(MPI_File_##verb##_at, n + 2, file, at, buffer);       \
    BLOCKING(MPI_File_##verb##_at_all, n + 3, file, at, buffer);   \
    BLOCKING(MPI_File_##verb##_shared, n + 4, file, buffer);       \
    BLOCKING(MPI_File_##verb##_ordered, n + 5, file, buffer);      \
    IMMEDIATE(MPI_File_i##verb, n + 6, file, buffer);              \
    IMMEDIATE(MPI_File_i##verb##_all, n + 7, file, buffer);        \
    IMMEDIATE(MPI_File_i##verb##_at, n + 8, file, at, buffer);     \
    IMMEDIATE(MPI_File_i##verb##_at_all, n + 9, file, at, buffer); \
    IMMEDIATE(MPI_File_i##verb##_shared, n + 10, file, buffer);    \
    SPLIT(MPI_File_##verb##_all, buffer, n + 11, file);            \
    SPLIT(MPI_File_##verb##_at_all, buffer, n + 12, file, at);     \
    SPLIT(MPI_File_##verb##_ordered, buffer, n + 13, file);        \
  } while (0)

#define BLOCKING(op, count, ...)                      \
  CALL(SIZED(op), __VA_ARGS__, count, holey, status); \
  MOVED(size_of(count, holey))

#define IMMEDIATE(op, count, ...)                         \
  CALL(SIZED(op), __VA_ARGS__, count, MPI_INT, &request); \
  MOVED(4 * (count));                                     \
  CALL(MPI_Wait, &request, status)

#define SPLIT(op, buffer, count, ...)                              \
  CALL(SIZED(op##_begin), __VA_ARGS__, buffer, count, MPI_DOUBLE); \
  MOVED(8 * (count));                                              \
  op##_end(file, buffer, status)

enum { FILE_BYTES = 1 << 16 };

static void write_and_read(MPI_File file, MPI_Status *status) {
  MPI_File_set_size(file, FILE_BYTES);
  TRANSFER(write, out);
  TRANSFER(read, in);
}

static void read_past_the_end(MPI_File file) {
  MPI_Status status;
  CALL(SIZED(MPI_File_read_at), file, FILE_BYTES - 40, in, ROOM, MPI_INT, &status);
  MOVED(40);
}

void SIZED(files)(void) {
  MPI_Status status;
  write_and_read(early_file, &status);
  read_past_the_end(early_file);

  MPI_File file;
  MPI_File_open(permuted, "late.data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  write_and_read(file, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
}
