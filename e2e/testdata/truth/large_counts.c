// The same calls again in their _c forms, where the library has them.
#include <mpi.h>

#if MPI_VERSION >= 4
#define SIZED(name) name##_c
typedef MPI_Count Count;
typedef MPI_Aint Displacement;

#include "point_to_point.c"
#include "collectives.c"
#include "neighbourhoods.c"
#include "one_sided.c"
#include "files.c"
#endif
