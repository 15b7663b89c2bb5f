// Reaches the driver through a function of the same name, as frameworks do that load it on demand.
#include <cuda.h>
#include <dlfcn.h>

static __typeof__(cuMemcpyHtoD) *loaded;

__attribute__((noipa, optimize("O2"))) CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
  return loaded(to, from, bytes);
}

int main(int argc, char **argv) {
  loaded = dlsym(dlopen(argv[1], RTLD_NOW), "cuMemcpyHtoD_v2");
  for (int i = 0; i < 5; i++) cuMemcpyHtoD(1, argv, 8);
}
