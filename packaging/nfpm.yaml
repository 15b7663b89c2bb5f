# scripts/package.sh fills build/package/root and sets VERSION.
name: dmbpf
arch: amd64
version: ${VERSION}
section: devel
maintainer: dmbpf maintainers
description: |
  Tracer of data movement in HPC and GPU jobs
  dmbpf attaches to running MPI, CUDA and NCCL jobs with eBPF, and shows what
  moved, between whom, from which code, and who kept whom waiting.
contents:
  - src: build/package/root
    dst: /usr
    type: tree
overrides:
  deb:
    depends: ["libc6 (>= 2.28)"]
  rpm:
    depends: ["glibc >= 2.28"]
