#!/bin/sh
# Runs munge and a one-node Slurm from the current folder, and prints "idle" once it takes jobs.
# It must be in new mount, network, UTS and cgroup namespaces. Usage: slurm.sh v1|v2 FIRST_JOB UID...
set -eu
version=$1 first_job=$2
shift 2
PATH=$PATH:/usr/sbin

hostname localhost
ip link set lo up
# Slurm asks for AI_ADDRCONFIG, to which 127.0.0.1 alone is no address.
ip address add 127.0.0.2/8 dev lo

cp /etc/passwd /etc/group .
for uid; do
  echo "user$uid:x:$uid:$uid::/nonexistent:/bin/sh" >>passwd
  echo "user$uid:x:$uid:" >>group
done
mount --bind passwd /etc/passwd
mount --bind group /etc/group
mount -t tmpfs -o mode=755 tmpfs /run
mount -t tmpfs tmpfs /dev/shm

umount --recursive --lazy /sys/fs/cgroup
if [ "$version" = v1 ]; then
  mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
  mkdir /sys/fs/cgroup/freezer
  mount -t cgroup -o freezer cgroup /sys/fs/cgroup/freezer
else
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  mkdir /sys/fs/cgroup/system.slice
fi

mkdir /run/munge state spool
head -c 128 /dev/urandom >munge.key
chmod 600 munge.key
munged --foreground --force --key-file "$PWD/munge.key" --seed-file "$PWD/munge.seed" &

cat >cgroup.conf <<END
CgroupPlugin=cgroup/$version
IgnoreSystemd=yes
END
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
FirstJobId=$first_job
ProctrackType=proctrack/cgroup
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
PropagateResourceLimits=NONE
MailProg=/bin/true
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=ALL Default=YES State=UP
END
export SLURM_CONF="$PWD/slurm.conf"
until [ -S /run/munge/munge.socket.2 ]; do sleep 0.05; done
slurmctld -D &
until scontrol ping >/dev/null; do sleep 0.1; done
slurmd -D &
until sinfo --noheader --format %T | grep -x idle; do sleep 0.1; done
wait
