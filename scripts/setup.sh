#!/bin/sh
# Installs what is missing on Debian or Ubuntu. Usage: setup.sh demo|test|spark|lint|generate|package|bench...
set -eu

cache=${XDG_CACHE_HOME:-$HOME/.cache}/dmbpf

need_demo() {
  debian gcc libc6-dev openmpi-bin libopenmpi-dev
}

need_test() {
  need_demo
  debian g++ gfortran mpich libmpich-dev python3-mpi4py lammps lammps-examples iproute2 nftables openssl
  debian qemu-system-x86 busybox-static cpio qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
  kernel 6.1 linux-image-cloud-amd64
  kernel 6.12 linux-image-6.12-cloud-amd64
  recent_kernel
  debian_unstarted munge slurmctld slurmd prometheus nats-server
  debian slurm-client libpmix-dev
  conda openmpi5 openmpi=5 mpi4py
  conda mpich5 mpich=5 mpi4py gfortran_impl_linux-64
  conda duckdb duckdb-cli
  browser
  nvidia cuda12 12.9
  nvidia cuda13 13.2
  conda_bare nccl2.14 nccl=2.14.3.1=h1a5f58c_0
  conda_bare nccl2.22 nccl=2.22
  conda_bare nccl2.32 nccl=2.32 libstdcxx libgcc
}

need_spark() {
  conda spark pyspark=4 openjdk=21
}

need_lint() {
  debian gcc libc6-dev clang-format-14 shellcheck
  go_tool github.com/golangci/golangci-lint/v2/cmd/golangci-lint v2.15.0
  page_tools
}

need_generate() {
  debian clang-14 llvm-14 libbpf-dev linux-libc-dev
  page_tools
}

need_package() {
  debian gcc libc6-dev
  conda_bare sysroot2.28 sysroot_linux-64=2.28 kernel-headers_linux-64
  go_tool github.com/goreleaser/nfpm/v2/cmd/nfpm v2.48.0
}

need_bench() {
  need_demo
  debian bpftrace eztrace gromacs hpcc iperf3 lammps lammps-examples quantum-espresso quantum-espresso-data
  browser
  nvidia cuda13 13.2
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

update_package_lists() {
  [ -n "${updated:-}" ] || as_root apt-get -q update
  updated=yes
}

# debian PACKAGE...
debian() {
  if ! command -v dpkg-query >/dev/null; then
    echo "setup: this is not Debian or Ubuntu; install the equivalents of: $*" >&2
    return
  fi
  for package; do
    shift
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || set -- "$@" "$package"
  done
  [ $# -gt 0 ] || return 0
  update_package_lists
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get -q -y -o DPkg::Lock::Timeout=300 --no-install-recommends install "$@"
}

# debian_unstarted SERVER... installs servers that the tests start themselves, and leaves no new one enabled.
debian_unstarted() {
  for server; do
    if [ -e "/usr/sbin/$server" ] || [ -e "/usr/bin/$server" ]; then continue; fi
    debian "$server"
    [ ! -d /run/systemd/system ] || as_root systemctl disable --now "$server"
  done
}

# kernel VERSION METAPACKAGE unpacks a kernel for QEMU to boot, without installing it.
kernel() {
  image=$cache/kernels/vmlinuz-$1
  [ ! -s "$image" ] || return 0
  package=
  if command -v apt-cache >/dev/null; then
    update_package_lists
    package=$(apt-cache depends "$2" 2>/dev/null | sed -n "s/.*Depends: \(linux-image-$1\..*\)/\1/p")
  fi
  if [ -z "$package" ]; then
    echo "setup: Debian 12's Linux $1 is not on offer here, so its tests will skip unless $image is provided" >&2
    return
  fi
  unpack_kernel "$package" "$image"
}

# recent_kernel takes the oldest of Debian 13's backports, which are all newer than 6.12.
recent_kernel() {
  image=$cache/kernels/vmlinuz-recent
  [ ! -s "$image" ] || return 0
  apt=$(mktemp -d)
  mkdir -p "$apt/lists/partial"
  set -- -o Dir::Etc::sourcelist="$apt/sources.list" -o Dir::Etc::sourceparts=- -o Dir::State::lists="$apt/lists" -o Dir::Cache="$apt"
  package=
  if command -v apt-cache >/dev/null; then
    update_package_lists
    # shellcheck disable=SC2016 # apt fills it in.
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie-backports main" >"$apt/sources.list"
    ! apt-get "$@" -q update || package=$(apt-cache "$@" pkgnames linux- |
      grep -E '^linux-(binary|image)-[0-9].*-cloud-amd64$' | sort -t - -k 3,3V -k 2,2 | head -n 1)
  fi
  if [ -n "$package" ]; then
    unpack_kernel "$package" "$image" "$@"
  else
    echo "setup: Debian 13's backports are not on offer here, so a kernel's tests will skip unless $image is provided" >&2
  fi
  rm -r "$apt"
}

# unpack_kernel PACKAGE IMAGE [APT_OPTION...]
unpack_kernel() {
  package=$1 image=$2
  shift 2
  mkdir -p "$cache/kernels"
  download=$(mktemp -d "$image.XXXXXX")
  (cd "$download" && apt-get "$@" -q download "$package" && dpkg-deb --fsys-tarfile ./*.deb | tar -xO --wildcards '*/vmlinuz*' >vmlinuz)
  mv "$download/vmlinuz" "$image"
  rm -r "$download"
}

# conda ENVIRONMENT PACKAGE[=VERSION]...
conda() {
  prefix=$cache/$1
  shift
  for package; do
    shift
    ls "$prefix/conda-meta/${package%%=*}"-[0-9]*.json >/dev/null 2>&1 || set -- "$@" "$package"
  done
  [ $# -gt 0 ] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "setup: micromamba is not on PATH, so the tests that need $* will skip" >&2
    return
  fi
  if [ -d "$prefix/conda-meta" ]; then verb=install; else verb=create; fi
  micromamba "$verb" --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge ${bare:+--no-deps} "$@"
}

# conda_bare is conda without the packages' dependencies, which for NVIDIA's come to gigabytes.
conda_bare() (
  bare=yes
  conda "$@"
)

# nvidia ENVIRONMENT VERSION installs CUDA's headers and runtime, and beside the newest the driver's library.
nvidia() {
  conda_bare "$1" "cuda-cudart_linux-64=$2" "cuda-cudart-dev_linux-64=$2" "cuda-cudart-static_linux-64=$2" \
    "cuda-crt-dev_linux-64=$2" "cuda-nvtx=$2"
  [ "$1" != cuda13 ] || conda_bare "$1" cuda-compat-impl=595
}

page_tools() {
  page=$(dirname "$0")/../ui/web/page
  command -v npm >/dev/null || debian npm
  [ -n "$(find "$page/node_modules/.package-lock.json" -newer "$page/package-lock.json" 2>/dev/null)" ] || npm --prefix "$page" ci
}

browser() {
  page_tools
  command -v chromium >/dev/null || debian chromium
}

# go_tool PACKAGE VERSION
go_tool() {
  go version -m "$cache/bin/${1##*/}" 2>/dev/null | grep -q "^.mod.*$2" || GOBIN=$cache/bin go install "$1@$2"
}

usage() {
  echo "usage: $0 demo|test|spark|lint|generate|package|bench..." >&2
  exit 2
}

[ $# -gt 0 ] || usage
for group; do
  command -v "need_$group" >/dev/null || usage
  "need_$group"
done
