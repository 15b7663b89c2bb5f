package bpf

//go:generate ./compile.sh net Net -type endpoint -type flow -type totals
