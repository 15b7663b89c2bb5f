// Runs a command under a seccomp filter that, like a container's, knows nothing of the system calls that
// the kernel's probe trampolines make. Usage: filtered COMMAND...
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { URETPROBE_CALL = 335, UPROBE_CALL = 336 };

int main(int argc, char **argv) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, URETPROBE_CALL, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, UPROBE_CALL, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
  };
  struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
    execvp(argv[1], argv + 1);
  perror("filtered");
  return 1;
}
