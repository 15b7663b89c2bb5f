#!/bin/sh
# Installs what is missing on Debian or Ubuntu. Usage: setup.sh demo|test|lint|generate|bench...
set -eu

cache=${XDG_CACHE_HOME:-$HOME/.cache}/dmbpf

need_demo() {
  debian gcc libc6-dev openmpi-bin libopenmpi-dev
}

need_test() {
  need_demo
  debian g++ gfortran mpich libmpich-dev python3-mpi4py lammps lammps-examples iproute2 nftables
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

need_lint() {
  debian gcc libc6-dev clang-format-14 shellcheck
  go_tool github.com/golangci/golangci-lint/v2/cmd/golangci-lint v2.15.0
  page_tools
}

need_generate() {
  debian clang-14 llvm-14 libbpf-dev linux-libc-dev
  page_tools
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
  [ -n "${updated:-}" ] || as_root apt-get -q update
  updated=yes
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get -q -y -o DPkg::Lock::Timeout=300 --no-install-recommends install "$@"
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
  echo "usage: $0 demo|test|lint|generate|bench..." >&2
  exit 2
}

[ $# -gt 0 ] || usage
for group; do
  command -v "need_$group" >/dev/null || usage
  "need_$group"
done
