#!/bin/busybox sh
# shellcheck shell=sh
# The first process of a guest in kernels_test.go. Each case leaves a folder in /results, with the file "passed" if nothing failed.
/bin/busybox --install -s /bin
export NO_COLOR=1 PATH=/bin UCX_TLS=self,sm UCX_MEM_EVENTS=no HWLOC_COMPONENTS=-x86
mkdir -p /proc /sys /dev /tmp /run /etc /results
mount -t proc none /proc
mount -t sysfs none /sys
mount -t cgroup2 none /sys/fs/cgroup
mount -t devtmpfs none /dev
mkdir /dev/shm
# shellcheck disable=SC3045 # Busybox has it.
ulimit -Hn 524288 # As under systemd. Without uprobe_multi each probe takes descriptors.
hostname localhost
echo 127.0.0.1 localhost >/etc/hosts
ip link set lo up

# The ranks and the sockets both wait for the file "go".
cat >/bin/job <<'END'
#!/bin/sh -e
until [ -e go ]; do sleep 0.1; done | sockets >sockets.txt &
echo $! >sockets.pid
mpiexec -launcher fork -n 2 ring
wait $!
END
chmod +x /bin/job

# await PID COMMAND... returns once the command succeeds, which it must while the process lives.
await() {
  pid=$1
  shift
  until "$@"; do
    kill -0 "$pid"
    sleep 0.1
  done
}

case_objects() {
  cd /objects
  ./load.test -test.run TestEveryObjectLoads -test.v
}

case_doctor() {
  dmbpf doctor >doctor.txt
}

case_run() {
  # Here Linux 6.1 stands in for 5.12 to 5.14. The node's case runs the same job with all that it has.
  if uname -r | grep -q '^6\.1\.'; then export DMBPF_DISABLE=cookies,task_pt_regs; fi
  touch go
  dmbpf run --exact -o job.dmbpf -- job
}

case_attach() {
  job &
  job=$!
  await $job test -e waiting.0 -a -e waiting.1 -a -s sockets.txt
  dmbpf attach --pid $job --exact -o job.dmbpf --ready-file ready >summary.txt &
  tracer=$!
  await $tracer test -e ready
  touch go
  wait $job
  wait $tracer
}

case_node() {
  dmbpf node --run-budget 100% --ready-file ready >summary.txt &
  tracer=$!
  await $tracer test -e ready
  touch go
  dmbpf run --socket /run/dmbpf/node.sock --exact -o job.dmbpf -- job
  kill $tracer
  wait $tracer
}

# It takes minutes without uprobe_multi, and one kernel is enough to try the fexit programs.
case_forks() {
  uname -r | grep -q '^6\.12\.' || return 0
  # shellcheck disable=SC2016 # The tracer is the parent of that shell.
  DMBPF_DISABLE=signal_task dmbpf run --only mpi --exact -o job.dmbpf -- sh -c 'grep -sh ^attach_type /proc/$PPID/fdinfo/* >links.txt; exec forks'
}

# Two processes preempt each other inside the probes. See bpf/private_stack.go.
case_crowd() {
  if uname -r | grep -Eq '^6\.12?\.'; then return; fi
  dmbpf run --only mpi --exact -o job.dmbpf -- taskset -c 0 sh -c 'unmapped & unmapped; wait'
}

case_sampling() {
  dmbpf run --only mpi -o job.dmbpf -- hot 600 >sends.txt 2>notes.txt &
  tracer=$!
  await $tracer grep -q '~' notes.txt
  touch stop
  wait $tracer
}

for name in objects doctor run attach node forks crowd sampling; do
  echo "=== $name at $(cut -d ' ' -f 1 /proc/uptime) s"
  mkdir /results/$name
  (
    set -e
    cd /results/$name
    case_$name
    touch /results/$name/passed
  )
done
echo "=== end at $(cut -d ' ' -f 1 /proc/uptime) s"
dmesg -r | grep '^<[0-3]>'
stty -F /dev/ttyS1 raw
tar -cz -C /results . >/dev/ttyS1
poweroff -f
