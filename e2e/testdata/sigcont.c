// Loads a library while it has a handler for SIGCONT, and fails if that ran.
#include <dlfcn.h>
#include <signal.h>

static volatile sig_atomic_t continued;

static void note(int signal) { continued = 1; }

int main(int argc, char **argv) {
  signal(SIGCONT, note);
  return dlopen(argv[1], RTLD_NOW) ? continued : 2;
}
