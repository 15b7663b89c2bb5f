#!/bin/sh
# Compiles NAME.bpf.c into NAME's object and Go bindings. Usage: compile.sh NAME GoName [bpf2go flags]
set -eu
name=$1 ident=$2
shift 2
go tool bpf2go -target amd64 -output-stem "$name" "$@" "$ident" "$name.bpf.c" -- \
  -mcpu=v3 -Wall -Werror -D__VMLINUX_H__ "-I/usr/include/$(uname -m)-linux-gnu"
# On arm64 dmbpf only reads recordings, and refuses to trace before it would load an object.
sed -i 's|^//go:build .*|//go:build amd64 \|\| arm64|' "${name}_x86_bpfel.go"
